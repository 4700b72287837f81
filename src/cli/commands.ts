import type { CommandDefinition } from "./runtime/context.ts";

/** Every command, by its name less "kafka-". Each is loaded only to be run. */
export const COMMANDS: ReadonlyMap<string, () => Promise<CommandDefinition>> = new Map([
  ["remove-brokers", async () => (await import("./remove-brokers/command.ts")).removeBrokers],
  ["rebalance-cluster", async () => (await import("./rebalance-cluster/command.ts")).rebalanceCluster],
  ["rolling-restart", async () => (await import("./rolling-restart/command.ts")).rollingRestart],
  ["reassign-partitions", async () => (await import("./reassign/command.ts")).reassignPartitions],
  ["configs", async () => (await import("./configs/command.ts")).configs],
  ["topics", async () => (await import("./topics/command.ts")).topics],
  ["leader-election", async () => (await import("./leader-election/command.ts")).leaderElection],
  ["log-dirs", async () => (await import("./log-dirs/command.ts")).logDirs],
  ["balancer", async () => (await import("./balancer/command.ts")).balancer],
  ["advisor", async () => (await import("./advisor/command.ts")).advisor],
]);
