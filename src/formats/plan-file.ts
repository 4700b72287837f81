import { z } from "zod";
import { firstRepeated } from "../model/collections.ts";
import { partitionName } from "../model/partition.ts";
import type { SavedPlan } from "../model/plan.ts";
import { counted } from "../model/words.ts";
import {
  checkShape,
  DOCUMENT_LIMIT_BYTES,
  index,
  list,
  parseJson,
  replicaList,
  text,
  topicName,
  version,
} from "./documents.ts";
import { badFile, readText } from "./text-file.ts";

const planSchema = z.object({
  version,
  cluster_id: text.nullish(),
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

export async function readPlan(path: string): Promise<SavedPlan> {
  const source = { flag: "--plan", path };
  const file = checkShape(
    source,
    planSchema,
    await parseJson(source, await readText(source, DOCUMENT_LIMIT_BYTES)),
    "a reassignment plan",
  );
  if (file.brokers !== undefined)
    throw badFile(
      source,
      "it is a snapshot, not a plan",
      "Give it to --snapshot, or write a plan with --dry-run --output FILE.",
    );
  const repeated = firstRepeated(file.partitions.map(partitionName));
  if (repeated) throw badFile(source, `${repeated} is listed twice`);
  for (const { log_dirs, ...move } of file.partitions) {
    if (log_dirs && log_dirs.length !== move.replicas.length) {
      throw badFile(
        source,
        `${partitionName(move)} has ${counted(move.replicas.length, "replica")} but ${log_dirs.length} in log_dirs`,
      );
    }
    if (log_dirs?.some((dir) => dir !== "any")) {
      throw badFile(
        source,
        `${partitionName(move)} names a log directory, which a removal does not choose`,
        'Write "any" in log_dirs, or leave it out.',
      );
    }
  }
  return {
    clusterId: file.cluster_id ?? undefined,
    moves: file.partitions.map(({ topic, partition, replicas, from }) => ({
      topic,
      partition,
      replicas,
      from: from ?? undefined,
    })),
  };
}

/** Apache's reassignment JSON, a partition to a line so that it diffs well. Apache ignores `cluster_id` and `from`. */
export function formatPlan({ clusterId, moves }: SavedPlan): string {
  const cluster = clusterId === undefined ? "" : `"cluster_id":${JSON.stringify(clusterId)},`;
  const lines = moves.map(
    ({ topic, partition, replicas, from }) => `\n${JSON.stringify({ topic, partition, replicas, from })}`,
  );
  return `{"version":1,${cluster}"partitions":[${lines.join(",")}\n]}\n`;
}
