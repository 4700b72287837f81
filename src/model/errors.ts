/** Something the operator should know: what it is, the evidence, and what to do about it. */
export interface Finding {
  /** Stable, for scripts. */
  readonly code: string;
  readonly message: string;
  readonly details?: readonly string[];
  readonly next?: string;
}

/** A failure that we can explain. Any other error is a bug. */
export class OperatorError extends Error {
  readonly findings: readonly Finding[];

  constructor(findings: Finding | readonly Finding[], options?: ErrorOptions) {
    const all = [findings].flat();
    super(all.map(({ message }) => message).join(" "), options);
    this.findings = all;
  }
}

export class ClusterError extends OperatorError {
  readonly code: string;
  /** Whether the same call may succeed later, with nobody doing anything. */
  readonly retriable: boolean;

  constructor(finding: Finding, options: ErrorOptions & { readonly retriable: boolean }) {
    super(finding, options);
    this.code = finding.code;
    this.retriable = options.retriable;
  }
}

export function isRetriable(error: unknown): error is ClusterError {
  return error instanceof ClusterError && error.retriable;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Resolves to undefined where the call failed in a way that may pass. */
export async function unlessUnavailable<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (isRetriable(error)) return undefined;
    throw error;
  }
}
