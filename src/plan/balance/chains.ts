import { NONE, type SearchState } from "./search-state.ts";

/**
 * A count that is 1 outside its band costs more than any chain of moves.
 * Missing another band by an average partition costs more than any one move.
 */
const COUNT_WEIGHT = 1e9;
const EXCESS_WEIGHT = 1000;
/** Makes the shorter of two equal chains the cheaper, which keeps a chain from meeting one partition twice. */
const HOP_COST = 1e-4;
/** The first search looks at only this many of each broker's smallest slots. */
const FIRST_PASS_SLOTS = 60;
/** Searching all of a crowded broker's slots for every move would be quadratic, so an arc keeps its runners-up. */
const [CROWDED_SLOTS, RUNNERS_UP] = [1000, 200];

/**
 * Balances the counts by the cheapest chains of moves, cancelling negative cycles in the graph of brokers. An arc is
 * the cheapest slot that could go from one broker to another. One extra node, the hub, closes each chain into a cycle:
 * its arc to a broker prices losing a slot, and the arc back prices gaining one.
 *
 * With `fewestMoves` an arc costs -1, 0 or 1 copies, so the result is a minimum-cost flow: the exact optimum.
 */
export function balanceCounts(state: SearchState, fewestMoves: boolean): void {
  if (state.loads.countAt < 0) return;
  const isBalanced = (): boolean =>
    Array.from({ length: state.destinations }).every((_, broker) => state.loads.countExcessOf(broker) === 0);
  if (!isBalanced()) new Chains(state, fewestMoves, FIRST_PASS_SLOTS).cancelCycles();
  if (fewestMoves || !isBalanced()) new Chains(state, fewestMoves, Number.POSITIVE_INFINITY).cancelCycles();
}

class Chains {
  private readonly hub: number;
  private readonly nodeCount: number;
  private readonly cost: Float64Array;
  /** Among arcs of one cost, the one with the lower move cost. */
  private readonly tieBreak: Float64Array;
  private readonly slotOf: Int32Array;
  private readonly slotsOn: number[][];
  private readonly runnersUp = new Map<number, number[]>();

  constructor(
    private readonly state: SearchState,
    private readonly fewestMoves: boolean,
    depth: number,
  ) {
    this.hub = state.destinations;
    this.nodeCount = state.destinations + 1;
    this.cost = new Float64Array(this.nodeCount ** 2).fill(Number.POSITIVE_INFINITY);
    this.tieBreak = new Float64Array(this.nodeCount ** 2);
    this.slotOf = new Int32Array(this.nodeCount ** 2).fill(NONE);
    // Slots that have moved already can move on for nothing, whatever their size.
    this.slotsOn = state.slotsByBroker().map((slots, broker) => {
      if (slots.length <= depth) return slots;
      const moved = slots.filter((slot) => !state.isOrigin(slot, broker));
      return [...moved.slice(0, depth), ...slots.filter((slot) => state.isOrigin(slot, broker)).slice(0, depth)];
    });
    for (let broker = 0; broker < this.hub; broker++) {
      this.updateHubArcs(broker);
      for (const slot of this.slotsOn[broker]!) this.updateArcsFor(slot);
    }
  }

  cancelCycles(): void {
    for (let cycle = this.negativeCycle(); cycle; cycle = this.negativeCycle()) {
      const arcs = cycle.filter((arc) => this.slotOf[arc] !== NONE);
      // Arcs are brought up to date only when they are about to be used.
      const stale = arcs.filter((arc) => this.isStale(arc));
      for (const arc of stale) this.rescan(arc);
      // If the chain fails, one arc is disabled so that it is not found again.
      if (stale.length === 0 && !this.apply(arcs)) this.cost[arcs.at(-1)!] = Number.POSITIVE_INFINITY;
    }
  }

  private arcCost(slot: number, to: number): number {
    const { state } = this;
    if (!state.hasRoom(slot, to, NONE)) return Number.POSITIVE_INFINITY;
    const excess = EXCESS_WEIGHT * Math.max(0, state.excessChange(slot, to));
    // The sweeps have already cut the bytes to copy. Looking for savings here too could make the search loop.
    if (!this.fewestMoves) return Math.max(0, state.costChange(slot, to)) + excess + HOP_COST;
    const copies = Number(state.isOrigin(slot, state.at[slot]!)) - Number(state.isOrigin(slot, to));
    const spreadCost = state.spread.isGoal ? Math.max(0, state.costChange(slot, to) - state.moveCostOf(slot)) : 0;
    return copies + excess + spreadCost + HOP_COST;
  }

  private updateArcsFor(slot: number): void {
    const count = this.state.optionsOf(slot, false);
    for (let option = 0; option < count; option++) this.keepIfCheapest(slot, this.state.options[option]!);
  }

  private keepIfCheapest(slot: number, to: number): void {
    const arc = this.state.at[slot]! * this.nodeCount + to;
    const cost = this.arcCost(slot, to);
    if (cost > this.cost[arc]! || cost === Number.POSITIVE_INFINITY) return;
    const tieBreak = this.state.costChange(slot, to);
    if (cost === this.cost[arc] && tieBreak >= this.tieBreak[arc]!) return;
    this.cost[arc] = cost;
    this.tieBreak[arc] = tieBreak;
    this.slotOf[arc] = slot;
  }

  private isStale(arc: number): boolean {
    const [slot, from, to] = [this.slotOf[arc]!, Math.floor(arc / this.nodeCount), arc % this.nodeCount];
    return this.state.at[slot] !== from || !this.state.allows(slot, to) || this.arcCost(slot, to) > this.cost[arc]!;
  }

  private rescan(arc: number): void {
    const { state } = this;
    const [from, to] = [Math.floor(arc / this.nodeCount), arc % this.nodeCount];
    const usable = (slots: readonly number[] = []): number[] =>
      slots.filter((slot) => state.at[slot] === from && state.allows(slot, to));
    // The optimum stays exact only if a runner-up is as cheap as the slot that it follows.
    const goodEnough = this.fewestMoves ? this.cost[arc]! : Number.MAX_VALUE;
    this.cost[arc] = Number.POSITIVE_INFINITY;
    for (const slot of usable(this.runnersUp.get(arc))) this.keepIfCheapest(slot, to);
    if (this.cost[arc]! <= goodEnough) return;

    const slots = usable(this.slotsOn[from]);
    for (const slot of slots) this.keepIfCheapest(slot, to);
    if (slots.length > CROWDED_SLOTS) this.runnersUp.set(arc, this.cheapestFirst(slots, to).slice(0, RUNNERS_UP));
  }

  private cheapestFirst(slots: readonly number[], to: number): number[] {
    return slots
      .map((slot) => ({ slot, cost: this.arcCost(slot, to), tieBreak: this.state.costChange(slot, to) }))
      .sort((a, b) => a.cost - b.cost || a.tieBreak - b.tieBreak)
      .map(({ slot }) => slot);
  }

  /** Two moves of one chain can rule each other out; then all of it is undone. */
  private apply(arcs: readonly number[]): boolean {
    const { state } = this;
    const made: { slot: number; from: number; to: number }[] = [];
    for (const arc of arcs) {
      const [slot, to] = [this.slotOf[arc]!, arc % this.nodeCount];
      if (!state.allows(slot, to) || !state.hasRoom(slot, to, NONE)) break;
      made.push({ slot, from: state.at[slot]!, to });
      state.move(slot, to);
    }
    if (made.length < arcs.length) {
      for (const { slot, from } of made.reverse()) state.move(slot, from);
      return false;
    }
    for (const { slot, from, to } of made) {
      this.slotsOn[to]!.push(slot);
      this.updateHubArcs(from);
      this.updateHubArcs(to);
      for (const sibling of state.movableSiblingsOf(slot)) this.updateArcsFor(sibling);
    }
    return true;
  }

  private updateHubArcs(broker: number): void {
    const { loads } = this.state;
    const now = loads.countExcessOf(broker);
    this.cost[this.hub * this.nodeCount + broker] = COUNT_WEIGHT * (loads.countExcessOf(broker, -1) - now);
    this.cost[broker * this.nodeCount + this.hub] = COUNT_WEIGHT * (loads.countExcessOf(broker, 1) - now);
  }

  /** Bellman-Ford from the hub. Returns the arcs of the cheapest cycle through it, or of one among the brokers. */
  private negativeCycle(): number[] | undefined {
    const { hub, nodeCount, cost } = this;
    const distance = cost.slice(hub * nodeCount, hub * nodeCount + hub);
    const parent = new Int32Array(hub).fill(hub);
    const changed = new Uint8Array(hub).fill(1);
    for (let last = 0; last !== NONE; ) {
      last = NONE;
      for (let from = 0; from < hub; from++) {
        if (!changed[from]) continue;
        changed[from] = 0;
        for (let to = 0, arc = from * nodeCount; to < hub; to++, arc++) {
          if (distance[from]! + cost[arc]! >= distance[to]! - HOP_COST / 4) continue;
          distance[to] = distance[from]! + cost[arc]!;
          parent[to] = from;
          changed[to] = 1;
          last = to;
        }
      }
      const cycle = last === NONE ? undefined : this.traceBack(parent, last);
      if (cycle && cycle.at(-1)! < hub * nodeCount) return cycle;
    }
    let [end, lowest] = [NONE, -HOP_COST];
    for (let broker = 0; broker < hub; broker++) {
      const total = distance[broker]! + cost[broker * nodeCount + hub]!;
      if (total < lowest) [end, lowest] = [broker, total];
    }
    return end === NONE ? undefined : this.traceBack(parent, end);
  }

  /** The arcs that lead to a broker, last first: back to the hub, or else just those of the loop that they run into. */
  private traceBack(parent: Int32Array, end: number): number[] {
    const path: number[] = [];
    let node = end;
    for (; node !== this.hub && !path.includes(node); node = parent[node]!) path.push(node);
    return path.slice(node === this.hub ? 0 : path.indexOf(node)).map((to) => parent[to]! * this.nodeCount + to);
  }
}
