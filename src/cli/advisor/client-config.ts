import { closest, distance } from "fastest-levenshtein";
import { ClientFacts, parseVersion } from "../../advise/client/facts.ts";
import { CLIENT_KEYS } from "../../advise/client/keys.ts";
import { applyRules } from "../../advise/rule.ts";
import { RULES } from "../../advise/rules.ts";
import { CLIENT_FILE_ADVICE, readClientFile } from "../../formats/client/audited-file.ts";
import { badFile, nameOf } from "../../formats/text/text-file.ts";
import type { Audit, Gap } from "../../model/advice.ts";
import { listed } from "../../model/words.ts";
import type { Run } from "./run.ts";

/** As Kafka Connect, Kafka Streams, Spring and Flink write a client's settings. */
const PREFIX = /^[\w.-]{0,99}?\b(?:producer|consumer|properties)\.(?:override\.|properties\.)?/;
const LIBRDKAFKA_KEY =
  /^(?:sasl\.(?:mechanisms|username|password)|ssl\.ca\.location|queue\.buffering\.max\.(?:ms|messages|kbytes)|message\.timeout\.ms|enable\.auto\.offset\.store)$/;
const LONGEST_KEY = 150;

export async function auditClient({ flags }: Run): Promise<Audit> {
  const source = { flag: "--client-config", path: flags.clientConfig ?? "" };
  const { properties, isLog, version: logged } = await readClientFile(source);
  const version = flags.clientVersion ?? (logged === undefined ? undefined : parseVersion(logged));
  const keys = [...properties.keys()];
  if (!keys.some((key) => CLIENT_KEYS.has(key)))
    throw badFile(source, "it has no setting of a Kafka producer or consumer", CLIENT_FILE_ADVICE);
  const facts = new ClientFacts(properties, {
    version,
    isLog,
    recordTimeMs: flags.recordTime,
    manualAssign: flags.manualAssign,
    flinkConnectorVersion: flags.flinkConnectorVersion,
  });
  const verdict = applyRules(RULES.client, facts, flags.ignore ?? []);
  const roles = [...(facts.isProducer ? ["a producer"] : []), ...(facts.isConsumer ? ["a consumer"] : [])];
  const client = version ? `Java client ${version.join(".")}` : "the newest Java client";
  return {
    ...verdict,
    title: `Audit of ${nameOf(source)}`,
    summary: [`Read as the settings of ${listed(roles)}, with the defaults of ${client}.`],
    gaps: [...verdict.gaps, ...(isLog ? [] : unreadKeys(keys))],
  };
}

/** Keys that were meant to have an effect, and have none on a Java client. */
function unreadKeys(keys: readonly string[]): Gap[] {
  const known = [...CLIENT_KEYS.keys()];
  const strange = keys.filter((key) => !CLIENT_KEYS.has(key) && key.length < LONGEST_KEY);
  const kinds = {
    "Keys with a prefix": strange.filter((key) => PREFIX.test(key) && CLIENT_KEYS.has(key.replace(PREFIX, ""))),
    "Keys of librdkafka, whose defaults differ from Java's": strange.filter((key) => LIBRDKAFKA_KEY.test(key)),
    "Keys that Kafka ignores, and that look misspelt": strange.flatMap((key) => {
      const dotted = key.toLowerCase().replace(/[_-]/g, ".");
      const meant = closest(dotted, known);
      return distance(dotted, meant) <= 1 ? `${key} (${meant}?)` : [];
    }),
  };
  return Object.entries(kinds).flatMap(([kind, found]) =>
    found.length > 0 ? { ids: [], reason: `${kind}: ${listed(found, 5)}.` } : [],
  );
}
