import { THROTTLE_WINDOW_MS } from "../model/config/keys.ts";

/** Kafka copies in bursts within its own window, so a shorter one would show a rate that jumps. */
const LENGTH_MS = 2 * THROTTLE_WINDOW_MS;

/** How fast an amount has lately been changing. */
export class RateWindow {
  private samples: { readonly atMs: number; readonly amount: number }[] = [];

  constructor(private readonly leastMs = 3000) {}

  /** Takes a reading, and gives the change per second. Undefined until the readings span `leastMs`. */
  add(amount: number, atMs: number): number | undefined {
    this.samples = [...this.samples.filter((sample) => atMs - sample.atMs <= LENGTH_MS), { atMs, amount }];
    const [first = { atMs, amount }] = this.samples;
    return atMs - first.atMs >= this.leastMs ? (1000 * (amount - first.amount)) / (atMs - first.atMs) : undefined;
  }

  clear(): void {
    this.samples = [];
  }
}
