import { ascending } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import type { Labels, Monitoring, Series } from "../../model/monitoring.ts";

/** A value for each moment of the window, or NaN where there is none. */
export type Values = Float64Array;

export interface Line {
  readonly labels: Labels;
  readonly values: Values;
}

/** A peak is the busiest of about this many parts of the window. */
const INTERVALS = 20;
const SHORTEST_INTERVAL_SEC = 60;
/** With fewer, one late scrape leaves a rate without a value. */
const SCRAPES_PER_INTERVAL = 4;
const FRESH_SEC = 180;
const RANGE_SELECTOR = /([a-zA-Z_:][\w:]*)(\{(?:[^}"]|"(?:[^"\\]|\\.)*")*\})?\[\$interval\]/;

/** The moments at which a window is read. Each one's rate is over the interval before it, and these overlap by half. */
export class Timeline {
  readonly intervalSec: number;
  readonly stepSec: number;
  readonly moments: number;

  private constructor(
    private readonly monitoring: Monitoring,
    private readonly signal: AbortSignal,
    private readonly endSec: number,
    /** The window, or as much of it as Prometheus has. */
    readonly lengthSec: number,
    private readonly scrapeSec: number,
  ) {
    const wantedSec = Math.max(lengthSec / INTERVALS, Math.min(SHORTEST_INTERVAL_SEC, lengthSec / 2));
    this.intervalSec = Math.ceil(Math.max(wantedSec, Math.min(lengthSec, SCRAPES_PER_INTERVAL * scrapeSec)));
    this.stepSec = Math.ceil(this.intervalSec / 2);
    this.moments = 1 + Math.max(0, Math.floor((lengthSec - this.intervalSec) / this.stepSec));
  }

  /**
   * Undefined if the query's metric has no sample in the window. A rate over more time than Prometheus has been
   * scraping for would read too low, and one over less than two scrapes has no value, so both are looked up.
   */
  static async of(monitoring: Monitoring, query: string, signal: AbortSignal): Promise<Timeline | undefined> {
    const ask = (expression: string): Promise<Series[]> => monitoring.server.query(expression, undefined, signal);
    const windowSec = Math.ceil(monitoring.windowMs / 1000);
    const [, name, matchers = ""] = RANGE_SELECTOR.exec(withSelector(query, monitoring)) ?? [];
    const metric = `${name}${matchers}`;
    const [fullest] = await ask(name ? `topk(1, count_over_time(${metric}[${windowSec}s]))` : "vector(0)");
    const [nowSec] = fullest?.points[0] ?? [];
    if (!fullest || nowSec === undefined) return undefined;
    if (!name) return new Timeline(monitoring, signal, nowSec, windowSec, 0);

    const own = Object.entries(fullest.labels).filter(([label]) => /^[a-zA-Z]\w*$/.test(label));
    const exactly = own.map(([label, value]) => `${label}=${JSON.stringify(value)}`);
    const [raw] = await ask(`${name}{${exactly.join()}}[${windowSec}s]`);
    const times = raw?.points.map(([atSec]) => atSec) ?? [];
    const gaps = ascending(times.slice(1).map((atSec, at) => atSec - (times[at] ?? 0)));
    const scrapeSec = gaps[gaps.length >> 1];
    if (scrapeSec === undefined) {
      throw new OperatorError({
        code: "METRICS_MISSING",
        message: `Prometheus has only one sample of ${name} in the window, and a rate needs two.`,
        next: "Wait for its next scrape, or lengthen --prometheus-window.",
      });
    }
    const ageSec = Math.ceil(nowSec - (times[0] ?? 0));
    // A pod that is made again begins new series, so older ones may reach further back.
    const isWhole =
      ageSec + 2 * scrapeSec >= windowSec ||
      (
        await ask(
          `count(count_over_time(${metric}[${windowSec - ageSec}s] offset ${Math.ceil(ageSec + 2 * scrapeSec)}s))`,
        )
      ).length > 0;
    return new Timeline(monitoring, signal, nowSec, isWhole ? windowSec : ageSec, scrapeSec);
  }

  get latest(): number {
    return this.moments - 1;
  }

  /** How long before the end of the window a moment is. */
  agoMs(moment: number): number {
    return 1000 * this.stepSec * (this.latest - moment);
  }

  /** Its last few minutes as one moment, if its own last one reaches further back and so would hide a dead exporter. */
  get recent(): Timeline | undefined {
    const { monitoring, signal, endSec, scrapeSec } = this;
    const lengthSec = Math.max(FRESH_SEC, SCRAPES_PER_INTERVAL * scrapeSec);
    return lengthSec < this.intervalSec ? new Timeline(monitoring, signal, endSec, lengthSec, lengthSec) : undefined;
  }

  blank(): Values {
    return new Float64Array(this.moments).fill(Number.NaN);
  }

  async read(query: string): Promise<Line[]> {
    const { endSec, stepSec } = this;
    const startSec = endSec - this.latest * stepSec;
    const expression = withSelector(query, this.monitoring).replaceAll("$interval", `${this.intervalSec}s`);
    const answer = await this.monitoring.server.query(expression, { startSec, endSec, stepSec }, this.signal);
    return answer.map(({ labels, points }) => {
      const values = this.blank();
      for (const [atSec, text] of points) {
        // Rounded up, since a caching front end moves the whole range back to a multiple of the step.
        const [moment, value] = [Math.ceil((atSec - startSec - 0.002) / stepSec), Number(text)];
        if (value >= 0 && value < Infinity) values[Math.abs(moment)] = value;
      }
      return { labels, values };
    });
  }
}

function withSelector(query: string, { selector = "" }: Monitoring): string {
  return query.replaceAll("$selector", () => selector);
}

export function hasValue(values: Values | undefined, moment: number): boolean {
  return (values?.[moment] ?? Number.NaN) >= 0;
}

/** At each moment, of the lines that have a value then. */
export function combined(lines: readonly Values[], combine: (a: number, b: number) => number): Values {
  return lines.reduce((all, values) =>
    all.map((known, moment) => {
      const value = values[moment] ?? Number.NaN;
      return Number.isNaN(known) ? value : Number.isNaN(value) ? known : combine(known, value);
    }),
  );
}

export function total(lines: readonly Values[]): Values {
  return combined(lines, (a, b) => a + b);
}

export function peakOf(values: Iterable<number>): number {
  return Math.max(0, ...[...values].filter((value) => value >= 0));
}
