export type Labels = Readonly<Record<string, string>>;

/** One series of an answer. A point is a time in seconds, by the server's clock, and a number as text. */
export interface Series {
  readonly labels: Labels;
  readonly points: readonly (readonly [atSec: number, value: string])[];
}

export interface QueryRange {
  readonly startSec: number;
  readonly endSec: number;
  readonly stepSec: number;
}

/** Anything that answers PromQL. Calls throw OperatorError. */
export interface MetricsServer {
  /** Its scheme, host and port. The rest of a URL may hold a secret. */
  readonly origin: string;
  /** Without a range, as of now. */
  query(expression: string, range?: QueryRange, signal?: AbortSignal): Promise<Series[]>;
}

/** PromQL, in which `$interval` stands for the time that a rate is taken over, and `$selector` for label matchers. */
export interface Queries {
  readonly bytesIn?: string;
  readonly bytesOut?: string;
  readonly cpuUsedCores?: string;
  readonly cpuCores?: string;
  readonly clientBytesIn?: string;
  readonly clientBytesOut?: string;
}

/** Where measured load comes from: what `--prometheus` and the flags beside it say. */
export interface Monitoring {
  readonly server: MetricsServer;
  readonly windowMs: number;
  /** In place of the known ones. */
  readonly queries: Queries;
  readonly selector?: string;
  readonly brokerLabel?: string;
  /** For work that has no use for it, and so need not hear that it is missing. */
  readonly skipsCpu?: boolean;
}

export interface PrometheusEndpoint {
  /** Without credentials. */
  readonly url: URL;
  /** Asked for each request, since a token in a file may be replaced. */
  headers(): Promise<Record<string, string>>;
  /** PEM, in place of the authorities that Node trusts. */
  readonly ca?: string;
}

export const DEFAULT_WINDOW_MS = 3_600_000;
