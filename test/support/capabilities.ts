/** What differs between the Kafkas that we support. The simulation takes each by itself. */
export interface Capabilities {
  /** A broker that is down stays registered, and controllers vote. False in ZooKeeper mode. */
  readonly kraft: boolean;
  readonly listsFencedBrokers: boolean;
  readonly cordons: boolean;
  /** A controller asks before it calls an election. */
  readonly preVote: boolean;
  readonly unregistersControllers: boolean;
  /** A move ends only when the replicas that it keeps are in sync too, and not just the new ones. */
  readonly awaitsKeptReplicas: boolean;
  /** The same, for a move that removes more replicas than it adds. */
  readonly awaitsKeptReplicasToShrink: boolean;
  /** A `min.insync.replicas` above the replica count counts as that count. */
  readonly capsMinIsr: boolean;
}

export interface Release {
  readonly version: string;
  readonly zooKeeper?: boolean;
}

export function isAtLeast(version: string, least: string) {
  return version.localeCompare(least, "en", { numeric: true }) >= 0;
}

export function releaseName({ version, zooKeeper }: Release) {
  return zooKeeper ? `${version}-zookeeper` : version;
}

/** The contract suite holds real brokers to these. */
export function capabilitiesOf({ version, zooKeeper = false }: Release): Capabilities {
  const since = (least: string) => isAtLeast(version, least);
  return {
    kraft: !zooKeeper,
    listsFencedBrokers: since("4.0"),
    cordons: since("4.3"),
    preVote: since("4.0"),
    unregistersControllers: since("4.4"),
    awaitsKeptReplicas: zooKeeper || (since("3.8") && !since("4.3")),
    awaitsKeptReplicasToShrink: zooKeeper || since("3.8"),
    capsMinIsr: since("3.7"),
  };
}

/** Those of `npm run test:versions`. `npm test` has 3.9 in KRaft mode, and 4.4. */
export const OTHER_RELEASES: readonly Release[] = [
  { version: "3.3.2", zooKeeper: true },
  { version: "3.9.1", zooKeeper: true },
  { version: "3.3.2" },
  { version: "3.6.2" },
  { version: "4.0.0" },
  { version: "4.2.0" },
];
