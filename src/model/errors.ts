/** Something the operator should know: what it is, the evidence, and what to do about it. */
export interface Finding {
  /** Stable, for scripts. */
  readonly code: string;
  readonly message: string;
  readonly details?: readonly string[];
  readonly next?: string;
}

/** Those that have any evidence. */
export function withDetails(...findings: readonly Finding[]): Finding[] {
  return findings.filter(({ details = [] }) => details.length > 0);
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

/** A broker's refusal, as Apache's own tools print it. */
export interface KafkaException {
  /** The Java class, with its package. */
  readonly name: string;
  /** The broker's words, or where it sent none, those of Java's client. */
  readonly message: string;
}

export class ClusterError extends OperatorError {
  readonly code: string;
  /** Whether the same call may succeed later, with nobody doing anything. */
  readonly retriable: boolean;
  /** Undefined unless a broker answered with an error code. */
  readonly exception: KafkaException | undefined;

  constructor(finding: Finding, options: ErrorOptions & { readonly retriable: boolean; exception?: KafkaException }) {
    super(finding, options);
    this.code = finding.code;
    this.retriable = options.retriable;
    this.exception = options.exception;
  }
}

export function isRetriable(error: unknown): error is ClusterError {
  return error instanceof ClusterError && error.retriable;
}

/** "class: message" for a broker's refusal, as Java prints a cause; otherwise our own message. */
export function javaMessageOf(error: Error): string {
  const exception = error instanceof ClusterError ? error.exception : undefined;
  return exception ? `${exception.name}: ${exception.message}` : error.message;
}

/** For a wait that may never end by itself, and so must say the way out. */
export function withAdvice({ code, message, findings: [finding] }: ClusterError): string {
  return code === "STATE_OFFLINE" && finding?.next ? `${message} ${finding.next}` : message;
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

/** Resolves to undefined where the call failed in any way that is not a bug: for what is only nice to know. */
export async function unlessRefused<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof OperatorError) return undefined;
    throw error;
  }
}
