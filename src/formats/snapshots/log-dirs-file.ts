import * as z from "zod";
import type { LogDir } from "../../model/cluster/cluster.ts";
import { placesOf } from "../../model/cluster/copies.ts";
import { withSizesFilledIn } from "../../model/cluster/log-dirs.ts";
import { type BrokerId, type PartitionRef, partitionName } from "../../model/cluster/partition.ts";
import type { Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import { addTo, unique } from "../../model/collections.ts";
import type { Finding } from "../../model/errors.ts";
import { brokersThat, counted, linesByTopic } from "../../model/words.ts";
import { atLineOf } from "../text/document-lines.ts";
import { amount, checkShape, flag, index, list, mustBe, text } from "../text/documents.ts";
import { findJson } from "../text/json-in-text.ts";
import { readPaste } from "../text/terminal-text.ts";
import { badFile, nameOf, type Source } from "../text/text-file.ts";

/** What `kafka-log-dirs --describe` printed. */
export interface SavedLogDirs {
  readonly source: Source;
  /** Each broker that answered, with its offline directories. */
  readonly brokers: ReadonlyMap<BrokerId, ReadonlySet<string>>;
  /** By partition name. A future replica, on its way to another disk of its broker, is left out. */
  readonly sizes: ReadonlyMap<string, ReadonlyMap<BrokerId, number>>;
  /** By broker, each directory with what is in it, once for every run. */
  readonly listings: ReadonlyMap<BrokerId, readonly LogDir[]>;
}

const replica = z.object(
  {
    partition: z.string("text").regex(/^[\w.-]{1,249}-\d{1,10}$/, mustBe("a topic, a hyphen and a partition number")),
    size: amount,
    isFuture: flag.nullish(),
  },
  "an object",
);
const logDir = z.object({ logDir: text, error: text.nullish(), partitions: list(replica) }, "an object");
const logDirsSchema = z.object({ brokers: list(z.object({ broker: index, logDirs: list(logDir) }, "an object")) });

/** Several runs may be joined, as for a broker or topic each. Logs grow meanwhile, so the last size counts. */
export async function readLogDirs(path: string): Promise<SavedLogDirs> {
  const source = { flag: "--log-dirs", path };
  const saved = await readPaste(source);
  if (saved.trim() !== "" && !saved.includes("{")) {
    const next = "Save the whole output of kafka-log-dirs --describe, and check that it shows no error.";
    throw badFile(source, "it lacks the JSON that kafka-log-dirs prints", next);
  }
  const brokers = new Map<BrokerId, Set<string>>();
  const sizes = new Map<string, Map<BrokerId, number>>();
  const listings = new Map<BrokerId, LogDir[]>();
  const documents = findJson(source, saved, "broker");
  for (const { value } of documents) {
    const file = checkShape(source, logDirsSchema, value, "the output of kafka-log-dirs --describe");
    for (const { broker, logDirs } of file.brokers) {
      const offline = brokers.get(broker) ?? new Set();
      brokers.set(broker, offline);
      for (const { logDir, error, partitions } of logDirs) {
        if (error) offline.add(logDir);
        const replicas = partitions.map(({ partition, size, isFuture }) => ({
          ...splitName(partition),
          sizeBytes: size,
          future: isFuture ?? false,
        }));
        addTo(listings, broker, { path: logDir, offline: Boolean(error), cordoned: false, replicas });
        for (const { partition, size, isFuture } of partitions)
          if (!isFuture) sizes.set(partition, (sizes.get(partition) ?? new Map()).set(broker, size));
      }
    }
  }
  if (brokers.size === 0)
    throw badFile(
      source,
      atLineOf(documents[0]?.value, [], "it lists no broker"),
      "Run kafka-log-dirs again without --broker-list.",
    );
  return { source, brokers, sizes, listings };
}

/** Adds sizes, directories, and the brokers that hold nothing. */
export function withLogDirs(
  given: Snapshot,
  { source, brokers, sizes, listings }: SavedLogDirs,
): { snapshot: Snapshot; warnings: Finding[] } {
  const name = nameOf(source);
  const listed = new Set(given.partitions.map(partitionName));
  const unlisted = [...sizes.keys()].filter((partition) => !listed.has(partition));
  if (unlisted.length > 0 && unlisted.length === sizes.size) {
    const problem = `none of its partitions, such as ${unlisted[0]}, is in the file of --snapshot`;
    throw badFile(source, problem, "Take both files from the same cluster.");
  }
  const known = new Map(given.brokers.map((broker) => [broker.id, broker]));
  const withSeveral = new Map<BrokerId, readonly LogDir[]>();
  for (const [id, offline] of brokers) {
    const [earlier, listing = []] = [known.get(id), listings.get(id)];
    const paths = unique(listing.map(({ path }) => path));
    const logDirs = paths
      .filter((path) => !offline.has(path))
      .map((path) => earlier?.logDirs?.find((dir) => dir.path === path) ?? { path });
    if (paths.length > 1) withSeveral.set(id, listing);
    known.set(
      id,
      withSizesFilledIn({
        id,
        live: true,
        ...earlier,
        offlineLogDirs: [...offline],
        ...(paths.length > 1 && { logDirs }),
      }),
    );
  }
  const places = placesOf(withSeveral);
  const partitions = given.partitions.map((partition) => ({
    ...partition,
    sizeBytes: sizeOf(partition, sizes.get(partitionName(partition))) ?? partition.sizeBytes,
    ...places.get(partitionName(partition)),
  }));

  const warnings: Finding[] = [];
  const failed = [...brokers].filter(([, offline]) => offline.size > 0);
  if (failed.length > 0) {
    warnings.push({
      code: "OFFLINE_LOG_DIRS",
      message: `${brokersThat(
        failed.map(([id]) => id),
        "has",
        "have",
      )} an offline log directory, for which ${name} gives no sizes:`,
      details: failed.flatMap(([id, offline]) => [...offline].map((path) => `broker ${id}: ${path}`)),
    });
  }
  const unsized = partitions.filter(({ sizeBytes }) => sizeBytes === undefined);
  if (unsized.length > 0) {
    warnings.push({
      code: "SIZES_MISSING",
      message: `${name} gives no size for ${counted(unsized.length, "partition")}:`,
      details: linesByTopic(unsized),
      next: "Unless their brokers are down, run kafka-log-dirs again without --topic-list or --broker-list.",
    });
  }
  if (unlisted.length > 0) {
    warnings.push({
      code: "UNLISTED_PARTITIONS",
      message: `${name} has ${counted(unlisted.length, "partition")} that the file of --snapshot lacks:`,
      details: linesByTopic(unlisted.map(splitName)),
      next: "Save both files at the same time, with no filter.",
    });
  }
  const partial = given.partial || unlisted.length > 0 || undefined;
  return { snapshot: { ...given, partial, brokers: [...known.values()], partitions }, warnings };
}

/** The leader's, else the largest. A replica that is still being copied says nothing of the whole. */
function sizeOf({ leader, adding, isr }: Partition, byBroker?: ReadonlyMap<BrokerId, number>): number | undefined {
  let largest: number | undefined;
  for (const [id, size] of byBroker ?? []) {
    if (id === leader) return size;
    if (isr.includes(id) || !adding.includes(id)) largest = Math.max(size, largest ?? 0);
  }
  return largest;
}

function splitName(name: string): PartitionRef {
  const at = name.lastIndexOf("-");
  return { topic: name.slice(0, at), partition: Number(name.slice(at + 1)) };
}
