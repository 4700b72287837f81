import { ClusterError } from "../../model/errors.ts";
import { isGiven } from "../drop-in/arguments.ts";
import { defineScript } from "../drop-in/script.ts";
import { type CommandDefinition, EXIT } from "../runtime/context.ts";
import { ACTIONS, type Action, addFlags, checkUsage, onlyAction, type TopicsFlags, type TopicsRun } from "./flags.ts";

const WORK: Readonly<Record<Action, (run: TopicsRun) => Promise<void>>> = {
  "--list": async (run) => (await import("./describe.ts")).list(run),
  "--describe": async (run) => (await import("./describe.ts")).describe(run),
  "--create": async (run) => (await import("./change.ts")).create(run),
  "--alter": async (run) => (await import("./change.ts")).alter(run),
  "--delete": async (run) => (await import("./change.ts")).remove(run),
};

export const topics: CommandDefinition = defineScript<TopicsFlags>({
  summary: "List, describe, create, grow and delete topics, as Apache's script does.",
  writingActions: ["create", "alter", "delete"],
  actions: ACTIONS,
  addFlags,
  checkUsage,
  act: (run) => WORK[onlyAction(run.given)](run).then(() => EXIT.done),
  failureStream: "stdout",
  isOurOwn: (given) => isGiven(given, "dry-run"),
  wordFailure: (error) => [
    `Error while executing topic command : ${((error instanceof ClusterError && error.exception) || error).message}`,
  ],
  epilogue: `
Examples, each with --bootstrap-server localhost:9092:
  kafka-topics --describe --under-replicated-partitions
  kafka-topics --create --topic orders --partitions 12 --replication-factor 3 \\
    --config min.insync.replicas=2
  kafka-topics --alter --topic orders --partitions 24 --dry-run
  kafka-topics --delete --topic 'test-.*' --dry-run`,
});
