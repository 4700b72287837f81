import { openState, statesOf } from "../operations/store/open.ts";
import { historyEntryJson } from "../report/json/history.ts";
import { renderHistory } from "../report/text/history.ts";
import { historyEntriesOf } from "../state/history.ts";
import { CLUSTER } from "./flags/actions.ts";
import type { CommonFlags } from "./flags/common.ts";
import { valueFlag } from "./flags/parse.ts";
import { parseLimit } from "./flags/values.ts";
import { defineCommand } from "./runtime/command.ts";
import { type CommandDefinition, EXIT } from "./runtime/context.ts";
import { withCluster } from "./runtime/with-cluster.ts";

interface Flags extends CommonFlags {
  readonly limit?: number;
}

const DEFAULT_LIMIT = 20;

export const history: CommandDefinition = defineCommand<Flags>({
  summary: "List past operations: who began each, when, why, and how it ended.",
  actions: { "": { uses: [...CLUSTER, "--limit"] } },
  addFlags: (command) =>
    command
      .usage("--bootstrap-server HOST:PORT [options]")
      .optionsGroup("Listing:")
      .addOption(
        valueFlag(
          "--limit <count>",
          `show this many of the newest entries, or all (default: ${DEFAULT_LIMIT}, and all in JSON)`,
          parseLimit,
        ),
      ),
  act: (invocation) =>
    withCluster(invocation, async ({ env }) => {
      const { flags, console } = invocation;
      const { limit = flags.format === "json" ? Number.POSITIVE_INFINITY : DEFAULT_LIMIT } = flags;
      const membership = await env.cluster.describeBrokers();
      const { clusterId } = membership;
      const all = historyEntriesOf(statesOf(await openState(env, membership)));
      const entries = all.slice(0, limit);
      console.result({ cluster_id: clusterId, total: all.length, history: entries.map(historyEntryJson) }, (style) =>
        renderHistory({ clusterId, entries, total: all.length }, style),
      );
      return EXIT.done;
    }),
  epilogue: `
Examples:
  kafka-ballast history --bootstrap-server localhost:9092

  # Everything that is on record, for a script
  kafka-ballast history --bootstrap-server localhost:9092 --format json`,
});
