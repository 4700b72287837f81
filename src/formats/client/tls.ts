import type { KeyObject, X509Certificate } from "node:crypto";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import type { TlsSettings } from "../../model/cluster/connection.ts";
import { oneOf, splitList } from "../../model/config/settings.ts";
import { InvalidValue } from "../../model/units.ts";
import { type KeyStore, openKeyStore, type Passwords, parsePem, StoreProblem } from "./key-store.ts";
import type { ClientSettings, Setting } from "./settings.ts";

const VERSIONS = ["TLSv1.2", "TLSv1.3"] as const;
const CERTIFICATE_FILE = /\.(?:pem|crt|\d+)$/;

/** The ssl settings, in Java's spelling or librdkafka's. */
export async function readTls(settings: ClientSettings): Promise<TlsSettings> {
  const hostNameCheck = await settings.find("ssl.endpoint.identification.algorithm");
  const certificateCheck = await settings.get("enable.ssl.certificate.verification");
  const versions = (await settings.get("ssl.enabled.protocols"))?.parsed(parseVersions) ?? VERSIONS;
  return {
    trusted: await readTrusted(settings),
    identity: await readIdentity(settings),
    verifyCertificate: certificateCheck?.parsed((text) => oneOf(text, ["true", "false"])) !== "false",
    verifyHostName: hostNameCheck?.parsed(parseHostNameCheck) ?? true,
    minVersion: versions.includes("TLSv1.2") ? "TLSv1.2" : "TLSv1.3",
    maxVersion: versions.includes("TLSv1.3") ? "TLSv1.3" : "TLSv1.2",
  };
}

function parseHostNameCheck(text: string): boolean {
  if (/^(?:https|none|)$/i.test(text)) return /^https$/i.test(text);
  throw new InvalidValue("write https, or to turn the check off nothing at all");
}

function parseVersions(text: string): readonly string[] {
  const versions = VERSIONS.filter((version) => splitList(text).includes(version));
  if (versions.length === 0) throw new InvalidValue(`it must include ${VERSIONS.join(" or ")}`);
  return versions;
}

async function readTrusted(settings: ClientSettings): Promise<string[] | undefined> {
  const inline = await settings.get("ssl.truststore.certificates", "ssl.ca.pem");
  const location = await settings.get("ssl.truststore.location", "ssl.ca.location");
  const given = inline ?? location;
  // "probe" is librdkafka's word for the public authorities.
  if (!given || given.value === "probe") return undefined;
  const passwords = {
    store: (await settings.get("ssl.truststore.password"))?.value,
    storeSetting: "ssl.truststore.password",
  };
  const certificates: X509Certificate[] = [];
  for (const part of inline ? [inline] : await filesAt(given))
    certificates.push(...(await open(part, passwords, part === inline)).certificates);
  if (certificates.length === 0) throw given.refusal("gives no certificate to trust");
  return certificates.map(String);
}

/** librdkafka also takes a directory of certificates. */
async function filesAt(location: Setting): Promise<Setting[]> {
  const names = await readdir(location.value).catch(() => undefined);
  if (!names) return [location];
  return names.filter((name) => CERTIFICATE_FILE.test(name)).map((name) => location.with(join(location.value, name)));
}

/** Key and certificates may come together or apart, and each inline or from a file. */
async function readIdentity(settings: ClientSettings): Promise<TlsSettings["identity"]> {
  const inline = [
    await settings.get("ssl.keystore.key", "ssl.key.pem"),
    await settings.get("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
  ].filter((setting) => setting !== undefined);
  const files = [
    await settings.get("ssl.keystore.location", "ssl.key.location"),
    await settings.get("ssl.certificate.location"),
  ].filter((setting) => setting !== undefined);
  const [first] = [...inline, ...files];
  if (!first) return undefined;
  const passwords = {
    store: (await settings.get("ssl.keystore.password"))?.value,
    key: (await settings.get("ssl.key.password"))?.value,
    storeSetting: "ssl.keystore.password",
  };
  const [keys, certificates]: [KeyObject[], X509Certificate[]] = [[], []];
  for (const part of [...inline, ...files]) {
    const store = await open(part, passwords, inline.includes(part));
    certificates.push(...store.certificates);
    keys.push(...(await reportedAgainst(part, async () => store.unlockKeys())));
  }
  // A trust store is often given as the key store too, where brokers ask for no certificate.
  if (keys.length === 0 && first === files[0] && files.length === 1 && passwords.store) return undefined;
  if (keys.length === 0) throw first.refusal("comes with no private key", "Give the key of that certificate too.");

  const pairs = certificates.flatMap((own) =>
    keys.filter((key) => own.checkPrivateKey(key)).map((key) => ({ own, key })),
  );
  const pair = pairs.find(({ own }) => Date.parse(own.validTo) > Date.now()) ?? pairs[0];
  if (!pair) throw first.refusal("comes with no certificate for its private key", "Give the certificate of that key.");
  const identity = {
    key: String(pair.key.export({ type: "pkcs8", format: "pem" })),
    chain: chainOf(pair.own, certificates).map(String),
  };
  try {
    createSecureContext({ key: identity.key, cert: identity.chain.join("") });
  } catch (error) {
    throw first.refusal(
      `gives a key that TLS refuses: ${(error as { reason?: string }).reason}`,
      "Have a new one issued.",
    );
  }
  return identity;
}

function chainOf(own: X509Certificate, all: readonly X509Certificate[]): X509Certificate[] {
  const others = all.filter(({ fingerprint256 }) => fingerprint256 !== own.fingerprint256);
  const issuer = others.find((other) => own.checkIssued(other));
  return [own, ...(issuer ? chainOf(issuer, others) : [])];
}

function open(setting: Setting, passwords: Passwords, isInline: boolean): Promise<KeyStore> {
  return reportedAgainst(setting, async () =>
    isInline ? parsePem(setting.value, passwords) : openKeyStore(await setting.file(), passwords),
  );
}

async function reportedAgainst<T>(setting: Setting, read: () => Promise<T>): Promise<T> {
  return read().catch((error: unknown) => {
    throw error instanceof StoreProblem ? setting.refusal(`gives ${error.message}`, error.next) : error;
  });
}
