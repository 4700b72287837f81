import type { Reassignment } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { SavedMove } from "../../model/cluster/reassignment.ts";
import { placementsOf, type Throttle } from "../../model/cluster/reassignment.ts";
import { ascending, unique, without } from "../../model/collections.ts";
import { configName } from "../../model/config/keys.ts";
import { brokersThat, counted } from "../../model/words.ts";
import type { Session } from "../../operations/apache/session.ts";
import type { Scope } from "../../operations/apache/throttles.ts";
import {
  clearingChanges,
  clearThrottles,
  foreignThrottles,
  judgeThrottles,
} from "../../operations/apache/throttles.ts";
import { validateConfigs } from "../../operations/checks/acls.ts";
import { throttlesJson } from "../../report/json/reassignment.ts";
import { clearedLine, clearingLines, shortened, throttleLine } from "../../report/text/reassignment.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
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
  const { named, ...scope } = scopeOf(session, moves);
  const throttles = await judgeThrottles(session, scope, running);
  print(run, { throttles: throttlesJson(throttles) }, clearingLines(throttles));
  warnOfDownBrokers(run, without(named, scope.brokers));
  const withLogDirs = placementsOf(moves).map(({ broker }) => broker);
  const foreign = foreignThrottles(session, throttles, withLogDirs);
  if (foreign.length > 0) {
    console.warn({
      code: "FOREIGN_THROTTLES",
      message: "These throttles are removed too, although they were not set for this plan:",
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

/** Throws what `clearForPlan` would, and changes nothing. */
export async function validateClearing(
  session: Session,
  moves: readonly SavedMove[],
  running: readonly Reassignment[],
): Promise<void> {
  if (session.viaController) return;
  await validateConfigs(session.env, clearingChanges(await judgeThrottles(session, scopeOf(session, moves), running)));
}

function scopeOf({ viaController, live }: Session, moves: readonly SavedMove[]): Scope & { named: BrokerId[] } {
  const named = unique(moves.flatMap(({ replicas, from = [] }) => [...replicas, ...from]));
  return {
    named,
    brokers: ascending(viaController ? named : live),
    topics: unique(moves.map(({ topic }) => topic)).sort(),
  };
}

export function listThrottles(run: Run): Promise<ExitCode> {
  return withSession(run, undefined, async (session) => {
    const { throttles, down } = await everyThrottle(run, session);
    const lines = throttles.length > 0 ? throttles.map(throttleLine) : ["No throttles found."];
    print(run, { result: "listed", throttles: throttlesJson(throttles) }, lines);
    return run.flags.check && (throttles.some(isClearable) || down.length > 0) ? EXIT.pending : EXIT.done;
  });
}

export function clearLeftovers(run: Run): Promise<ExitCode> {
  const dryRun = run.flags.dryRun ?? false;
  return withSession(run, undefined, async (session) => {
    const { throttles } = await everyThrottle(run, session);
    const [leftovers, kept] = [throttles.filter(isClearable), throttles.filter((throttle) => !isClearable(throttle))];
    if (dryRun) await validateConfigs(session.env, clearingChanges(leftovers));
    else await clearThrottles(session, leftovers);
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

async function everyThrottle(run: Run, session: Session): Promise<{ throttles: Throttle[]; down: BrokerId[] }> {
  const { cluster } = session.env;
  const { partitions } = await cluster.describeTopics();
  const topics = unique(partitions.map(({ topic }) => topic)).sort();
  const known = [...session.membership.brokers.map(({ id }) => id), ...partitions.flatMap(({ replicas }) => replicas)];
  const down = without(unique(known), session.live);
  warnOfDownBrokers(run, down);
  const throttles = await judgeThrottles(session, { brokers: session.live, topics }, await cluster.listReassignments());
  return { throttles: throttles.filter(({ value }) => value !== null), down };
}

function isClearable({ value, after }: Throttle): boolean {
  return after !== value;
}

function warnOfDownBrokers({ console }: Run, down: readonly BrokerId[]): void {
  if (down.length === 0) return;
  console.warn({
    code: "BROKERS_SKIPPED",
    message: `${brokersThat(down, "is", "are")} not up, so throttles there can be neither read nor cleared.`,
    next: "Run --clear-throttles once every broker is up.",
  });
}
