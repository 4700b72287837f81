import { firstRepeated, without } from "../collections.ts";
import type { BrokerId, Replacements } from "./partition.ts";

export const DEFAULT_POOL = "default";

export interface TopicRule {
  /** A name or an anchored regular expression. */
  readonly match: string;
  readonly pool?: string;
  /** The first that has a replica in sync leads. */
  readonly leaderRacks?: readonly string[];
}

/** Which brokers hold which topics, and which racks lead them. Plain data. */
export interface PlacementPolicy {
  /** Brokers in no pool form the pool "default". */
  readonly pools: Readonly<Record<string, readonly BrokerId[]>>;
  /** The first match wins. */
  readonly topics: readonly TopicRule[];
}

export function patternOf({ match }: TopicRule): RegExp {
  return new RegExp(`^(?:${match})$`);
}

export function isEmptyPolicy({ pools, topics }: PlacementPolicy): boolean {
  return Object.keys(pools).length + topics.length === 0;
}

/** Each replacement joins the pool of the broker that it replaces. That one stays, so a rollback keeps the policy. */
export function withReplacements(policy: PlacementPolicy, replacements: Replacements): PlacementPolicy {
  const pairs = Object.entries(replacements);
  const pools = Object.entries(policy.pools).map(([name, ids]) => {
    const joining = pairs.filter(([old]) => ids.includes(Number(old))).map(([, id]) => id);
    return [name, [...without(ids, Object.values(replacements)), ...joining]];
  });
  return { ...policy, pools: Object.fromEntries(pools) };
}

/** What is wrong with a policy on any cluster, and where. */
export function policyFault({ pools, topics }: PlacementPolicy): { path: PropertyKey[]; problem: string } | undefined {
  const seen: BrokerId[] = [];
  for (const [name, ids] of Object.entries(pools)) {
    const path = ["pools", name];
    if (name === DEFAULT_POOL)
      return { path, problem: "leave out the pool default: it is made of the brokers that no other pool lists" };
    if (!/^[a-z\d][\w.-]{0,63}$/i.test(name))
      return { path, problem: "a pool's name is up to 64 letters, digits, dots, underscores and hyphens" };
    seen.push(...ids);
    const twice = firstRepeated(seen);
    if (twice !== undefined) return { path, problem: `broker ${twice} is listed twice, and can be in one pool only` };
  }
  const names = [...Object.keys(pools), DEFAULT_POOL];
  for (const [at, rule] of topics.entries()) {
    const { match, pool, leaderRacks = [] } = rule;
    const path = ["topics", at];
    if (!isPattern(match))
      return { path, problem: `${match} is neither a topic name nor a regular expression; the wildcard is .*` };
    if (topics.findIndex((other) => other.match === match) < at)
      return { path, problem: `${match} has two rules, and only the first would apply` };
    if (pool === undefined && leaderRacks.length === 0)
      return { path, problem: `the rule for ${match} names neither a pool nor leader racks` };
    if (pool !== undefined && !names.includes(pool))
      return { path, problem: `the rule for ${match} names the pool ${pool}, and the pools are ${names.join(", ")}` };
  }
  return undefined;
}

function isPattern(match: string): boolean {
  try {
    // By itself, so that it cannot close the group that anchors it.
    new RegExp(match);
    return match.trim() !== "";
  } catch {
    return false;
  }
}

export function isSamePolicy(a: PlacementPolicy | undefined, b: PlacementPolicy | undefined): boolean {
  return JSON.stringify(a && policyDocument(a)) === JSON.stringify(b && policyDocument(b));
}

/** The policy as its file has it. */
export function policyDocument({ pools, topics }: PlacementPolicy): {
  version: 1;
  pools: PlacementPolicy["pools"];
  topics: { match: string; pool?: string; leader_racks?: readonly string[] }[];
} {
  const rules = topics.map(({ match, pool, leaderRacks }) => ({ match, pool, leader_racks: leaderRacks }));
  return { version: 1, pools, topics: rules };
}
