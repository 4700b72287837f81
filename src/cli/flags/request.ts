import { readSettings } from "../../formats/settings-file.ts";
import { OperatorError } from "../../model/errors.ts";
import { DEFAULT_GOALS, DEFAULT_TOLERANCE_PERCENT } from "../../model/operation/plan.ts";
import type { Reporter } from "../../model/operation/progress.ts";
import type { MoveRequest, ThrottleRequest } from "../../operations/lifecycle/request.ts";
import { type PlanningOptions, plainOptions } from "../../plan/context.ts";
import type { CommonFlags } from "./common.ts";

/** All of `requestOf` but `--plan`, whose reader loads the schema library. */
export async function requestWithoutPlan(
  { flags, console }: { readonly flags: CommonFlags; readonly console: Pick<Reporter, "warn"> },
  own: Partial<PlanningOptions>,
  shutdown: MoveRequest["shutdown"] = "none",
): Promise<MoveRequest> {
  if (flags.logDirs !== undefined && flags.snapshot === undefined) {
    const next = "Add --snapshot FILE, or leave it out: a live cluster gives its own sizes.";
    throw new OperatorError({ code: "USAGE", message: "--log-dirs only goes with --snapshot.", next });
  }
  const { settings, layers, warnings } = await readSettings(flags.config, flags.override ?? new Map());
  for (const finding of warnings) console.warn(finding);
  const matches = (topic: string, patterns: readonly RegExp[]): boolean =>
    patterns.some((pattern) => pattern.test(topic));
  return {
    planning: {
      ...plainOptions(settings),
      given: layers,
      goals: flags.goals ?? DEFAULT_GOALS,
      tolerancePercent: flags.tolerance ?? DEFAULT_TOLERANCE_PERCENT,
      isExcluded: (topic) =>
        (flags.topics !== undefined && !matches(topic, flags.topics)) || matches(topic, flags.excludeTopics ?? []),
      rackAware: !flags.disableRackAware,
      ...own,
    },
    facts: { racks: flags.racks, diskBytes: flags.diskSize },
    sampleMs: flags.sample,
    throttle: throttleOf(flags),
    maxMovesPerBroker: flags.maxMovesPerBroker,
    deadAfterMs: flags.deadAfter,
    shutdown,
  };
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
