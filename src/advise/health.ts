import { liveIds } from "../model/cluster/cluster.ts";
import { DROP_RISK_WORDS, riskOfDrop } from "../model/cluster/drop-guard.ts";
import type { BrokerId } from "../model/cluster/partition.ts";
import { majorityOf } from "../model/cluster/quorum.ts";
import { isMoving } from "../model/cluster/snapshot.ts";
import { unique } from "../model/collections.ts";
import type { Finding } from "../model/errors.ts";
import type { QuorumHealth } from "../model/health.ts";
import { operationCommand, operationPhrase } from "../model/operation/kinds.ts";
import { isRunningPhase, type OperationStatus, type Status } from "../model/operation/operation.ts";
import { type Intent, leavingOf, type OperationKind } from "../model/operation/spec.ts";
import { brokersPhrase, brokersThat, counted } from "../model/words.ts";
import { CAPACITY_RULES } from "./capacity.ts";
import type { ClusterFacts } from "./cluster-facts.ts";
import { commandLine, rebalanceCommand } from "./commands.ts";
import { DURABILITY_RULES } from "./durability.ts";
import { LEFTOVER_RULES } from "./leftovers.ts";
import { type Fault, faultIf, type Rule } from "./rule.ts";

/** The rules of `kafka-ballast status`: what is wrong now. What could go wrong is left to the advisor. */

export interface HealthFacts extends ClusterFacts {
  readonly quorum?: QuorumHealth;
  readonly operations?: Status;
  /** Why each of these gave no answer. */
  readonly silent: {
    readonly brokers: ReadonlyMap<BrokerId, Finding>;
    readonly controller?: Finding;
    readonly state?: Finding;
  };
  /** Whether the running operation has no process that drives it. */
  readonly isAbandoned: boolean;
  /** Why this operation would be refused now, as a sentence. */
  refusalOf(intent: Intent): string | undefined;
}

/** More dead brokers than this are an outage, for which copying all their data is seldom the cure. */
const MOST_REMOVALS_OFFERED = 5;
const REBALANCE: Intent = { kind: "rebalance" };
/** The others need a file or a command that is not on record. */
const RESUMED_BY_NAME: readonly OperationKind[] = [
  "removal",
  "emptying",
  "rebalance",
  "rollback",
  "demotion",
  "restoration",
  "recovery",
];

type Amendment = (fault: Fault, facts: HealthFacts) => Fault | undefined;

/** One of the advisor's rules. Its gap is kept only where it tells what a snapshot lacks. */
function advisors(id: string, amend: Amendment = (fault) => fault, { keepsGap = false } = {}): Rule<HealthFacts> {
  const rule = [...DURABILITY_RULES, ...CAPACITY_RULES, ...LEFTOVER_RULES].find((one) => one.id === id);
  if (!rule) throw new Error(`the advisor has no rule ${id}`);
  return {
    ...rule,
    gap: (facts) => (keepsGap && !facts.live ? rule.gap?.(facts) : undefined),
    check(facts) {
      const fault = rule.check(facts);
      return fault && amend(fault, facts);
    },
  };
}

function runningOf({ operations }: HealthFacts): OperationStatus | undefined {
  return operations?.operation && isRunningPhase(operations.operation.phase) ? operations.operation : undefined;
}

/** A command is printed only if it would be accepted. */
function unlessRefused(fault: Fault, refusal: string | undefined): Fault {
  if (refusal === undefined || !fault.commands?.length) return fault;
  return { ...fault, fix: `${fault.fix.replace(/:$/, ".")} That cannot be done yet. ${refusal}`, commands: [] };
}

const byRebalance: Amendment = (fault, facts) => unlessRefused(fault, facts.refusalOf(REBALANCE));

/** An operation sets throttles before it moves, and elects leaders after. */
function whileIdle(amend: Amendment): Amendment {
  return (fault, facts) => (runningOf(facts) ? undefined : amend(fault, facts));
}

/** With the connection and the state file, but no planning flag, which would amend the operation's own. */
function commandFor({ repeated }: HealthFacts, command: string): string {
  const [tool = ""] = command.split(" ");
  const at = repeated.planning.indexOf("--state-file");
  return (
    commandLine(repeated, tool, ...(at < 0 ? [] : repeated.planning.slice(at, at + 2))) + command.slice(tool.length)
  );
}

function silence(finding: Finding | undefined, message: string, fix: string): Fault | undefined {
  return finding && { message, evidence: [finding.message, ...(finding.details ?? [])], fix };
}

const RULES: readonly Rule<HealthFacts>[] = [
  {
    id: "NO_CONTROLLER",
    severity: "critical",
    check: ({ silent }) =>
      silence(
        silent.controller,
        "No controller answers. Until one does no leader can change, and what the brokers show may be out of date.",
        "Start the controllers that are down: a majority of the voters must run.",
      ),
  },
  advisors("PARTITIONS_OFFLINE"),
  advisors("BELOW_MIN_ISR", undefined, { keepsGap: true }),
  advisors("LOG_DIR_OFFLINE"),
  advisors("DEAD_BROKER", (fault, facts) => {
    const brokerIds = facts.snapshot.brokers.flatMap(({ id, live, unregistered }) => (live || unregistered ? [] : id));
    const leaving = leavingOf(runningOf(facts)?.spec);
    if (brokerIds.every((id) => leaving.includes(id)))
      return { ...fault, fix: "The removal that is under way takes care of that.", commands: [] };
    const { restart, error } = runningOf(facts) ?? {};
    if (brokerIds.every((id) => restart?.step?.brokerIds.includes(id)) && error === undefined && !facts.isAbandoned)
      return { ...fault, fix: "The rolling restart that is under way waits for that.", commands: [] };
    if (brokerIds.every((id) => facts.snapshot.brokers.some((broker) => broker.id === id && broker.demoted))) {
      const restore = commandFor(facts, operationCommand({ kind: "restoration", brokerIds }, "run"));
      const fix = "It is down for maintenance. Start it again";
      return restart
        ? { ...fault, fix: `${fix}.`, commands: [] }
        : { ...fault, fix: `${fix}, and give its leadership back:`, commands: [restore] };
    }
    if (brokerIds.length > MOST_REMOVALS_OFFERED)
      return {
        ...fault,
        fix: "Start them. With so many, look for a cause that they share, such as a rack or a network.",
        commands: [],
      };
    return unlessRefused(fault, facts.refusalOf({ kind: "removal", brokerIds }));
  }),
  {
    id: "BROKER_UNREACHABLE",
    severity: "warning",
    check: ({ silent: { brokers } }) =>
      faultIf(
        [...brokers.values()].map(({ message }) => message),
        {
          message: `${brokersThat([...brokers.keys()], "is listed as up, and does", "are listed as up, and do")} not answer.`,
          fix: "Kafka takes about 9 s to notice a crash. If this lasts, check the process, and that this machine can reach the address that it advertises.",
        },
      ),
  },
  {
    id: "VOTERS_BEHIND",
    severity: "warning",
    check({ quorum: { voters, behind, isDynamic } = { voters: [], behind: [] } }) {
      const [ready, majority] = [voters.length - behind.length, majorityOf(voters.length)];
      return faultIf(
        behind.map((id) => `voter ${id} is down or behind`),
        {
          message: `The controller quorum has ${ready} of ${counted(voters.length, "voter")} caught up, and needs ${majority}.`,
          fix: `Start the controllers that are down${ready <= majority ? ", and stop no other until they have caught up" : ""}.${isDynamic ? " Replace one that is gone for good with add-controller and remove-controller of kafka-metadata-quorum." : ""}`,
        },
      );
    },
  },
  advisors("UNDER_REPLICATED", undefined, { keepsGap: true }),
  {
    id: "STATE_UNREADABLE",
    severity: "warning",
    check: ({ silent: { state } }) =>
      silence(
        state,
        "The record of operations, demotions and exclusions cannot be read, so no operation can run.",
        state?.next ?? "Start the brokers that are down.",
      ),
  },
  {
    id: "OPERATION_ABANDONED",
    severity: "warning",
    check(facts) {
      const running = runningOf(facts);
      if (!running || !facts.isAbandoned || (running.paused && !running.cancelRequested)) return undefined;
      const { spec, cancelRequested, error } = running;
      const fault = {
        message: `The ${operationPhrase(spec)} is not finished, and no process is working on it.`,
        evidence: error === undefined ? [] : [error],
      };
      const resume = operationCommand(spec, "run");
      if (cancelRequested || !RESUMED_BY_NAME.includes(spec.kind)) {
        const fix = cancelRequested ? "Finish its cancel:" : `Resume it with ${resume}, or give it up:`;
        return { ...fault, fix, commands: [commandFor(facts, operationCommand(spec, "cancel"))] };
      }
      const shutdown = facts.operations?.brokers.find(({ brokerId }) => leavingOf(spec).includes(brokerId))?.removal
        ?.shutdown;
      return {
        ...fault,
        fix: `Resume it${shutdown === "command" ? ", and add its --shutdown-command, which is never stored" : ""}:`,
        commands: [commandFor(facts, shutdown === "none" ? `${resume} --no-shutdown` : resume)],
      };
    },
  },
  {
    id: "REMOVAL_FAILED",
    severity: "warning",
    check(facts) {
      const failed = (facts.operations?.brokers ?? []).filter(
        ({ removal, excluded }) => excluded && removal?.phase === "failed",
      );
      if (failed.length === 0) return undefined;
      const brokerIds = failed.map(({ brokerId }) => brokerId);
      const intent: Intent = { kind: "removal", brokerIds };
      const drainsOnly = failed.some(({ removal }) => removal?.shutdown === "none");
      const fault = {
        message: `The removal of ${brokersPhrase(brokerIds)} has failed, and its exclusion from new replicas still holds.`,
        evidence: unique(failed.flatMap(({ removal }) => removal?.error ?? [])),
        fix: `Give it up with ${operationCommand(intent, "cancel")}, or fix the cause and run it again:`,
        commands: [commandFor(facts, `${operationCommand(intent, "run")}${drainsOnly ? " --no-shutdown" : ""}`)],
      };
      return unlessRefused(fault, facts.refusalOf(intent));
    },
  },
  advisors("REASSIGNMENT_STUCK", (fault, facts) => {
    const running = runningOf(facts);
    if (running)
      return {
        ...fault,
        fix: `Start any broker that is down. The ${operationPhrase(running.spec)} gives up its own moves after --dead-after.`,
        commands: [],
      };
    const up = new Set(liveIds(facts.snapshot).filter((id) => !facts.silent.brokers.has(id)));
    const [risk] = facts.snapshot.partitions.filter(isMoving).flatMap(
      ({ topic, isr, adding }) =>
        riskOfDrop({
          isr,
          dropped: adding,
          arriving: 0,
          minIsr: facts.minIsrOf(topic) ?? 1,
          isUp: (id) => up.has(id),
        }) ?? [],
    );
    return unlessRefused(fault, risk && `After a cancel, ${DROP_RISK_WORDS[risk]}.`);
  }),
  advisors("DISK_NEARLY_FULL", byRebalance, { keepsGap: true }),
  advisors("LOG_DIR_NEARLY_FULL", (fault, facts) => {
    const command = `${rebalanceCommand(facts.repeated)} --goals log-dirs`;
    return byRebalance({ ...fault, fix: "Even out the disks within each broker.", commands: [command] }, facts);
  }),
  advisors(
    "THROTTLE_ORPHANED",
    whileIdle((fault) => fault),
  ),
  advisors("THROTTLE_HALF_SET"),
  advisors("LEADERS_DISPLACED", whileIdle(byRebalance)),
  {
    id: "PARTITIONS_UNSEEN",
    severity: "warning",
    check: ({ snapshot, live }) =>
      snapshot.partial
        ? {
            message: `${live ? "ACLs hide some topics from this user" : "The snapshot leaves partitions out"}, so they may have problems that do not show.`,
            evidence: [],
            fix: live
              ? "Grant this user Describe and DescribeConfigs on every topic."
              : "Save a listing of all partitions.",
          }
        : undefined,
  },
];

export const HEALTH_RULES: readonly Rule<HealthFacts>[] = RULES.map((rule) => ({
  ...rule,
  check(facts) {
    const [fault, { controller, state, brokers }] = [rule.check(facts), facts.silent];
    return fault && (controller || state || brokers.size > 0)
      ? unlessRefused(fault, "Part of the cluster does not answer.")
      : fault;
  },
}));
