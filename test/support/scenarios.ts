import { range, seededRandom } from "./random.ts";

const GIB = 1024 ** 3;

interface Shape {
  brokers: number;
  racks: number;
  partitions: number;
  /** How many of the last brokers hold nothing yet. */
  fresh?: number;
  /** The spread of topic sizes, as the sigma of their logarithm. */
  skew?: number;
  /** Placed before the brokers had racks. */
  rackBlind?: boolean;
  leaving?: number[];
  /** So many partitions have 500 GiB, and the others about a megabyte. */
  whales?: number;
  /** Log directories on each broker, with the replicas in them at random. */
  logDirs?: number;
  flags?: string[];
}

const MEDIUM = { brokers: 60, racks: 3, partitions: 20_000, fresh: 6 };

export const SCENARIOS: Record<string, Shape> = {
  "new-rack-mates": { brokers: 12, racks: 3, partitions: 3000, fresh: 3 },
  "one-new-broker": { brokers: 10, racks: 3, partitions: 2000, fresh: 1 },
  "hot-topics": { brokers: 18, racks: 3, partitions: 2500, skew: 2 },
  "racks-added-later": { brokers: 12, racks: 3, partitions: 3000, rackBlind: true },
  "drain-and-level": { brokers: 12, racks: 3, partitions: 3000, leaving: [4] },
  medium: MEDIUM,
  whales: { ...MEDIUM, whales: 20 },
  "band-out-of-reach": { ...MEDIUM, flags: ["--topics", "topic-\\d*0"] },
  fill: { ...MEDIUM, flags: ["--fill", "55,56"] },
  "twelve-log-dirs": { ...MEDIUM, logDirs: 12 },
  large: { brokers: 210, racks: 3, partitions: 200_000, fresh: 21 },
};

/** A snapshot file's content: log-normal topics, laid out round-robin as Kafka lays out a new topic. */
export function makeSnapshotFile(
  { brokers: count, racks, partitions: total, fresh = 0, skew = 1.4, rackBlind, whales, logDirs }: Shape,
  seed = 1,
) {
  const random = seededRandom(seed);
  const bell = () => range(12).reduce((sum) => sum + random.next(), -6);
  const rackOf = (id: number) => `zone-${(id - 1) % racks}`;
  const hosts = range(count - fresh, 1);
  const partitions = [];
  for (let topic = 0; partitions.length < total; topic++) {
    const lanes = rackBlind
      ? random.shuffled(hosts).map((id) => [id])
      : random
          .shuffled(range(racks))
          .map((rack) => random.shuffled(hosts.filter((id) => rackOf(id) === `zone-${rack}`)));
    const turns = lanes.map(() => 0);
    const factor = random.chance(0.15) ? 2 : 3;
    const typicalBytes = random.chance(0.1) ? 0 : Math.min(50, Math.exp(skew * bell())) * GIB;
    const [retentionSeconds, readers] = [random.pick([1, 3, 7]) * 86_400, random.int(0, 3)];
    for (const partition of range(Math.min(random.pick([1, 2, 4, 8, 12, 16, 36]), total - partitions.length))) {
      const isWhale = whales && partitions.length % (total / whales) === 0;
      const size_bytes = isWhale ? 500 * GIB : Math.round((whales ? 1e6 : typicalBytes) * Math.exp(0.4 * bell()));
      const bytes_in_per_sec = Math.round(size_bytes / retentionSeconds);
      const replicas = range(factor, partition).map((step) => {
        const lane = step % lanes.length;
        return lanes[lane][turns[lane]++ % lanes[lane].length];
      });
      partitions.push({
        topic: `topic-${topic}`,
        partition,
        replicas,
        ...(logDirs && { log_dirs: replicas.map(() => `/disk-${random.int(1, logDirs)}`) }),
        size_bytes,
        bytes_in_per_sec,
        bytes_out_per_sec: readers * bytes_in_per_sec,
      });
    }
  }
  const storedBytes = partitions.reduce((sum, { size_bytes, replicas }) => sum + size_bytes * replicas.length, 0);
  const disk_bytes = Math.ceil((2.5 * storedBytes) / hosts.length);
  const dirs = logDirs && { log_dirs: range(logDirs, 1).map((disk) => ({ path: `/disk-${disk}` })) };
  return {
    version: 1,
    brokers: range(count, 1).map((id) => ({ id, rack: rackOf(id), disk_bytes, ...dirs })),
    partitions,
  };
}

/** The same, as the planner's own data. */
export function partitionsOf(file: ReturnType<typeof makeSnapshotFile>) {
  return file.partitions.map(({ size_bytes, bytes_in_per_sec, bytes_out_per_sec, ...rest }) => ({
    ...rest,
    sizeBytes: size_bytes,
    bytesInPerSec: bytes_in_per_sec,
    bytesOutPerSec: bytes_out_per_sec,
  }));
}
