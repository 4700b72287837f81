/** Worst first. "critical" hurts now, "warning" will, and "info" may be a sound choice and never fails `--check`. */
export const SEVERITIES = ["critical", "warning", "info"] as const;
export type Severity = (typeof SEVERITIES)[number];

/** All that one rule has found. */
export interface Advice {
  /** The rule's. Stable, for scripts. */
  readonly id: string;
  readonly severity: Severity;
  readonly message: string;
  readonly evidence: readonly string[];
  readonly fix: string;
  /** Shell commands, quoted. */
  readonly commands: readonly string[];
  /** Lines for a properties file. */
  readonly settings: readonly string[];
}

/** What could not be judged, so that silence is not taken for health. */
export interface Gap {
  readonly ids: readonly string[];
  readonly reason: string;
}

export interface Audit {
  readonly title: string;
  /** Results that are not findings. */
  readonly summary: readonly string[];
  readonly findings: readonly Advice[];
  readonly gaps: readonly Gap[];
  /** The ids of findings that `--ignore` has silenced. */
  readonly ignored: readonly string[];
}

export function failsCheck({ findings }: Audit): boolean {
  return findings.some(({ severity }) => severity !== "info");
}
