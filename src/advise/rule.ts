import { type Advice, type Audit, SEVERITIES, type Severity } from "../model/advice.ts";
import { groupBy } from "../model/collections.ts";

export type Fault = Pick<Advice, "message" | "evidence" | "fix"> & Partial<Pick<Advice, "commands" | "settings">>;

export interface Rule<Facts> {
  readonly id: string;
  readonly severity: Severity;
  /** One fault for all the cases, or none. */
  check(facts: Facts): Fault | undefined;
  /** Why the facts do not let it judge, or not every case. */
  gap?(facts: Facts): string | undefined;
}

export type Verdict = Pick<Audit, "findings" | "gaps" | "ignored">;

export function applyRules<Facts>(rules: readonly Rule<Facts>[], facts: Facts, ignore: readonly string[]): Verdict {
  const found = rules.flatMap(({ id, severity, check }): Advice[] => {
    const fault = check(facts);
    return fault ? [{ id, severity, commands: [], settings: [], ...fault }] : [];
  });
  const heeded = rules.filter(({ id }) => !ignore.includes(id));
  return {
    findings: found
      .filter(({ id }) => !ignore.includes(id))
      .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity)),
    gaps: [...groupBy(heeded, ({ gap }) => gap?.(facts))].flatMap(([reason, alike]) =>
      reason === undefined ? [] : { reason, ids: alike.map(({ id }) => id) },
    ),
    ignored: found.map(({ id }) => id).filter((id) => ignore.includes(id)),
  };
}

/** A fault that exists only if there is evidence for it. */
export function faultIf(evidence: readonly string[], rest: Omit<Fault, "evidence">): Fault | undefined {
  return evidence.length > 0 ? { evidence, ...rest } : undefined;
}
