/** From this length on, building a set pays. */
const LONG_LIST = 16;

export function sum<T>(items: Iterable<T>, amountOf: (item: T) => number): number {
  let total = 0;
  for (const item of items) total += amountOf(item);
  return total;
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) addTo(groups, keyOf(item), item);
  return groups;
}

export function addTo<K, T>(groups: Map<K, T[]>, key: K, item: T): void {
  const group = groups.get(key);
  if (group) group.push(item);
  else groups.set(key, [item]);
}

export function unique<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

export function firstRepeated<T>(items: Iterable<T>): T | undefined {
  const seen = new Set<T>();
  for (const item of items) {
    if (seen.has(item)) return item;
    seen.add(item);
  }
  return undefined;
}

export function without<T>(items: readonly T[], unwanted: readonly T[]): T[] {
  if (unwanted.length < LONG_LIST) return items.filter((item) => !unwanted.includes(item));
  const lookup = new Set(unwanted);
  return items.filter((item) => !lookup.has(item));
}

export function sameOrder<T>(a: readonly T[], b: readonly T[]): boolean {
  return a.length === b.length && a.every((item, index) => item === b[index]);
}

export function sameMembers<T>(a: readonly T[], b: readonly T[]): boolean {
  if (a.length >= LONG_LIST) return without(a, b).length + without(b, a).length === 0;
  return a.every((item) => b.includes(item)) && b.every((item) => a.includes(item));
}

export function ascending(numbers: Iterable<number>): number[] {
  return [...numbers].sort((a, b) => a - b);
}

export function inBatches<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

/** A number for each key; a key never added to counts as zero. */
export class Tally<K> {
  /** In cells, so that adding takes one look-up and makes no garbage. */
  private readonly cells = new Map<K, { amount: number }>();

  /** The largest amount, or zero. */
  get most(): number {
    let most = 0;
    for (const { amount } of this.cells.values()) most = Math.max(most, amount);
    return most;
  }

  copy(): Tally<K> {
    const copy = new Tally<K>();
    for (const [key, { amount }] of this.cells) copy.add(key, amount);
    return copy;
  }

  of(key: K): number {
    return this.cells.get(key)?.amount ?? 0;
  }

  add(key: K, amount = 1): void {
    const cell = this.cells.get(key);
    if (cell) cell.amount += amount;
    else this.cells.set(key, { amount });
  }
}

/** Runs of items whose sizes add up to `most`, or single items that are larger. */
export function inBatchesOfSize<T>(items: readonly T[], most: number, sizeOf: (item: T) => number): T[][] {
  const batches: T[][] = [];
  let size = Infinity;
  for (const item of items) {
    size += sizeOf(item);
    if (size > most) {
      batches.push([]);
      size = sizeOf(item);
    }
    batches.at(-1)?.push(item);
  }
  return batches;
}

export function repeatedIn<T>(items: readonly T[]): T[] {
  return [...groupBy(items, (item) => item)].filter(([, same]) => same.length > 1).map(([item]) => item);
}
