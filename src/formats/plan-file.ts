import * as z from "zod";
import type { Finding } from "../model/errors.ts";
import { partitionName } from "../model/partition.ts";
import type { SavedMove, SavedPlan } from "../model/plan.ts";
import { counted } from "../model/words.ts";
import { atLineOf } from "./document-lines.ts";
import {
  checkShape,
  index,
  list,
  readPaste,
  refuseRepeats,
  replicaList,
  text,
  topicName,
  version,
} from "./documents.ts";
import { type FoundJson, findJson, onlyJson } from "./json-in-text.ts";
import { badFile, nameOf, type Source } from "./text-file.ts";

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

const topicsSchema = z.object({ version, topics: list(z.object({ topic: topicName }, 'an object with a "topic"')) });

const CURRENT_HEADING = "Current partition replica assignment";
const PROPOSED_HEADING = "Proposed partition reassignment configuration";
const ROLLBACK_ADVICE = "Save this to use as the --reassignment-json-file option";

/** The file of `--plan`. */
export async function readPlan(path: string, warn?: (finding: Finding) => void): Promise<SavedPlan> {
  const source = { flag: "--plan", path };
  const { document, warnings } = await readPlanDocument(source);
  const plan = planOf(source, document);
  const placed = plan.moves.find(({ logDirs }) => logDirs);
  if (placed) {
    throw badFile(
      source,
      `${partitionName(placed)} names a log directory, which --plan does not choose`,
      'Write "any" in log_dirs, or leave it out.',
    );
  }
  for (const finding of warnings) warn?.(finding);
  return plan;
}

/** The JSON of a plain file, the proposal in the output of `--generate`, or the rollback in that of `--execute`. */
export async function readPlanDocument(source: Source): Promise<{ document: unknown; warnings: Finding[] }> {
  const found = findJson(source, await readPaste(source), "partition");
  const isRollback = ({ after }: FoundJson): boolean => after.includes(ROLLBACK_ADVICE);
  const isCurrent = ({ before }: FoundJson): boolean =>
    before.lastIndexOf(CURRENT_HEADING) > before.lastIndexOf(PROPOSED_HEADING);
  const plans = found.filter((json) => isRollback(json) || !isCurrent(json));
  if (plans.length === 0) {
    throw badFile(
      source,
      `line ${found[0]?.line} is the current assignment, and no proposal follows it`,
      "Save the whole output of --generate. To go back to that assignment, keep only its JSON.",
    );
  }
  const { value, line } = onlyJson(source, plans, "the plan");
  const rollback = {
    code: "ROLLBACK_PLAN",
    message: `${nameOf(source)} is the output of --execute. Line ${line} is the layout from before that move, so this plan rolls it back.`,
  };
  return { document: value, warnings: plans.some(isRollback) ? [rollback] : [] };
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
  return { clusterId: file.cluster_id ?? undefined, moves };
}

/** Apache's topics-to-move file, in its order and with any name that it repeats. */
export async function readTopicsToMove(source: Source): Promise<string[]> {
  const found = findJson(source, await readPaste(source), "topic");
  const { value } = onlyJson(source, found, "the list of topics");
  return checkShape(source, topicsSchema, value, "a list of topics to move").topics.map(({ topic }) => topic);
}

/** Apache's reassignment JSON, a partition to a line so that it diffs well. Apache ignores `cluster_id` and `from`. */
export function formatPlan({ clusterId, moves }: SavedPlan): string {
  const cluster = clusterId === undefined ? "" : `"cluster_id":${JSON.stringify(clusterId)},`;
  const lines = moves.map(
    ({ topic, partition, replicas, from }) => `\n${JSON.stringify({ topic, partition, replicas, from })}`,
  );
  return `{"version":1,${cluster}"partitions":[${lines.join(",")}\n]}\n`;
}
