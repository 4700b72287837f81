import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { OperatorError } from "../../model/errors.ts";
import type { Balance } from "../../model/operation/plan.ts";
import { listed } from "../../model/words.ts";
import type { CommonFlags } from "./common.ts";

export function isDryRun({ dryRun = false, snapshot }: CommonFlags): boolean {
  return dryRun || snapshot !== undefined;
}

/** For every action that changes the cluster, before its first change. */
export function refuseCheckWithoutDryRun(flags: CommonFlags, next = "Add --dry-run."): void {
  if (!flags.check || isDryRun(flags)) return;
  throw new OperatorError({ code: "USAGE", message: "--check only looks, and this would change the cluster.", next });
}

/** A check of nothing but goals that have no data would always pass. An idle cluster's traffic is known, and level. */
export function refuseBlindCheck(flags: CommonFlags, balance: Balance | undefined, { partitions }: Snapshot): void {
  if (!flags.check || !balance || balance.levels.length > 0) return;
  const isTrafficKnown = partitions.some(({ bytesInPerSec }) => bytesInPerSec !== undefined);
  const unknown = balance.goalsWithoutData.filter(
    (goal) => goal !== "log-dirs" && !(isTrafficKnown && goal.startsWith("network")),
  );
  if (unknown.length === 0) return;
  throw new OperatorError({
    code: "NOTHING_TO_CHECK",
    message: `--check cannot tell whether the cluster is balanced, since there is no data for ${listed(unknown)}.`,
    next: "Disk needs partition sizes, the network goals need --sample 30s or --prometheus, and cpu needs --prometheus.",
  });
}
