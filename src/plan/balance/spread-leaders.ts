import { addTo } from "../../model/collections.ts";
import type { SearchState } from "./search-state.ts";

/** How many partitions one search looks at, and all of them together. */
const [WORK_PER_SEARCH, WORK_IN_ALL] = [1500, 4_000_000];
const SLACK = 1e-9;

/** What a chain may use: only leaders that change anyway; any; or any, even at the cost of the other goals. */
type Freedom = "changed" | "any" | "overriding";

/** One change of leader in a chain, with the one before it. */
interface Link {
  readonly slot: number;
  readonly to: number;
  readonly previous: Link | undefined;
}

/**
 * Spreads the leaders of the topics of `slots`, by chains of changes that leave no broker further from a band and no
 * other topic less even. As a goal, spread comes before the brokers' own bands.
 */
export function spreadLeaders(state: SearchState, slots: readonly number[]): void {
  if (slots.length === 0) return;
  const search = new ChainSearch(state);
  const topics = new Set(slots.map((slot) => state.spread.topicOf(slot)));
  // In a large cluster, too few chains consist only of leaders that change anyway to be worth looking for.
  const freedoms: Freedom[] = [
    ...(state.isLarge ? [] : ["changed" as const]),
    "any",
    ...(state.spread.isGoal ? ["overriding" as const] : []),
  ];
  for (const freedom of freedoms) {
    for (let before = -1; before < search.made; ) {
      before = search.made;
      for (const topic of topics) if (!search.spread(topic, freedom)) topics.delete(topic);
    }
  }
}

/** A slot is a partition here. */
class ChainSearch {
  made = 0;
  private work = 0;
  private readonly slotsOn: number[][];
  private readonly slotsOfTopic = new Map<number, number[]>();

  constructor(private readonly state: SearchState) {
    this.slotsOn = state.slotsByBroker();
    for (const slot of state.movable) addTo(this.slotsOfTopic, state.spread.topicOf(slot), slot);
  }

  /** Returns whether the topic is still uneven. */
  spread(topic: number, freedom: Freedom): boolean {
    const { spread, at, destinations } = this.state;
    const slots = this.slotsOfTopic.get(topic) ?? [];
    const [member] = slots;
    if (member === undefined) return false;
    let lacks = false;
    for (let broker = 0; slots.length > 1 && !lacks && spread.hasFloor(member) && broker < destinations; broker++)
      lacks = spread.spare(member, broker) < 0;
    let isUneven = lacks;
    const tried = new Set<number>();
    for (const slot of slots) {
      const from = at[slot]!;
      const isOver = spread.room(member, from) < 0;
      if (tried.has(from) || !(isOver || (lacks && spread.spare(member, from) > 0))) continue;
      isUneven = true;
      if ((this.work < WORK_IN_ALL || spread.isGoal) && this.shed(slots, from, isOver, freedom)) this.made++;
      else tried.add(from);
    }
    return isUneven;
  }

  /** Breadth first: the topic's leaders pass one on from `start`, and other topics' bring the count back. */
  private shed(slots: readonly number[], start: number, isOver: boolean, freedom: Freedom): boolean {
    const { state } = this;
    const { spread, loads } = state;
    const member = slots[0]!;
    const mayLose = loads.countExcessOf(start, -1) <= loads.countExcessOf(start);
    const mayEndOn = (broker: number): boolean =>
      broker === start ||
      freedom === "overriding" ||
      (mayLose && loads.countExcessOf(broker, 1) <= loads.countExcessOf(broker));
    const closes = (link: Link): boolean => mayEndOn(link.to) && this.apply(link, freedom);
    const returns: Link[] = [];
    const passes: (Link | undefined)[] = [undefined];
    const reached = new Set([start]);
    for (const previous of passes) {
      for (const link of this.linksFrom(slots, previous?.to ?? start, previous, freedom)) {
        const helps = isOver ? spread.room(member, link.to) > 0 : spread.spare(member, link.to) < 0;
        if (helps && closes(link)) return true;
        if (reached.has(link.to)) continue;
        reached.add(link.to);
        passes.push(link);
        if (helps) returns.push(link);
      }
    }
    const lastWork = this.work + WORK_PER_SEARCH;
    const expanded = new Set(returns.map(({ to }) => to));
    for (const previous of returns) {
      const from = previous.to;
      for (const slot of this.slotsOn[from]!) {
        if (++this.work > lastWork) return false;
        if (!this.mayChange(slot, from, freedom) || spread.sameTopic(slot, member)) continue;
        for (let option = state.optionsOf(slot, false) - 1; option >= 0; option--) {
          const to = state.options[option]!;
          const isNew = to !== start && !expanded.has(to);
          if (!(isNew || mayEndOn(to)) || spread.spare(slot, from) <= 0 || spread.room(slot, to) <= 0) continue;
          const link = { slot, to, previous };
          if (closes(link)) return true;
          if (isNew) returns.push(link);
          expanded.add(to);
        }
      }
    }
    return false;
  }

  private mayChange(slot: number, from: number, freedom: Freedom): boolean {
    return this.state.at[slot] === from && (freedom !== "changed" || !this.state.isOrigin(slot, from));
  }

  private linksFrom(slots: readonly number[], from: number, previous: Link | undefined, freedom: Freedom): Link[] {
    const { state } = this;
    const links: Link[] = [];
    this.work += slots.length;
    for (const slot of slots) {
      if (!this.mayChange(slot, from, freedom)) continue;
      for (let option = state.optionsOf(slot, false) - 1; option >= 0; option--)
        links.push({ slot, to: state.options[option]!, previous });
    }
    return links;
  }

  /** Makes the changes, unless they would take a load further from its band. */
  private apply(last: Link, freedom: Freedom): boolean {
    const { state } = this;
    const made: { slot: number; from: number; to: number }[] = [];
    let excess = 0;
    for (let link: Link | undefined = last; link; link = link.previous) {
      const { slot, to } = link;
      excess += state.excessChange(slot, to);
      made.push({ slot, from: state.at[slot]!, to });
      state.move(slot, to);
    }
    const isKept = excess <= SLACK || freedom === "overriding";
    for (const { slot, from, to } of made.reverse()) {
      if (isKept) this.slotsOn[to]!.push(slot);
      else state.move(slot, from);
    }
    return isKept;
  }
}
