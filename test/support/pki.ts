import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const STORE_PASSWORD = "store-secret-1";
export const KEY_PASSWORD = "key-secret-2";
export const FOREIGN_PASSWORD = "stóre-sécret-3";

const RSA = "rsa:2048";
const EC = "ec -pkeyopt ec_paramgen_curve:P-256";

/** By name: its signer, its kind of key, its days of validity and its extensions. */
const CERTIFICATES = {
  ca: { key: RSA, extensions: "basicConstraints=CA:TRUE" },
  "other-ca": { extensions: "basicConstraints=CA:TRUE" },
  intermediate: { signer: "ca", extensions: "basicConstraints=CA:TRUE" },
  broker: { signer: "ca", extensions: "subjectAltName=IP:127.0.0.1" },
  "misnamed-broker": { signer: "ca", extensions: "subjectAltName=DNS:kafka.example.com" },
  "expired-broker": { signer: "ca", days: 0, extensions: "subjectAltName=IP:127.0.0.1" },
  admin: { signer: "intermediate", key: RSA },
  "admin-ec": { signer: "ca" },
  expired: { signer: "ca", days: 0 },
  stranger: { signer: "other-ca" },
};

const EXPORT = "openssl pkcs12 -export -in admin.crt -inkey admin.key -certfile chain.crt -out {}";
const CONVERT = `keytool -importkeystore -srcstorepass ${STORE_PASSWORD} -deststorepass ${STORE_PASSWORD} -destkeystore {}`;
const TRUST = `keytool -importcert -file ca.crt -storepass ${STORE_PASSWORD} -keystore {}`;

/** The command that makes each file, as people make them. */
const STORES = {
  "openssl.p12": `${EXPORT} -passout pass:${STORE_PASSWORD}`,
  "openssl-legacy.p12": `${EXPORT} -passout pass:${STORE_PASSWORD} -legacy`,
  "openssl-foreign.p12": `${EXPORT} -passout pass:${FOREIGN_PASSWORD}`,
  "openssl-foreign-legacy.p12": `${EXPORT} -passout pass:${FOREIGN_PASSWORD} -legacy`,
  "openssl-open.p12": `${EXPORT} -passout pass:`,
  "openssl-ec.p12": `openssl pkcs12 -export -in admin-ec.crt -inkey admin-ec.key -out {} -passout pass:${STORE_PASSWORD}`,
  "openssl-trust.p12": `openssl pkcs12 -export -nokeys -in both-cas.crt -out {} -passout pass:${STORE_PASSWORD}`,
  "pss.crt":
    "openssl req -x509 -key ca.key -subj /CN=pss -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:20 -out {}",
  "pss-trust.p12": `openssl pkcs12 -export -nokeys -in pss.crt -out {} -passout pass:${STORE_PASSWORD}`,
  "keytool.p12": `${CONVERT} -srckeystore openssl.p12 -deststoretype PKCS12`,
  "keytool-legacy.p12": `${CONVERT} -srckeystore openssl.p12 -deststoretype PKCS12 -J-Dkeystore.pkcs12.legacy`,
  "keytool.jks": `${CONVERT} -srckeystore openssl.p12 -deststoretype JKS -srcalias 1 -destkeypass ${KEY_PASSWORD}`,
  "keytool-ec.jks": `${CONVERT} -srckeystore openssl-ec.p12 -deststoretype JKS`,
  "trust.jks": `${TRUST} -storetype JKS`,
  "trust.p12": `${TRUST} -storetype PKCS12`,
  "ca.der": "openssl x509 -in ca.crt -outform DER -out {}",
  "pkcs8.locked": `openssl pkcs8 -topk8 -in admin.key -out {} -passout pass:${KEY_PASSWORD}`,
  "pkcs8-3des.locked": `openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES -in admin.key -out {} -passout pass:${KEY_PASSWORD}`,
  "pkcs1.locked": `openssl rsa -traditional -aes256 -in admin.key -out {} -passout pass:${KEY_PASSWORD}`,
  "bags.txt": `openssl pkcs12 -in openssl.p12 -nodes -out {} -passin pass:${STORE_PASSWORD}`,
};
const BUNDLES = { "chain.crt": ["ca.crt", "intermediate.crt"], "both-cas.crt": ["other-ca.crt", "ca.crt"] };

/** Keys, certificates and stores in a folder, each made by openssl or keytool when first asked for. */
export class Pki {
  constructor(private readonly dir: string) {}

  /** NAME.key, NAME.crt, NAME.pem with both and the signer, or one of the stores. */
  path(file: string) {
    const path = join(this.dir, file);
    if (existsSync(path)) return path;
    mkdirSync(this.dir, { recursive: true });
    const [name, extension] = file.split(".");
    if (STORES[file]) this.run(STORES[file].replace("{}", path));
    else if (BUNDLES[file]) writeFileSync(path, this.text(...BUNDLES[file]));
    else if (extension !== "pem") this.issue(name);
    else writeFileSync(path, this.text(`${name}.key`, `${name}.crt`, `${CERTIFICATES[name].signer}.crt`));
    return path;
  }

  text(...files: string[]) {
    return files.map((file) => readFileSync(this.path(file), "utf8")).join("");
  }

  /** As the value of a property. */
  inline(...files: string[]) {
    return this.text(...files)
      .trim()
      .replaceAll("\n", " \\\n  ");
  }

  private issue(name: string) {
    const { signer, key = EC, days = 2, extensions = "basicConstraints=CA:FALSE" } = CERTIFICATES[name];
    const own = join(this.dir, name);
    writeFileSync(`${own}.ext`, extensions);
    const subject = name.replace("-ec", "");
    this.run(`openssl req -new -newkey ${key} -nodes -subj /CN=${subject} -keyout ${own}.key -out ${own}.csr`);
    const signing = signer ? `-CA ${signer}.crt -CAkey ${signer}.key` : `-signkey ${own}.key`;
    this.run(`openssl x509 -req -in ${own}.csr ${signing} -days ${days} -extfile ${own}.ext -out ${own}.crt`);
  }

  /** A bare file name among the words is made first. */
  private run(command: string) {
    const [program, ...words] = command.split(" ");
    const args = words.map((word) => (/^[\w-]+\.(crt|key|p12)$/.test(word) ? this.path(word) : word));
    const quick = program === "keytool" ? ["-noprompt", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"] : [];
    execFileSync(program, [...args, ...quick], { stdio: "pipe", env: { ...process.env, LC_ALL: "C.UTF-8" } });
  }
}
