import { OperatorError } from "../errors.ts";
import { brokersPhrase } from "../words.ts";
import type { AddedBrokers } from "./added-brokers.ts";
import { addedBroker, checkAddedBrokers } from "./added-brokers.ts";
import { withDiskSize } from "./log-dirs.ts";
import type { BrokerId } from "./partition.ts";
import type { Broker, Snapshot } from "./snapshot.ts";

/** What the operator knows and the cluster or file does not say: `--racks`, `--disk-size` and `--add-brokers`. */
export interface BrokerFacts {
  readonly racks?: ReadonlyMap<BrokerId, string>;
  readonly diskBytes?: number | ReadonlyMap<BrokerId, number>;
  /** Only in a dry run, and so never on record. */
  readonly added?: AddedBrokers;
}

export function withBrokerFacts(snapshot: Snapshot, facts: BrokerFacts): Snapshot {
  const known = snapshot.brokers.map((broker) => withDisk(withRack(broker, facts), facts));
  const added = [...(facts.added ?? [])].map(([id, rack = facts.racks?.get(id)]) =>
    withDisk(withRack(addedBroker(id, rack, known), facts), facts),
  );
  return { ...snapshot, brokers: [...known, ...added] };
}

/** Refuses ids that are probably typos. */
export function checkBrokerFacts({ racks, diskBytes, added }: BrokerFacts, knownIds: readonly BrokerId[]): void {
  checkAddedBrokers(added, knownIds);
  const named = { "--racks": racks, "--disk-size": typeof diskBytes === "number" ? undefined : diskBytes };
  for (const [flag, values] of Object.entries(named)) {
    const unknown = [...(values?.keys() ?? [])].filter((id) => !knownIds.includes(id) && !added?.has(id));
    if (unknown.length === 0) continue;
    throw new OperatorError({
      code: "UNKNOWN_BROKER",
      message: `${flag} names ${brokersPhrase(unknown)}, which this cluster does not have.`,
      next: `Correct ${flag}. The cluster has ${brokersPhrase(knownIds)}.`,
    });
  }
}

function withRack(broker: Broker, { racks }: BrokerFacts): Broker {
  const rack = racks?.get(broker.id);
  if (rack === undefined) return broker;
  if (broker.rack !== undefined && broker.rack !== rack) {
    throw new OperatorError({
      code: "RACK_CONFLICT",
      message: `--racks puts broker ${broker.id} in rack ${rack}, but it is in rack ${broker.rack}.`,
      next: `Leave broker ${broker.id} out of --racks, which only adds racks that are missing.`,
    });
  }
  return { ...broker, rack };
}

function withDisk(broker: Broker, facts: BrokerFacts): Broker {
  const diskBytes = typeof facts.diskBytes === "number" ? facts.diskBytes : facts.diskBytes?.get(broker.id);
  return diskBytes === undefined ? broker : withDiskSize(broker, diskBytes);
}
