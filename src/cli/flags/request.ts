import { readSettings } from "../../formats/settings-file.ts";
import { OperatorError } from "../../model/errors.ts";
import type { Reporter } from "../../model/operation/progress.ts";
import type { Limits } from "../../model/operation/spec.ts";
import { DEFAULT_LIMITS } from "../../model/operation/spec.ts";
import type { MoveRequest, ThrottleRequest } from "../../operations/lifecycle/request.ts";
import { requestWith } from "../../operations/lifecycle/request.ts";
import type { PlanningOptions } from "../../plan/context.ts";
import type { Invocation } from "../runtime/console.ts";
import type { CommonFlags } from "./common.ts";

/** What the common flags and their files say. */
export async function limitsOf({
  flags,
  console,
}: {
  readonly flags: CommonFlags;
  readonly console: Pick<Reporter, "warn">;
}): Promise<Limits> {
  if (flags.logDirs !== undefined && flags.snapshot === undefined) {
    const next = "Add --snapshot FILE, or leave it out: a live cluster gives its own sizes.";
    throw new OperatorError({ code: "USAGE", message: "--log-dirs only goes with --snapshot.", next });
  }
  const { layers, warnings } = await readSettings(flags.config, flags.override ?? new Map());
  for (const finding of warnings) console.warn(finding);
  return {
    ...DEFAULT_LIMITS,
    settings: layers,
    goals: flags.goals ?? DEFAULT_LIMITS.goals,
    tolerancePercent: flags.tolerance ?? DEFAULT_LIMITS.tolerancePercent,
    topics: flags.topics,
    excludeTopics: flags.excludeTopics,
    placement:
      flags.placement === undefined
        ? undefined
        : await (await import("../../formats/placement-file.ts")).readPlacementFile("--placement", flags.placement),
    facts: { racks: flags.racks, diskBytes: flags.diskSize, added: flags.addBrokers },
    rackAware: !flags.disableRackAware,
    maxMovesPerBroker: flags.maxMovesPerBroker,
    copyWithinRack: flags.copyWithinRack,
    deadAfterMs: flags.deadAfter,
  };
}

/** For Apache's actions, which only plan or review. It spares them loading the state's schemas. */
export async function scriptRequestOf(invocation: Invocation, own: Partial<PlanningOptions>): Promise<MoveRequest> {
  return requestWith({ kind: "rebalance", limits: await limitsOf(invocation) }, own);
}

export function throttleOf({ throttle, maxThrottle }: CommonFlags): ThrottleRequest | undefined {
  if (throttle === "auto") return { mostBytesPerSec: maxThrottle };
  if (maxThrottle === undefined) return throttle;
  throw new OperatorError({
    code: "USAGE",
    message: "--max-throttle limits only --throttle auto.",
    next: "Add --throttle auto, or give a fixed rate with --throttle alone.",
  });
}
