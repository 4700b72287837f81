import { assignmentJson, readTopicsToMove } from "../../formats/plans/reassignment-file.ts";
import { addedBrokerWarnings } from "../../model/cluster/added-brokers.ts";
import { type BrokerId, byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { holdersOf, type Snapshot } from "../../model/cluster/snapshot.ts";
import { repeatedIn, unique } from "../../model/collections.ts";
import type { PlanSummary } from "../../model/operation/plan.ts";
import { ScriptError } from "../../model/script-error.ts";
import { matchesAny } from "../../model/topic-patterns.ts";
import { formatBytes } from "../../model/units.ts";
import { counted } from "../../model/words.ts";
import { snapshotForGenerate } from "../../operations/apache/generate.ts";
import { checkTopicsExist } from "../../operations/apache/session.ts";
import { Disks } from "../../operations/read/log-dirs.ts";
import { planFactorChange } from "../../plan/factor.ts";
import { generatePlan } from "../../plan/generate.ts";
import { summarizePlan } from "../../plan/summary.ts";
import { planJson } from "../../report/json/operations.ts";
import { generatedLines } from "../../report/text/reassignment.ts";
import { javaInteger } from "../drop-in/arguments.ts";
import { refuseOverwritingInput } from "../flags/overwriting.ts";
import { scriptRequestOf } from "../flags/request.ts";
import { unmatchedTopicWarnings } from "../flags/warnings.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { reviewOfProposal } from "./review.ts";
import { invocationOf, print, type Run, savePlan } from "./run.ts";
import { withSession } from "./session.ts";

export async function generate(run: Run): Promise<ExitCode> {
  const { flags, console } = run;
  const invocation = invocationOf(run);
  refuseOverwritingInput("--output", flags.output, { ...invocation.flags, plan: flags.topicsToMoveJsonFile });
  const path = flags.topicsToMoveJsonFile;
  const inFile = path === undefined ? undefined : await readTopicsToMove({ flag: "--topics-to-move-json-file", path });
  const listed = flags.brokerList === undefined ? undefined : parseBrokerList(flags.brokerList);
  const factor = flags.replicationFactor;
  if (inFile?.length === 0) {
    console.warn({
      code: "NO_TOPICS",
      message: `${path} names no topic.`,
      next: 'Write it as {"topics":[{"topic":"orders"}]}, or use --topics.',
    });
  }

  const request = await scriptRequestOf(invocation, {
    rebalance: { quick: true, onProgress: console.planningProgress() },
    isExcluded: () => false,
  });
  const { snapshot, disks } =
    flags.snapshot === undefined
      ? await withSession(run, undefined, (session) => snapshotForGenerate(session, request, inFile ?? []))
      : {
          ...(await (await import("../operation/request.ts")).surveyFor(invocation, request, listed)),
          disks: new Disks(new Map()),
        };
  const topics = chooseTopics(run, snapshot, inFile);
  const partitions = snapshot.partitions.filter(({ topic }) => topics.has(topic));
  const generated =
    factor === undefined
      ? generatePlan(snapshot, topics, listed ?? [], request.planning)
      : planFactorChange(snapshot, { topics, factor, listed }, request.planning);
  const summary = summarizePlan(generated.plan, generated.plan.context.options.settings.throttleBytesPerSec);
  await savePlan(run, summary);

  const moves = byPartitionName(summary.moves);
  const current = assignmentJson({ moves: partitions.map((p) => disks.located(p, holdersOf(p))) });
  const proposed = assignmentJson({
    addedBrokers: summary.addedBrokers,
    moves: partitions.map((p) => ({ ...(moves.get(partitionName(p)) ?? p), from: undefined })),
  });
  print(
    run,
    { result: "planned", ...planJson(summary), current, proposed },
    generatedLines(current, proposed),
    console.isForReview ? reviewOfProposal(snapshot, request.planning, summary, factor) : undefined,
  );
  for (const finding of [
    ...addedBrokerWarnings(snapshot),
    ...unmatchedTopicWarnings(snapshot, invocation.flags),
    ...generated.warnings,
  ])
    console.warn(finding);
  console.note(costOf(summary));
  return EXIT.done;
}

/** As in Java, commas at the end are passed over. */
function parseBrokerList(text: string): BrokerId[] {
  const next = "Write --broker-list as ids with commas between them, such as 1,2,3.";
  const ids = text
    .replace(/,+$/, "")
    .split(",")
    .map((item) => javaInteger(item.trim(), next));
  const twice = repeatedIn(ids);
  if (twice.length === 0) return ids;
  throw new ScriptError("USAGE", `Broker list contains duplicate entries: [${twice.join(", ")}]`);
}

function chooseTopics({ flags }: Run, { partitions }: Snapshot, inFile: readonly string[] | undefined): Set<string> {
  const named =
    inFile ?? unique(partitions.map(({ topic }) => topic)).filter((topic) => matchesAny(topic, flags.topics));
  checkTopicsExist(named, partitions);
  if (!inFile && named.length === 0)
    throw new ScriptError("NO_SUCH_TOPIC", "--topics matches no topic.", {
      next: "Check the names. In a pattern, the wildcard is .* and not *",
    });
  return new Set(named.filter((topic) => !matchesAny(topic, flags.excludeTopics)));
}

function costOf({ moves, replicasMoved, leadersChanged, bytesToCopy, leastBytes, unsizedMoves }: PlanSummary): string {
  if (moves.length === 0) return "The proposal moves nothing.";
  const bound = bytesToCopy === leastBytes ? "the least possible" : `proven lower bound: ${formatBytes(leastBytes)}`;
  const bytes = unsizedMoves > 0 || replicasMoved === 0 ? "" : ` (${formatBytes(bytesToCopy)}; ${bound})`;
  return `The proposal copies ${counted(replicasMoved, "replica")}${bytes} and changes ${counted(leadersChanged, "preferred leader")}.`;
}
