import { writeText } from "../../formats/text/text-file.ts";
import { UNTHROTTLED } from "../../model/config/keys.ts";
import type { SavedPlan } from "../../model/operation/plan.ts";
import type { Json } from "../../report/json/findings.ts";
import type { Reviewable } from "../../report/review/document.ts";
import { type ScriptInvocation, scriptLines } from "../drop-in/script.ts";
import type { Invocation } from "../runtime/console.ts";
import type { Flags } from "./flags.ts";

export type Run = ScriptInvocation<Flags>;

/** The run as our other commands' code takes it. */
export function invocationOf({ flags, context, console }: Run): Invocation {
  const word = flags.throttle === "none" ? UNTHROTTLED : "auto";
  const throttle = typeof flags.throttle === "string" ? word : rateOf(flags.throttle);
  return {
    flags: { ...flags, wait: true, throttle: typeof throttle === "bigint" ? Number(throttle) : throttle },
    context,
    console,
  };
}

export function rateOf(flag: Flags["throttle"]): bigint | undefined {
  return typeof flag === "bigint" && flag >= 0 ? flag : undefined;
}

export function logDirTimeoutMs({ flags }: Run): number {
  return Number(flags.timeout ?? 10_000);
}

export function print({ console }: Run, json: Json, lines: readonly string[], reviewable?: Reviewable): void {
  console.result(json, () => scriptLines(lines), reviewable);
}

export async function savePlan({ flags: { output }, context }: Run, plan: SavedPlan): Promise<void> {
  if (output === undefined) return;
  const text = (await import("../../formats/plans/file.ts")).formatPlan(plan);
  if (output === "-") context.stdout.write(text);
  else await writeText({ flag: "--output", path: output }, text);
}
