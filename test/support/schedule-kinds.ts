import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { rebalanceCluster } from "../../src/cli/rebalance-cluster/command.ts";
import { removeBrokers } from "../../src/cli/remove-brokers/command.ts";
import type { CommandDefinition } from "../../src/cli/runtime/context.ts";
import type { World } from "./simulated-world.ts";

export type Ending = "finish" | "rollback" | "cancel";

/** What a fault schedule runs. Broker 4 holds replicas and broker 7 none, in one rack. */
export interface Kind {
  readonly command: CommandDefinition;
  readonly endings: readonly Ending[];
  args(ending: Ending, world: World): string;
  /** Before any fault. */
  prepare?(world: World): unknown;
  /** What the operator does once the command is under way. */
  follow?(world: World): unknown;
  /** What is still wrong after it has run to its end, if anything. */
  unfinished?(world: World): unknown;
  /** It ends with broker 4 unregistered. */
  readonly retires?: boolean;
  /** With no fault that changes the cluster, the end is what a dry run plans. */
  readonly isPlanned?: boolean;
  /** Its throttle is on one side only, or is not read back first. */
  readonly mayCopyUnthrottled?: boolean;
  /** Configs that it leaves on purpose. */
  readonly keeps?: RegExp;
}

let planPath: string | undefined;

/** Broker 7 in place of broker 4. The file is written anew for each run, as an operator would after deleting a topic. */
export function planFlag(world: World) {
  if (!planPath) {
    const dir = mkdtempSync(join(tmpdir(), "ballast-schedule-"));
    process.once("exit", () => rmSync(dir, { recursive: true, force: true }));
    planPath = join(dir, "plan.json");
  }
  const partitions = userPartitions(world).map(({ topic, partition, replicas, removing }) => ({
    topic,
    partition,
    replicas: replicas.filter((id) => !removing.includes(id)).map((id) => (id === 4 ? 7 : id)),
  }));
  writeFileSync(planPath, JSON.stringify({ partitions }));
  return `--reassignment-json-file ${planPath}`;
}

const userPartitions = (world: World) => world.partitions().filter(({ topic }) => !topic.startsWith("_"));
const onBroker4 = (world: World) => userPartitions(world).find(({ replicas }) => replicas.includes(4));
const notLedBy4 = (world: World) =>
  userPartitions(world).find(
    ({ replicas, isr, leader }) => replicas.includes(4) && (!isr.includes(4) || (replicas[0] === 4 && leader !== 4)),
  );
const removal = (ending: Ending) =>
  `--broker-id 4 --delete ${ending === "finish" ? "--shutdown-command stop" : "--no-shutdown"}`;
const ANY_ENDING = ["finish", "finish", "rollback", "cancel"] as const;
const NO_ROLLBACK = ["finish", "finish", "cancel"] as const;

export const KINDS = {
  removal: { command: removeBrokers, endings: ANY_ENDING, args: removal, retires: true, isPlanned: true },
  rebalance: {
    command: rebalanceCluster,
    endings: ANY_ENDING,
    args: () => "--rebalance --goals replicas,leaders",
    isPlanned: true,
  },
  replacement: {
    command: removeBrokers,
    endings: ANY_ENDING,
    args: (ending) => `${removal(ending)} --replace-with 7`,
    retires: true,
    isPlanned: true,
  },
  "dead broker": {
    command: removeBrokers,
    endings: ["finish"],
    prepare: (world) => world.kafka.stopBroker(4),
    args: () => "--broker-id 4 --delete",
    retires: true,
  },
  "saved plan": {
    command: reassignPartitions,
    endings: ANY_ENDING,
    args: (_, world) => `--execute --wait ${planFlag(world)}`,
    unfinished: onBroker4,
  },
  "log directory": {
    command: removeBrokers,
    endings: ANY_ENDING,
    prepare: (world) => world.disks(4, 1024 ** 4, 1024 ** 4),
    args: () => "--broker-id 4 --log-dir /a --delete",
    unfinished: (world) => world.dirs(4)["/a"][0],
    keeps: /^cordoned.log.dirs of broker 4/,
  },
  demotion: {
    command: rebalanceCluster,
    endings: NO_ROLLBACK,
    args: () => "--demote 4",
    unfinished: (world) => userPartitions(world).find(({ leader, replicas }) => leader === 4 || replicas[0] === 4),
  },
  restoration: {
    command: rebalanceCluster,
    endings: NO_ROLLBACK,
    async prepare(world) {
      await world.rebalancer("--demote 4").finished;
      world.kafka.stopBroker(4);
    },
    args: () => "--restore 4",
    follow: (world) => world.kafka.startBroker(4),
    unfinished: notLedBy4,
  },
  recovery: {
    command: rebalanceCluster,
    endings: NO_ROLLBACK,
    prepare(world) {
      world.kafka.stopBroker(4);
      world.kafka.wipeDisk(4);
    },
    args: () => "--recover 4",
    follow: (world) => world.kafka.startBroker(4),
    unfinished: notLedBy4,
    mayCopyUnthrottled: true,
  },
  script: {
    command: reassignPartitions,
    endings: NO_ROLLBACK,
    args: (_, world) => `--execute --additional --throttle 10MiB ${planFlag(world)}`,
    unfinished: onBroker4,
    mayCopyUnthrottled: true,
  },
} satisfies Record<string, Kind>;

export type KindName = keyof typeof KINDS;
