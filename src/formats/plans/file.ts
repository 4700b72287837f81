import * as z from "zod";
import { partitionName } from "../../model/cluster/partition.ts";
import type { SavedMove } from "../../model/cluster/reassignment.ts";
import type { Finding } from "../../model/errors.ts";
import { OperatorError } from "../../model/errors.ts";
import type { SavedPlan } from "../../model/operation/plan.ts";
import { counted } from "../../model/words.ts";
import { atLineOf } from "../text/document-lines.ts";
import { checkShape, index, list, refuseRepeats, replicaList, text, topicName, version } from "../text/documents.ts";
import { badFile, type Source } from "../text/text-file.ts";
import { OBSERVERS_IN_PLAN, readPlanDocument } from "./reassignment-file.ts";

export const planSchema = z.object({
  version,
  cluster_id: text.nullish(),
  added_brokers: list(index).nullish(),
  brokers: z.unknown().optional(),
  partitions: list(
    z.object(
      {
        topic: topicName,
        partition: index,
        replicas: replicaList,
        from: replicaList.nullish(),
        log_dirs: list(text).nullish(),
      },
      "an object",
    ),
  ),
});

/** The file of `--plan`. */
export async function readPlan(path: string, warn?: (finding: Finding) => void): Promise<SavedPlan> {
  const source = { flag: "--plan", path };
  const { document, warnings } = await readPlanDocument(source);
  const plan = planOf(source, document);
  const unsendable = warnings.find(({ code }) => code === OBSERVERS_IN_PLAN);
  if (unsendable) throw new OperatorError(unsendable);
  for (const finding of warnings) warn?.(finding);
  return plan;
}

export function planOf(source: Source, document: unknown): SavedPlan {
  const file = checkShape(source, planSchema, document, "a reassignment plan");
  if (file.brokers !== undefined)
    throw badFile(
      source,
      "it is a snapshot, not a plan",
      "Give it to --snapshot, or write a plan with --dry-run --output FILE.",
    );
  refuseRepeats(source, document, "partitions", file.partitions.map(partitionName));
  const moves = file.partitions.map((entry, at): SavedMove => {
    const { topic, partition, replicas, from, log_dirs } = entry;
    if (log_dirs && log_dirs.length !== replicas.length) {
      const problem = `${partitionName(entry)} has ${counted(replicas.length, "replica")} but ${log_dirs.length} in log_dirs`;
      throw badFile(source, atLineOf(document, ["partitions", at], problem));
    }
    const move = { topic, partition, replicas, from: from ?? undefined };
    return log_dirs?.some((dir) => dir !== "any") ? { ...move, logDirs: log_dirs } : move;
  });
  return { clusterId: file.cluster_id ?? undefined, addedBrokers: file.added_brokers ?? undefined, moves };
}

/** Apache's reassignment JSON, a partition to a line so that it diffs well. Apache ignores our own fields. */
export function formatPlan({ clusterId, addedBrokers, moves }: SavedPlan): string {
  const cluster = clusterId === undefined ? "" : `"cluster_id":${JSON.stringify(clusterId)},`;
  const added = addedBrokers ? `"added_brokers":${JSON.stringify(addedBrokers)},` : "";
  const lines = moves.map(
    ({ topic, partition, replicas, logDirs, from }) =>
      `\n${JSON.stringify({ topic, partition, replicas, log_dirs: logDirs, from })}`,
  );
  return `{"version":1,${cluster}${added}"partitions":[${lines.join(",")}\n]}\n`;
}
