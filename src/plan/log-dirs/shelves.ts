import { sum } from "../../model/collections.ts";

/** One volume of a broker, as the search sees it. */
export interface Shelf {
  /** What its replicas take up once the plan has run. */
  bytes: number;
  /** What may yet be copied onto it, where room that other moves free must not be counted on. */
  intakeBytes: number;
  readonly largestBytes: number;
  readonly limitBytes: number;
  readonly open: boolean;
  share: number;
  low: number;
  high: number;
}

/** A replica that the search may place. Without a home it is copied anyway, so that any shelf costs the same. */
export interface Item {
  readonly sizeBytes: number;
  readonly home?: Shelf;
  at?: Shelf;
}

export interface Budget {
  bytes: number;
  moves: number;
  /** Set once it has stood in the way of a useful move. */
  ranOut?: boolean;
}

/** A band that no move enters is approached only while a byte of gain costs under ten of copying, as between brokers. */
const LEAST_GAIN_PER_BYTE = 0.1;
/** A byte past `disk.max.load` is worth any copying. */
const PAST_LIMIT_WEIGHT = 1e6;
/** Trying every pair is quadratic, and among more replicas than this there are small ones that do as well. */
const MOST_ITEMS_TO_SWAP = 150;
const SLACK_BYTES = 0.5;

/** How far a shelf with so many bytes is from where it should be. */
function strainOf({ low, high, limitBytes }: Shelf, bytes: number): number {
  return Math.max(0, bytes - high, low - bytes) + PAST_LIMIT_WEIGHT * Math.max(0, bytes - limitBytes);
}

function costOf({ home, sizeBytes }: Item, at: Shelf | undefined): number {
  return home && at !== home ? sizeBytes : 0;
}

/** Levels one broker's volumes. It stops where no move or swap is worth its bytes, so a second run moves nothing. */
export class Shelves {
  constructor(
    readonly shelves: readonly Shelf[],
    /** Largest first. */
    readonly items: readonly Item[],
    readonly budget: Budget,
  ) {}

  get strain(): number {
    return sum(this.shelves, (shelf) => strainOf(shelf, shelf.bytes));
  }

  get isLevel(): boolean {
    return this.strain < SLACK_BYTES;
  }

  /** Puts each item that is nowhere yet where most of a share is missing. Returns those that fit nowhere. */
  placeHomeless(): Item[] {
    return this.items.filter((item) => {
      if (item.at) return false;
      const fitting = this.shelves.filter((shelf) => this.fits(item, shelf));
      const [emptiest] = fitting.sort((a, b) => a.bytes - a.share - (b.bytes - b.share));
      if (emptiest) this.move(item, emptiest);
      return !emptiest;
    });
  }

  level(): void {
    // Bytes that leave a shelf above its band for one below count twice, so they go first.
    this.pour((from, to) => Math.min(from.bytes - from.high, to.low - to.bytes));
    this.pour((from, to) =>
      Math.min(Math.max(from.bytes - from.high, to.low - to.bytes), from.bytes - from.low, to.high - to.bytes),
    );
    while (!this.isLevel && (this.makeBestMove() || this.makeBestSwap()));
    if (this.isLevel) this.takeBackNeedless();
  }

  move(item: Item, to: Shelf | undefined): void {
    for (const [shelf, sign] of [[item.at, -1] as const, [to, 1] as const]) {
      if (!shelf) continue;
      shelf.bytes += sign * item.sizeBytes;
      if (shelf === item.home) continue;
      shelf.intakeBytes -= sign * item.sizeBytes;
      if (!item.home) continue;
      this.budget.bytes -= sign * item.sizeBytes;
      this.budget.moves -= sign;
    }
    item.at = to;
  }

  /** `leaving` is an item that goes the other way. */
  fits({ home, sizeBytes }: Item, to: Shelf, leaving?: Item): boolean {
    if (sizeBytes === 0) return to.open;
    if (to.bytes + sizeBytes - (leaving?.sizeBytes ?? 0) > to.limitBytes) return false;
    const freedBytes = leaving && leaving.home !== to ? leaving.sizeBytes : 0;
    return to === home || (to.open && sizeBytes <= Math.min(to.largestBytes, to.intakeBytes + freedBytes));
  }

  private affords(...items: Item[]): boolean {
    const paying = items.filter(({ home, at }) => at === home);
    const affords =
      sum(paying, ({ sizeBytes }) => sizeBytes) <= this.budget.bytes && paying.length <= this.budget.moves;
    this.budget.ranOut ||= !affords;
    return affords;
  }

  /** Moves whole items of which every byte helps: first those that are copied anyway, then the largest. */
  private pour(wantedBytes: (from: Shelf, to: Shelf) => number): void {
    for (const item of [...this.items.filter(({ home }) => !home), ...this.items.filter(({ home }) => home)]) {
      const { at, sizeBytes } = item;
      if (!at || sizeBytes === 0) continue;
      const to = this.shelves.find((to) => to !== at && sizeBytes <= wantedBytes(at, to) && this.fits(item, to));
      if (to && this.affords(item)) this.move(item, to);
    }
  }

  private makeBestMove(): boolean {
    let best: { item: Item; to: Shelf; worth: number } | undefined;
    for (const item of this.items) {
      for (const to of this.shelves) {
        if (!item.at || to === item.at) continue;
        const worth = worthOf(item.at, to, item.sizeBytes, costOf(item, to) - costOf(item, item.at));
        if (worth > (best?.worth ?? 0) && this.fits(item, to) && this.affords(item)) best = { item, to, worth };
      }
    }
    if (best) this.move(best.item, best.to);
    return best !== undefined;
  }

  private makeBestSwap(): boolean {
    if (this.items.length > MOST_ITEMS_TO_SWAP) return false;
    let best: { large: Item; small: Item; worth: number } | undefined;
    for (const [index, large] of this.items.entries()) {
      for (const small of this.items.slice(index + 1)) {
        const [from, to] = [large.at, small.at];
        if (!from || !to || from === to) continue;
        const cost = costOf(large, to) - costOf(large, from) + costOf(small, from) - costOf(small, to);
        const worth = worthOf(from, to, large.sizeBytes - small.sizeBytes, cost);
        if (worth <= (best?.worth ?? 0) || !this.fits(large, to, small) || !this.fits(small, from, large)) continue;
        if (this.affords(large, small)) best = { large, small, worth };
      }
    }
    if (!best) return false;
    const from = best.large.at;
    this.move(best.large, best.small.at);
    this.move(best.small, from);
    return true;
  }

  private takeBackNeedless(): void {
    for (const item of this.items) {
      const { home, at, sizeBytes } = item;
      if (home && at && at !== home && at.bytes - sizeBytes >= at.low && home.bytes + sizeBytes <= home.high)
        this.move(item, home);
    }
  }
}

/** The gain of shifting so many bytes for each byte copied, or 0 if that is too little and enters no band. */
function worthOf(from: Shelf, to: Shelf, bytes: number, costBytes: number): number {
  const [fromAfter, toAfter] = [strainOf(from, from.bytes - bytes), strainOf(to, to.bytes + bytes)];
  const [fromGain, toGain] = [strainOf(from, from.bytes) - fromAfter, strainOf(to, to.bytes) - toAfter];
  const entersBand = (fromGain > 0 && fromAfter === 0 && toGain >= 0) || (toGain > 0 && toAfter === 0 && fromGain >= 0);
  const leastGain = Math.max(SLACK_BYTES, entersBand ? 0 : LEAST_GAIN_PER_BYTE * costBytes);
  return fromGain + toGain >= leastGain ? (fromGain + toGain) / Math.max(1, costBytes) : 0;
}

const MOST_ITEMS = 20;
const MOST_MOVED_ITEMS = 8;
const MOST_STEPS = 20_000;

/**
 * Looks for a cheaper way to level the shelves, by branch and bound over a few of their items. Returns a lower bound on
 * the bytes: where the search has covered everything, their very number.
 */
export function trimToLeast(board: Shelves): number {
  const spentBytes = (items: readonly Item[]): number => sum(items, (item) => costOf(item, item.at));
  const sized = board.items.filter(({ sizeBytes }) => sizeBytes > 0);
  if (board.isLevel && spentBytes(sized) === 0) return 0;
  // A way into the bands that one search misses, the next plan's might find. So that is sought only where all are tried.
  const isExhaustive = 2 * board.shelves.length ** sized.length <= MOST_STEPS && sized.length <= MOST_ITEMS;
  if ((!board.isLevel && !isExhaustive) || Number.isFinite(board.budget.moves)) return boundOf(board);

  const spareBytes = board.isLevel ? 0 : board.budget.bytes;
  const chosen = sized.length <= MOST_ITEMS ? sized : sampleOf(sized);
  const items = [...chosen.filter(({ home }) => !home), ...chosen.filter(({ home }) => home)];
  let best = { bytes: spentBytes(items) + spareBytes, places: items.map(({ at }) => at) };
  let steps = 0;
  for (const item of items) board.move(item, item.home);

  const search = (depth: number, bytes: number, restBytes: number, homelessBytes: number): void => {
    const needBytes = Math.max(aboveBands(board.shelves), belowBands(board.shelves) - homelessBytes);
    if (steps++ > MOST_STEPS || bytes + needBytes >= best.bytes || needBytes > restBytes) return;
    const item = items[depth];
    if (homelessBytes === 0 && board.isLevel) best = { bytes, places: items.map(({ at }) => at) };
    else if (item) {
      const { home, sizeBytes } = item;
      const next = (at: Shelf): void =>
        search(depth + 1, bytes + costOf(item, at), restBytes - sizeBytes, homelessBytes - (home ? 0 : sizeBytes));
      if (home) next(home);
      for (const to of board.shelves) {
        if (to === home || !to.open || sizeBytes > Math.min(to.intakeBytes, to.largestBytes)) continue;
        board.move(item, to);
        next(to);
        board.move(item, home);
      }
    }
  };
  const bytesOf = (some: readonly Item[]): number => sum(some, ({ sizeBytes }) => sizeBytes);
  search(0, 0, bytesOf(items), bytesOf(items.filter(({ home }) => !home)));
  for (const [index, item] of items.entries()) board.move(item, best.places[index]);
  return chosen === sized && steps <= MOST_STEPS && board.isLevel ? best.bytes : boundOf(board);
}

/** The smallest that are moved, and for their stand-ins an even sample of what stays on their shelves. */
function sampleOf(items: readonly Item[]): Item[] {
  const moved = items.filter((item) => costOf(item, item.at) > 0).slice(-MOST_MOVED_ITEMS);
  const movedBytes = sum(moved, ({ sizeBytes }) => sizeBytes);
  const staying = items.filter(
    ({ home, at, sizeBytes }) => at === home && sizeBytes < movedBytes && moved.some((item) => item.home === home),
  );
  const stride = Math.ceil(staying.length / (MOST_ITEMS - moved.length));
  return [...moved, ...staying.filter((_, index) => index % stride === 0)].sort((a, b) => b.sizeBytes - a.sizeBytes);
}

/** What must leave the shelves that were too full, or reach those that were too empty, to come as near as this. */
function boundOf({ shelves, items }: Shelves): number {
  const asFound = shelves.map((shelf) => ({
    low: Math.min(shelf.low, shelf.bytes),
    high: Math.max(shelf.high, shelf.bytes),
    bytes:
      shelf.bytes +
      sum(items, ({ home, at, sizeBytes }) => (home ? sizeBytes * (Number(home === shelf) - Number(at === shelf)) : 0)),
  }));
  return Math.floor(Math.max(aboveBands(asFound), belowBands(asFound)));
}

function aboveBands(shelves: readonly Pick<Shelf, "bytes" | "high">[]): number {
  return sum(shelves, ({ bytes, high }) => Math.max(0, bytes - high));
}

function belowBands(shelves: readonly Pick<Shelf, "bytes" | "low">[]): number {
  return sum(shelves, ({ bytes, low }) => Math.max(0, low - bytes));
}
