import { dirName } from "../cluster/log-dirs.ts";
import { ascending } from "../collections.ts";
import { brokerFlag, brokersPhrase, dirFlags, nodesPhrase } from "../words.ts";
import type { Maintenance } from "./marks.ts";
import type { Intent, IntentOf, OperationKind, OwnTask } from "./spec.ts";
import { brokersNamedBy } from "./spec.ts";

/** How each kind of operation is spoken of. `operations/kinds/table.ts` says how it is planned and driven. */

interface Description<Kind extends OperationKind> {
  /** Follows "the", as in "the removal of broker 4". */
  phrase(intent: IntentOf<Kind>): string;
  /** The command that starts or resumes it. */
  command(intent: IntentOf<Kind>): string;
  /** The same command without its action, where `--cancel` and `--resume` must say which operation is meant. */
  steeredBy?(intent: IntentOf<Kind>): string;
  /** Its `kind` in JSON, which scripts read. */
  readonly jsonKind: string;
  /** Otherwise it only moves leadership, and its throttle means nothing. */
  readonly copiesData: boolean;
  /** Whether it goes ahead of an operation that moves replicas, which is suspended meanwhile. */
  readonly suspendsMoves?: boolean;
}

const REBALANCE = "kafka-rebalance-cluster";

function plain<Kind extends OperationKind>(noun: string, command: string): Description<Kind> {
  return { phrase: () => noun, command: () => command, jsonKind: noun, copiesData: true };
}

function maintenance<Kind extends Maintenance["variant"]>(kind: Kind, flag: string): Description<Kind> {
  return {
    phrase: (intent) => `${kind} of ${brokersPhrase(brokersNamedBy(intent))}`,
    command: (intent) => `${REBALANCE} ${flag} ${ascending(brokersNamedBy(intent))}`,
    jsonKind: kind,
    copiesData: kind === "recovery",
    suspendsMoves: kind !== "recovery",
  };
}

const DESCRIPTIONS: { readonly [Kind in OperationKind]: Description<Kind> } = {
  removal: {
    phrase: ({ brokerIds }) => `removal of ${brokersPhrase(brokerIds)}`,
    command: ({ brokerIds }) => `kafka-remove-brokers ${brokerFlag(brokerIds)} --delete`,
    steeredBy: ({ brokerIds }) => `kafka-remove-brokers ${brokerFlag(brokerIds)}`,
    jsonKind: "remove-brokers",
    copiesData: true,
  },
  emptying: {
    phrase: ({ logDir }) => `emptying of ${dirName(logDir)}`,
    command: ({ logDir }) => `kafka-remove-brokers ${dirFlags(logDir)} --delete`,
    steeredBy: ({ logDir }) => `kafka-remove-brokers ${dirFlags(logDir)}`,
    jsonKind: "empty-log-dir",
    copiesData: true,
  },
  rebalance: plain("rebalance", `${REBALANCE} --rebalance`),
  reassignment: plain("reassignment", "kafka-reassign-partitions --execute --wait and its plan file"),
  rollback: plain("rollback", `${REBALANCE} --rollback`),
  demotion: maintenance("demotion", "--demote"),
  restoration: maintenance("restoration", "--restore"),
  recovery: maintenance("recovery", "--recover"),
  restart: {
    phrase: ({ brokerIds }) => `rolling restart of ${nodesPhrase(brokerIds)}`,
    command: () => "kafka-rolling-restart --execute and its --restart-command",
    steeredBy: () => "kafka-rolling-restart",
    jsonKind: "rolling-restart",
    copiesData: false,
    suspendsMoves: true,
  },
  task: { ...plain("rebalance", "kafka-balancer"), phrase: ({ task }) => taskPhrase(task) },
};

export function descriptionOf<Kind extends OperationKind>({ kind }: { readonly kind: Kind }): Description<Kind> {
  return DESCRIPTIONS[kind];
}

export function operationPhrase(intent: Intent): string {
  return descriptionOf(intent).phrase(intent);
}

export function operationCommand(intent: Intent, action: "run" | "cancel" | "pause" | "resume"): string {
  const description = descriptionOf(intent);
  return action === "run" ? description.command(intent) : `${description.steeredBy?.(intent) ?? REBALANCE} --${action}`;
}

const TASK_NOUNS = { heal: "healing", fill: "filling", relieve: "disk relief", balance: "self-balancing" };

export function taskPhrase({ kind, brokerIds }: OwnTask): string {
  return brokerIds.length > 0 ? `${TASK_NOUNS[kind]} of ${brokersPhrase(brokerIds)}` : TASK_NOUNS[kind];
}
