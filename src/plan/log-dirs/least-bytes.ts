import { sum } from "../../model/collections.ts";
import { costOf, type Item, type Shelf, type Shelves } from "./shelves.ts";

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
