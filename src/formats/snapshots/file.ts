import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { unique } from "../../model/collections.ts";
import type { Finding } from "../../model/errors.ts";
import { brokersThat } from "../../model/words.ts";
import { findJson, onlyJson } from "../text/json-in-text.ts";
import { readPaste } from "../text/terminal-text.ts";
import { badFile, nameOf, type Source } from "../text/text-file.ts";
import { isYamlPath, parseSnapshotYaml } from "../text/yaml.ts";
import { snapshotOfDocument } from "./document.ts";
import { readKcatJson, readKcatText } from "./kcat-list.ts";
import { Listing, snapshotOfListing } from "./listing.ts";
import { readLogDirs, withLogDirs } from "./log-dirs-file.ts";
import { readDescribe } from "./topics-describe.ts";

export interface SnapshotOptions {
  /** The flag that names the file, if it is not `--snapshot`. */
  readonly flag?: string;
  /** The path of saved `kafka-log-dirs` output. */
  readonly logDirs?: string;
  /** A listing cannot show a broker that holds nothing, so these add one. */
  readonly racks?: ReadonlyMap<BrokerId, string>;
  readonly disableRackAware?: boolean;
  /** Brokers that are to get replicas. Where nothing lists the brokers, a new id is an empty one. */
  readonly destinations?: readonly BrokerId[];
}

const OUR_YAML = /^brokers:/m;
const DESCRIBE = /^[ \t]*Topic:|Topic:\s{0,99}[\w.-]{1,249}(?:\s|\\t){1,99}(?:TopicId|Partition(?:Count)?):/m;
const KCAT = /^ *Metadata for |topic "[\w.-]{1,249}" with \d|partition \d{1,10}, leader /m;
const JSON_OBJECT = /\{\s*"/;
const TAKES = "--snapshot takes a snapshot in JSON or YAML, or the output of kafka-topics --describe or kcat -L.";

/** The file of `--snapshot`: our own format, or what `kafka-topics --describe` or `kcat -L` printed. */
export async function readSnapshot(
  path: string,
  options: SnapshotOptions = {},
  warn?: (finding: Finding) => void,
): Promise<Snapshot> {
  const source = { flag: options.flag ?? "--snapshot", path };
  const content = await readContent(source);
  const logDirs = options.logDirs === undefined ? undefined : await readLogDirs(options.logDirs);
  const noted = ({ snapshot, warnings }: { snapshot: Snapshot; warnings: Finding[] }): Snapshot => {
    for (const finding of warnings) warn?.(finding);
    return snapshot;
  };

  const isListing = content instanceof Listing;
  let snapshot = isListing ? noted(snapshotOfListing(content, [...(logDirs?.brokers.keys() ?? [])])) : content;
  if (logDirs) snapshot = noted(withLogDirs(snapshot, logDirs));
  if (isListing) snapshot = noted(withRackedBrokers(source, snapshot, options));
  if (isListing && !content.liveBrokers && !logDirs)
    snapshot = noted(
      withEmptyBrokers(snapshot, options.destinations ?? [], `named to get replicas and not in ${nameOf(source)}`),
    );
  if (snapshot.partial) {
    warn?.({
      code: "PARTIAL_SNAPSHOT",
      message: `${nameOf(source)} ${isListing ? "seems to be a filtered listing" : "leaves partitions out"}. A plan covers only the partitions in it, so it cannot show a broker to be empty or the cluster balanced.`,
      next: `Save the whole output of kafka-topics --describe, with no filter${isListing ? "" : ", or export as a user who may describe every topic"}.`,
    });
  }
  return snapshot;
}

/** By content, since a paste is saved under any name. */
async function readContent(source: Source): Promise<Snapshot | Listing> {
  const text = await readPaste(source);
  const fromYaml = async (): Promise<Snapshot> => snapshotOfDocument(source, await parseSnapshotYaml(source, text));
  if (OUR_YAML.test(text)) return fromYaml();
  const [isDescribe, isKcat] = [text.includes("Topic:") && DESCRIBE.test(text), KCAT.test(text)];
  if (isDescribe && isKcat)
    throw badFile(source, "it holds the output of both kafka-topics and kcat", "Keep only one of the two.");
  if (isDescribe) return readDescribe(source, text);
  if (isKcat) return readKcatText(source, text);
  if (isYamlPath(source.path)) return fromYaml();
  if (JSON_OBJECT.test(text) || /\.json$/i.test(source.path)) return readJson(source, text);
  if (text.trim() === "" || /\b(?:brokers|partitions)["']?:/.test(text)) return fromYaml();
  throw badFile(source, "it lists no partitions in any form that is known here", TAKES);
}

function readJson(source: Source, text: string): Snapshot | Listing {
  const found = findJson(source, text, "broker");
  const has = (value: unknown, key: string): boolean => typeof value === "object" && value !== null && key in value;
  if (found.every(({ value }) => has(value, "brokers") && has(value, "topics") && !has(value, "partitions")))
    return readKcatJson(source, found);
  const { value } = onlyJson(source, found, "the snapshot");
  if (!has(value, "partitions") && text.includes('"logDirs"'))
    throw badFile(
      source,
      "it is the output of kafka-log-dirs, which has no replica lists",
      `Give it to --log-dirs. ${TAKES}`,
    );
  return snapshotOfDocument(source, value);
}

function withRackedBrokers(
  source: Source,
  given: Snapshot,
  { racks, disableRackAware }: SnapshotOptions,
): { snapshot: Snapshot; warnings: Finding[] } {
  const { snapshot, warnings } = withEmptyBrokers(
    given,
    [...(racks?.keys() ?? [])],
    `in --racks and not in ${nameOf(source)}`,
  );
  if (racks === undefined && !disableRackAware) {
    warnings.push({
      code: "RACKS_UNKNOWN",
      message: `${nameOf(source)} does not say which racks the brokers are in, so racks are ignored.`,
      next: "If the cluster has racks, give them with --racks 1=a,2=b. If not, --disable-rack-aware silences this.",
    });
  }
  return { snapshot, warnings };
}

function withEmptyBrokers(
  given: Snapshot,
  ids: readonly BrokerId[],
  where: string,
): { snapshot: Snapshot; warnings: Finding[] } {
  const known = new Set(given.brokers.map(({ id }) => id));
  const added = unique(ids).filter((id) => id >= 0 && !known.has(id));
  const message = `${brokersThat(added, "is", "are")} ${where}, and taken to be up and empty.`;
  return {
    snapshot: { ...given, brokers: [...given.brokers, ...added.map((id) => ({ id, live: true }))] },
    warnings: added.length > 0 ? [{ code: "EMPTY_BROKERS_ADDED", message }] : [],
  };
}
