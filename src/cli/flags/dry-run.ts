import { OperatorError } from "../../model/errors.ts";
import type { CommonFlags } from "./common.ts";

export function isDryRun({ dryRun = false, snapshot }: CommonFlags): boolean {
  return dryRun || snapshot !== undefined;
}

/** For every action that changes the cluster, before its first change. */
export function refuseCheckWithoutDryRun(flags: CommonFlags, next = "Add --dry-run."): void {
  if (!flags.check || isDryRun(flags)) return;
  throw new OperatorError({ code: "USAGE", message: "--check only looks, and this would change the cluster.", next });
}
