import { ClientFacts } from "../../advise/client-facts.ts";
import { CLIENT_KEYS } from "../../advise/client-keys.ts";
import { applyRules } from "../../advise/rule.ts";
import { RULES } from "../../advise/rules.ts";
import { readClientFile } from "../../formats/client-file.ts";
import { badFile, nameOf } from "../../formats/text-file.ts";
import type { Audit } from "../../model/advice.ts";
import { listed } from "../../model/words.ts";
import type { Run } from "./run.ts";

/** As Kafka Connect, Kafka Streams, Spring and Flink write a client's settings. */
const PREFIX = /^[\w.-]{0,99}?\b(?:producer|consumer|properties)\.(?:override\.|properties\.)?/;

export async function auditClient({ flags }: Run): Promise<Audit> {
  const source = { flag: "--client-config", path: flags.clientConfig ?? "" };
  const properties = await readClientFile(source);
  const keys = [...properties.keys()];
  if (!keys.some((key) => CLIENT_KEYS.has(key))) {
    const next = "Give it lines such as acks=all or group.id=billing, with no prefix and no code around them.";
    throw badFile(source, "it has no setting of a Kafka producer or consumer", next);
  }
  const facts = new ClientFacts(properties, {
    version: flags.clientVersion,
    recordTimeMs: flags.recordTime,
    manualAssign: flags.manualAssign,
    flinkConnectorVersion: flags.flinkConnectorVersion,
  });
  const verdict = applyRules(RULES.client, facts, flags.ignore ?? []);
  const prefixed = keys.filter((key) => PREFIX.test(key) && CLIENT_KEYS.has(key.replace(PREFIX, "")));
  const unread = prefixed.length > 0 ? [{ ids: [], reason: `Keys with a prefix: ${listed(prefixed, 5)}.` }] : [];
  const roles = [...(facts.isProducer ? ["a producer"] : []), ...(facts.isConsumer ? ["a consumer"] : [])];
  const client = flags.clientVersion ? `Java client ${flags.clientVersion.join(".")}` : "the newest Java client";
  return {
    ...verdict,
    title: `Audit of ${nameOf(source)}`,
    summary: [`Read as the settings of ${listed(roles)}, with the defaults of ${client}.`],
    gaps: [...verdict.gaps, ...unread],
  };
}
