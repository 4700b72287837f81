import type { Reassignment } from "../../model/cluster.ts";
import { ascending, unique, without } from "../../model/collections.ts";
import { configName } from "../../model/configs.ts";
import type { BrokerId } from "../../model/partition.ts";
import type { SavedMove } from "../../model/plan.ts";
import { placementsOf, type Throttle } from "../../model/reassignment.ts";
import { brokersThat, counted } from "../../model/words.ts";
import type { Session } from "../../operations/script-session.ts";
import { clearThrottles, foreignThrottles, judgeThrottles } from "../../operations/script-throttles.ts";
import { throttlesJson } from "../../report/reassignment-json.ts";
import { clearedLine, clearingLines, shortened, throttleLine } from "../../report/reassignment-text.ts";
import { EXIT, type ExitCode } from "../context.ts";
import { print, type Run } from "./run.ts";
import { withSession } from "./session.ts";

/** The end of `--verify` and `--cancel`: every broker's throttles and those of the plan's topics, unless in use. */
export async function clearForPlan(
  run: Run,
  session: Session,
  moves: readonly SavedMove[],
  running: readonly Reassignment[],
): Promise<void> {
  const { console } = run;
  const named = unique(moves.flatMap(({ replicas, from = [] }) => [...replicas, ...from]));
  const brokers = ascending(session.viaController ? named : session.live);
  const topics = unique(moves.map(({ topic }) => topic)).sort();
  const throttles = await judgeThrottles(session, { brokers, topics }, running);
  print(run, { throttles: throttlesJson(throttles) }, clearingLines(throttles));
  warnOfDownBrokers(run, without(named, brokers));
  const withLogDirs = placementsOf(moves).map(({ broker }) => broker);
  const foreign = foreignThrottles(session, throttles, withLogDirs);
  if (foreign.length > 0) {
    console.warn({
      code: "FOREIGN_THROTTLES",
      message: "These throttles go too, although they were not set for this plan:",
      details: foreign.map((throttle) => `${configName(throttle)} was ${shortened(throttle.value)}`),
      next: "If they were meant to stay, set them again with kafka-configs.",
    });
  }
  await clearThrottles(session, throttles);
  const set = throttles.filter(({ value }) => value !== null);
  const restored = set.filter(({ use, after }) => use === "leftover" && after !== null).length;
  const inUse = set.filter(({ use }) => use === "move" || use === "operation").length;
  if (restored > 0) console.note(`Put back the earlier value of ${counted(restored, "throttle")}.`);
  if (inUse > 0) console.note(`Kept ${counted(inUse, "throttle")} that other moves need. --list-throttles shows them.`);
}

export function listThrottles(run: Run): Promise<ExitCode> {
  return withSession(run, undefined, async (session) => {
    const throttles = await everyThrottle(run, session);
    const lines = throttles.length > 0 ? throttles.map(throttleLine) : ["No throttles found."];
    print(run, { result: "listed", throttles: throttlesJson(throttles) }, lines);
    return run.flags.check && throttles.some(isClearable) ? EXIT.pending : EXIT.done;
  });
}

export function clearLeftovers(run: Run): Promise<ExitCode> {
  const dryRun = run.flags.dryRun ?? false;
  return withSession(run, undefined, async (session) => {
    const throttles = await everyThrottle(run, session);
    const [leftovers, kept] = [throttles.filter(isClearable), throttles.filter((throttle) => !isClearable(throttle))];
    if (!dryRun) await clearThrottles(session, leftovers);
    print(run, { result: dryRun ? "planned" : "cleared", throttles: throttlesJson(throttles) }, [
      ...(leftovers.length > 0
        ? leftovers.map((throttle) => clearedLine(throttle, dryRun))
        : ["No throttles are left over."]),
      ...kept.map((throttle) => `Kept: ${throttleLine(throttle)}`),
    ]);
    if (kept.some(({ use }) => use === "standing"))
      run.console.note("To remove a standing throttle, use kafka-configs --alter --delete-config.");
    return EXIT.done;
  });
}

async function everyThrottle(run: Run, session: Session): Promise<Throttle[]> {
  const { cluster } = session.env;
  const { partitions } = await cluster.describeTopics();
  const topics = unique(partitions.map(({ topic }) => topic)).sort();
  const known = [...session.membership.brokers.map(({ id }) => id), ...partitions.flatMap(({ replicas }) => replicas)];
  warnOfDownBrokers(run, without(unique(known), session.live));
  const throttles = await judgeThrottles(session, { brokers: session.live, topics }, await cluster.listReassignments());
  return throttles.filter(({ value }) => value !== null);
}

function isClearable({ value, after }: Throttle): boolean {
  return after !== value;
}

function warnOfDownBrokers({ console }: Run, down: readonly BrokerId[]): void {
  if (down.length === 0) return;
  console.warn({
    code: "BROKERS_SKIPPED",
    message: `${brokersThat(down, "is", "are")} not up, so throttles there can be neither read nor cleared.`,
    next: "Run --clear-throttles once that has passed.",
  });
}
