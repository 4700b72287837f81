import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import type { asn1, pkcs12 } from "node-forge";
import { messageOf } from "../../model/errors.ts";
import { decodeText } from "../text/text-file.ts";

/** What a JKS, PKCS12 or PEM store holds. A trust store's keys stay locked, since nobody gives their password. */
export interface KeyStore {
  readonly certificates: readonly X509Certificate[];
  unlockKeys(): KeyObject[];
}

export interface Passwords {
  readonly store?: string;
  readonly key?: string;
  /** The name of the setting that holds `store`. */
  readonly storeSetting: string;
}

/** Its message names a thing, such as "a damaged JKS store". */
export class StoreProblem extends Error {
  constructor(
    thing: string,
    readonly next = "Get a fresh copy. A transfer as text or a template engine can damage a store.",
  ) {
    super(thing);
  }
}

const JKS_MAGIC = "feedfeed";
const JCEKS_MAGIC = "cececece";
/** A DER or BER sequence with a long length. */
const SEQUENCE = /^308[0-4]/;

/** Goes by the bytes, since a store's declared type is often wrong and Java forgives that. */
export async function openKeyStore(bytes: Buffer, passwords: Passwords): Promise<KeyStore> {
  const start = bytes.toString("hex", 0, 4);
  if (start === JKS_MAGIC) return openJks(bytes, passwords);
  if (start === JCEKS_MAGIC)
    throw new StoreProblem("a JCEKS store", "Convert it with keytool -importkeystore -deststoretype PKCS12.");
  if (!SEQUENCE.test(start)) return parsePem(decodeText(bytes), passwords);
  const certificate = unlessThrown(() => new X509Certificate(bytes));
  return certificate ? { certificates: [certificate], unlockKeys: () => [] } : openPkcs12(bytes, passwords);
}

/** Takes PEM however it is wrapped: a properties file joins it into one line, which OpenSSL refuses. */
export function parsePem(text: string, passwords: Passwords): KeyStore {
  const blocks = text.split("-----BEGIN ").slice(1).map(rewrap);
  if (blocks.length === 0)
    throw new StoreProblem("neither PEM nor a JKS or PKCS12 store", "Check that it is the right one.");
  const passphrase = passwords.key ?? passwords.store;
  const certificateOf = ({ pem }: PemBlock): X509Certificate =>
    unlessThrown(() => new X509Certificate(pem)) ?? raise(new StoreProblem("a damaged PEM certificate"));
  const keyOf = ({ pem }: PemBlock): KeyObject =>
    unlessThrown(() => createPrivateKey({ key: pem, passphrase: passphrase ?? "" })) ??
    raise(pem.includes("ENCRYPTED") ? lockedKey(passwords) : new StoreProblem("a damaged PEM key"));
  return {
    certificates: blocks.filter(({ label }) => label.endsWith("CERTIFICATE")).map(certificateOf),
    unlockKeys: () => blocks.filter(({ label }) => label.endsWith("PRIVATE KEY")).map(keyOf),
  };
}

interface PemBlock {
  readonly label: string;
  readonly pem: string;
}

function rewrap(afterBegin: string): PemBlock {
  const [label = "", body = "", end] = afterBegin.split("-----", 3);
  if (end !== `END ${label}`) {
    throw new StoreProblem(
      "PEM that is cut short",
      "Copy it up to its END line. Inside a properties file, each line but the last must end in a backslash.",
    );
  }
  const unbroken = body.replace(/\s|\\n/g, "");
  // OpenSSL's older way to encrypt a key. AES has a 16-byte IV, and DES one of 8.
  const [header = "", cipher] =
    /^Proc-Type:4,ENCRYPTEDDEK-Info:(AES[\w-]+,\w{32}|DES[\w-]+,\w{16})/.exec(unbroken) ?? [];
  const headerLines = cipher ? `Proc-Type: 4,ENCRYPTED\nDEK-Info: ${cipher}\n\n` : "";
  const lines = unbroken.slice(header.length).replace(/.{1,64}/g, "$&\n");
  return { label, pem: `-----BEGIN ${label}-----\n${headerLines}${lines}-----END ${label}-----\n` };
}

async function openJks(bytes: Buffer, passwords: Passwords): Promise<KeyStore> {
  const { parseJks, decrypt } = (await import("jks-js")).default;
  try {
    // As in Java, without a password the certificates are read and the store's checksum is not checked.
    const entries = parseJks(bytes, passwords.store ?? "");
    const unlock = (key: Buffer): KeyObject => {
      try {
        return createPrivateKey(decrypt(key, passwords.key ?? passwords.store ?? ""));
      } catch (error) {
        if (messageOf(error) === "Cannot recover key") throw lockedKey(passwords);
        throw new StoreProblem("a JKS key that is neither RSA nor EC", "Convert the store to PKCS12 with keytool.");
      }
    };
    return {
      certificates: entries
        .flatMap((entry) => ("chain" in entry ? entry.chain : entry.cert))
        .map(({ value }) => new X509Certificate(value)),
      unlockKeys: () => entries.flatMap((entry) => ("chain" in entry ? unlock(entry.protectedPrivateKey) : [])),
    };
  } catch (error) {
    throw /password/i.test(messageOf(error)) ? lockedStore("JKS", passwords) : new StoreProblem("a damaged JKS store");
  }
}

/** Node itself reads neither a store without a key nor the encryption of Java 8 and OpenSSL 1. */
async function openPkcs12(bytes: Buffer, passwords: Passwords): Promise<KeyStore> {
  const { asn1, pkcs12, pki } = (await import("node-forge")).default;
  const password = passwords.store ?? passwords.key ?? "";
  const bagsOf = (secret: string, { checkMac }: { checkMac: boolean }): pkcs12.Bag[] => {
    const store = asn1.fromDer(bytes.toString("binary"));
    if (!checkMac && Array.isArray(store.value)) store.value.splice(2);
    return pkcs12.pkcs12FromAsn1(store, secret).safeContents.flatMap(({ safeBags }) => safeBags);
  };
  try {
    // node-forge gives AES a password's characters where it needs UTF-8, and the MAC needs the characters.
    const asUtf8 = Buffer.from(password).toString("binary");
    const bags =
      (asUtf8 === password ? undefined : unlessThrown(() => bagsOf(asUtf8, { checkMac: false }))) ??
      bagsOf(password, { checkMac: true });
    // It models RSA only, and leaves the rest as ASN.1.
    const derOf = ({ cert, key, asn1: other }: pkcs12.Bag): Buffer => {
      const rsa = cert
        ? asSigned(pki.certificateToAsn1(cert))
        : key && pki.wrapRsaPrivateKey(pki.privateKeyToAsn1(key));
      return Buffer.from(asn1.toDer(rsa ?? other).getBytes(), "binary");
    };
    const isCertificate = ({ type }: pkcs12.Bag): boolean => type === pki.oids.certBag;
    const keys = bags
      .filter((bag) => !isCertificate(bag))
      .map((bag) => createPrivateKey({ key: derOf(bag), format: "der", type: "pkcs8" }));
    return {
      certificates: bags.filter(isCertificate).map((bag) => new X509Certificate(derOf(bag))),
      unlockKeys: () => keys,
    };
  } catch (error) {
    if (/password|decrypt/i.test(messageOf(error))) throw lockedStore("PKCS12", passwords);
    if (!/unsupported/i.test(messageOf(error))) throw new StoreProblem("a damaged PKCS12 store");
    throw new StoreProblem("a PKCS12 store of a kind that we cannot read", "Convert it to PEM with openssl pkcs12.");
  }
}

/**
 * node-forge keeps the signed part as it was, but writes the algorithm after it anew, and for RSA-PSS with other bytes.
 * The signed part has a copy of the original: its first sequence.
 */
function asSigned(certificate: asn1.Asn1): asn1.Asn1 {
  const parts = certificate.value as asn1.Asn1[];
  const fields = (parts[0]?.value ?? []) as asn1.Asn1[];
  const algorithm = fields.find(({ type }) => type === certificate.type);
  return algorithm ? { ...certificate, value: parts.with(1, algorithm) } : certificate;
}

function lockedStore(type: string, { store, storeSetting }: Passwords): StoreProblem {
  return store === undefined
    ? new StoreProblem(`a ${type} store that needs a password`, `Set ${storeSetting}.`)
    : new StoreProblem(`a ${type} store that ${storeSetting} does not open`, "Check that password.");
}

function lockedKey({ key }: Passwords): StoreProblem {
  return key === undefined
    ? new StoreProblem("a key that needs a password of its own", "Set ssl.key.password.")
    : new StoreProblem("a key that ssl.key.password does not open", "Check that password.");
}

function unlessThrown<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}

function raise(problem: StoreProblem): never {
  throw problem;
}
