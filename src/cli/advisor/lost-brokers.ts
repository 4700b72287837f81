import type { Broker } from "../../model/cluster/snapshot.ts";
import { ascending, unique } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import type { Outage } from "../../model/what-if.ts";
import { brokersPhrase, listed } from "../../model/words.ts";

/** What the items of `--lose` name. Racks can be called 1 and 2, so "rack:" or "broker:" may say which is meant. */
export function lostBrokersOf(
  items: readonly string[],
  brokers: readonly Broker[],
): Pick<Outage, "name" | "lostIds" | "racks"> {
  const allRacks = unique(brokers.flatMap(({ rack }) => rack ?? [])).sort();
  const named = items.map((item) => {
    const [, kind, name = item] = (allRacks.includes(item) ? null : /^(rack|broker):(.+)$/.exec(item)) ?? [];
    const rack = kind !== "broker" && allRacks.includes(name) ? name : undefined;
    const id = kind === "rack" ? undefined : brokers.find((broker) => String(broker.id) === name)?.id;
    if (rack !== undefined && id !== undefined) {
      const message = `--lose ${item} could be a rack or a broker.`;
      throw new OperatorError({ code: "USAGE", message, next: `Write rack:${item} or broker:${item}.` });
    }
    if (rack !== undefined || id !== undefined) return { rack, id };
    const racks =
      allRacks.length > 0 ? `Its racks are ${listed(allRacks, 20)}.` : "Its racks are unknown; give them with --racks.";
    throw new OperatorError({
      code: "UNKNOWN_BROKER",
      message: `--lose names ${item}, and the cluster has no such rack or broker.`,
      next: `It has ${brokersPhrase(brokers.map((broker) => broker.id))}. ${racks}`,
    });
  });
  const racks = unique(named.flatMap(({ rack }) => rack ?? []));
  const inRacks = brokers.filter(({ rack }) => rack !== undefined && racks.includes(rack)).map(({ id }) => id);
  const others = unique(named.flatMap(({ id }) => id ?? [])).filter((id) => !inRacks.includes(id));
  const parts = [
    racks.length > 0 ? `${racks.length > 1 ? "racks" : "rack"} ${listed(racks)}` : [],
    others.length > 0 ? brokersPhrase(others) : [],
  ];
  return { name: parts.flat().join(" and "), racks, lostIds: ascending([...inRacks, ...others]) };
}
