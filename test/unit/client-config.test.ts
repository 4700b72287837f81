import { execFileSync } from "node:child_process";
import { createPrivateKey, X509Certificate } from "node:crypto";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { inspect } from "node:util";
import { stringify } from "dot-properties";
import fc from "fast-check";
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { parseClientProperties, readConnection } from "../../src/formats/client/connection.ts";
import { openKeyStore, StoreProblem } from "../../src/formats/client/key-store.ts";
import { readLogin } from "../../src/formats/client/login.ts";
import { formatAddress } from "../../src/model/cluster/connection.ts";
import { OperatorError } from "../../src/model/errors.ts";
import { fixtureText, samplesOf } from "../support/fixtures.ts";
import { FOREIGN_PASSWORD, KEY_PASSWORD, Pki, STORE_PASSWORD } from "../support/pki.ts";
import { scratchFile } from "../support/scratch.ts";

const dir = mkdtempSync(join(tmpdir(), "ballast-pki-"));
const pki = new Pki(dir);
afterAll(() => rmSync(dir, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

const BROKER = [{ host: "b-1.demo.c2.kafka.eu-west-1.amazonaws.com", port: 9098 }];
const read = (text: string | Buffer) => readConnection(BROKER, scratchFile("client.properties", text));
const readTls = async (text: string) => (await read(`security.protocol=SSL\n${text}`)).tls;
const PLAIN = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n";
const jaas = (options: string) => `${PLAIN}sasl.jaas.config=PlainLoginModule required ${options}`;
const subjects = (pems: string[]) => pems.map((pem) => new X509Certificate(pem).subject.replace("CN=", ""));

/** All that --debug would show of the refusal. */
async function refusalOf(reading: Promise<unknown>, secrets = ["secret-", "PRIVATE KEY"]) {
  const error = await reading.then(() => "accepted").catch((thrown) => thrown);
  expect(error).toBeInstanceOf(OperatorError);
  for (const secret of secrets) expect(inspect(error, { depth: 9 })).not.toContain(secret);
  return `${error.message} ${error.findings[0].next}`;
}

describe("the samples", () => {
  /** Makes the stores that a sample names, with its passwords. */
  function makeStores(folder: string, { truststore, keystore }) {
    const local = (path: string) => join(folder, basename(path));
    const keytool = (path: string, ...args: string[]) =>
      execFileSync("keytool", ["-keystore", local(path), "-storepass", STORE_PASSWORD, ...args], { stdio: "pipe" });
    if (truststore?.path) copyFileSync(pki.path(truststore.password ? "trust.jks" : "ca.crt"), local(truststore.path));
    if (keystore?.type === "JKS") {
      copyFileSync(pki.path("keytool.jks"), local(keystore.path));
      keytool(keystore.path, "-keypasswd", "-alias", "1", "-keypass", KEY_PASSWORD, "-new", keystore.keyPassword);
    } else if (keystore?.path) {
      const locking = { type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: keystore.keyPassword };
      writeFileSync(
        local(keystore.path),
        createPrivateKey(pki.text("admin.key")).export(locking) + pki.text("admin.crt"),
      );
    } else if (keystore) {
      copyFileSync(pki.path("admin.key"), local(keystore.keyPath));
      copyFileSync(pki.path("admin.crt"), local(keystore.certificatePath));
    }
    for (const store of [truststore, keystore])
      if (store?.password) keytool(store.path, "-storepasswd", "-new", store.password);
  }

  const REFUSALS = {
    "confluent-cloud-unfilled.properties":
      "sasl.jaas.config on line 4 still holds the placeholder {{ CLUSTER_API_KEY }}",
    "unescaped-quote-in-password.properties":
      "sasl.jaas.config on line 3 has an unescaped double quote inside password",
    "kerberos-mechanism-omitted.properties": "with no sasl.mechanism that means Kerberos (GSSAPI), which",
  };

  test.each(samplesOf("client-properties"))("%s", async (name, expected) => {
    const path = scratchFile(name);
    writeFileSync(path, fixtureText(`client-properties/${name}`).replaceAll("/etc/kafka/tls", dirname(path)));
    makeStores(dirname(path), expected);
    const reading = readConnection(expected.bootstrap ? undefined : BROKER, path);
    if (expected.reject || expected.mechanism === "GSSAPI")
      return expect(await refusalOf(reading, expected.mustNotPrint)).toContain(REFUSALS[name]);

    const { bootstrap, tls, login } = await reading;
    const { mechanism, username, password, tokenEndpoint, truststore, jaasOptions: options = {} } = expected;
    expect(bootstrap.map(formatAddress)).toEqual(expected.bootstrap ?? BROKER.map(formatAddress));
    expect(tls?.verifyHostName).toBe(expected.protocol.endsWith("SSL") ? (expected.verifyHostname ?? true) : undefined);
    expect(tls?.trusted).toEqual(truststore && [truststore.certificates ?? pki.text("ca.crt")]);
    expect(tls?.identity?.key).toBe(expected.keystore && pki.text("admin.key"));
    const { clientId, clientSecret, scope, extension_logicalCluster: logicalCluster } = options;
    const details = {
      OAUTHBEARER: { tokenEndpoint, clientId, clientSecret, scope, extensions: { logicalCluster } },
      AWS_MSK_IAM: { profile: options.awsProfileName, region: "eu-west-1" },
    };
    if (mechanism) expect(login).toMatchObject({ mechanism, ...(details[mechanism] ?? { username, password }) });
    else expect(login).toBeUndefined();
  });
});

describe("the file", () => {
  test("gives the addresses unless the flag does, and in plaintext its other settings are not looked at", async () => {
    const path = scratchFile("c", `bootstrap.servers=a:1\nclient.id=ops\nssl.keystore.location=\${env:UNSET}`);
    expect(await readConnection(undefined, path)).toEqual({
      bootstrap: [{ host: "a", port: 1 }],
      clientId: "ops",
      requestTimeoutMs: 30_000,
    });
    expect((await readConnection(BROKER, path)).bootstrap).toEqual(BROKER);
  });

  test.each([
    ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
    ["CR", (text) => text.replaceAll("\n", "\r")],
    ["UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
  ])("reads the same saved with %s", async (_, saved) => {
    const text = jaas('\\\n  username="ü" \\\n  password="p";\n');
    expect((await read(saved(text))).login).toEqual({ mechanism: "PLAIN", username: "ü", password: "p" });
  });

  test.each([
    ["username=a-1 password=b_2;", "b_2"],
    ["username = 'a' /* old */ password = 'it\"s;//' ; // note", 'it"s;//'],
    ['username="a"password="x" password="last";', "last"],
    [String.raw`username="a" password="\\t\\101\\401\\q\\'";`, "\tA 1q'"],
    [`username="a" password="\${other:x}{{a}}";`, `\${other:x}{{a}}`],
  ])("reads the password in %s", async (options, password) => {
    expect((await read(jaas(options))).login.password).toBe(password);
  });

  test("takes librdkafka's password as it is written", async () => {
    expect((await read(`${PLAIN}sasl.username=a\nsasl.password=b\\n\\"c`)).login.password).toBe('b\\n\\"c');
  });

  test.each([
    ["security.protocol=SSL ssl.key.password=secret-1", "security.protocol on line 1 is invalid"],
    [jaas('username="a" password="secret-1"'), "on line 3 does not end in a semicolon"],
    [jaas('\\ \n username="a" password="secret-1";'), "with no space after it"],
    [jaas('username="a" password="secret-1;'), "has no closing quote after password"],
    [jaas('username="a" password="x" secret-1";'), "unescaped double quote inside password"],
    [jaas('username="a" password="x";secret-1";'), "unescaped double quote inside password"],
    [jaas("username='a' password='x'secret-1='y';z';"), "unescaped single quote inside"],
    [jaas('username="a" password=x secret-1;'), 'other than name="value" after password'],
    [jaas('username="a" password=“secret-1”;'), "typographic quotes around password"],
    [jaas('username="a" password="secret-1"; Other required;'), "exactly one login module"],
    [jaas('username="a";'), "gives no password"],
    [jaas('username="a" password="secret-1" tokenauth=true;'), "delegation token"],
    [jaas(`username="a" password="\${PASSWORD}";`), `still holds the placeholder \${PASSWORD}`],
    [jaas(`username="a" password="\${env:BALLAST_UNSET}";`), "environment variable BALLAST_UNSET, which is not set"],
    [`config.providers=vault\n${jaas(`password="\${vault:a:b}";`)}`, "config provider vault, which only Java can run"],
    [Buffer.from(jaas('username="a" password="secret-é";'), "latin1"), "not UTF-8"],
    [`${PLAIN}sasl.jaas.config=KafkaClient { M required password="secret-1"; };`, "does not start with a login module"],
    [`${PLAIN}sasl.username=a\nsasl.password=secret-1\\\nclient.id=b`, "ends in a backslash"],
    [`${PLAIN}sasl.mechanism=gssapi`, "Kerberos"],
    [`${PLAIN}sasl.mechanism=SCRAM-SHA-1`, "choose from"],
    [`${PLAIN}sasl.mechanism=OAUTHBEARER`, "gives no token endpoint"],
    [`${jaas('awsRoleArn="a" awsRoleExternalId="secret-1";')}\nsasl.mechanism=AWS_MSK_IAM`, "awsRoleExternalId"],
    ['security.protocol=SSL\nssl.endpoint.identification.algorithm=""', "is in quotes"],
    ["security.protocol=SSL\nssl.endpoint.identification.algorithm=false", "nothing at all"],
    ["security.protocol=SSL\nssl.enabled.protocols=TLSv1.1", "must include TLSv1.2 or TLSv1.3"],
    ["security.protocol=SSL\nssl.truststore.location=no-such.jks", "Cannot read no-such.jks: no such file"],
    ["security.protocol=SSL\nssl.truststore.location=a\\\nssl.truststore.password=secret-1", "location on line 2"],
  ])("refuses %s", async (text, cause) => {
    expect(await refusalOf(read(text))).toContain(cause);
  });

  test("fills placeholders from the environment, a file and a directory, under any declared name", async () => {
    const secrets = scratchFile("secrets.properties", `a:b=unused\nword=$&\${env:NOT_AGAIN}`);
    writeFileSync(join(dirname(secrets), "mounted"), "three\n");
    vi.stubEnv("BALLAST_USER", "one");
    const { login } = await read(`config.providers=dir,vars
      config.providers.dir.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider
      config.providers.vars.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
      ${jaas(`username="\${vars:BALLAST_USER}\${env:BALLAST_USER}" password="\${file:${secrets}:word}\${dir:${dirname(secrets)}:mounted}";`)}`);
    expect(login).toMatchObject({ username: "oneone", password: `$&\${env:NOT_AGAIN}three` });
    expect(await refusalOf(read(jaas(`password="\${file:${secrets}:other}";`)))).toContain("has no such key");
  });

  test.each([
    "sasl.oauthbearer.client.id=id\nsasl.oauthbearer.client.secret=s\nsasl.oauthbearer.scope=k",
    "sasl.oauthbearer.client.credentials.client.id=id\nsasl.oauthbearer.client.credentials.client.secret=s\nsasl.oauthbearer.scope=k",
    'sasl.jaas.config=M required oauth.client.id="id" oauth.client.secret="s" oauth.scope="k";',
  ])("reads OAuth's client from %s", async (client) => {
    const oauth = "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=https://login.example.com/t";
    const { login } = await read(`${PLAIN}${oauth}\nsasl.oauthbearer.extensions=a=1, b=x=y\n${client}`);
    expect(login).toMatchObject({ clientId: "id", clientSecret: "s", scope: "k", extensions: { a: "1", b: "x=y" } });
  });

  const loginOf = async (text: string) => {
    const file = parseClientProperties(text, { flag: "--command-config", path: "c" });
    return readLogin(file, await file.get("security.protocol"), BROKER);
  };

  test("any user name and password read back", async () => {
    const word = fc.string({ unit: fc.constantFrom(..."ab7 \t\n\"'\\;=:#/*é€😀"), minLength: 1 });
    const quoted = (text: string, mark: string) =>
      mark + text.replace(/["'\\]/g, "\\$&").replaceAll("\n", "\\n") + mark;
    await fc.assert(
      fc.asyncProperty(word, word, fc.constantFrom('"', "'"), async (username, password, mark) => {
        const entry = `M required username=${quoted(username, mark)} password=${quoted(password, mark)};`;
        const text = PLAIN + stringify({ "sasl.jaas.config": entry }, { lineWidth: null });
        expect(await loginOf(text)).toEqual({ mechanism: "PLAIN", username, password });
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  test("a damaged login is read or refused, and a refusal shows no part of the password", async () => {
    const entry = 'M required username="admin" password="zqzqzqzqzqzq";';
    const edit = fc.tuple(fc.nat(entry.length), fc.nat(3), fc.string({ unit: fc.constantFrom(..."\"'\\ =;\n/*{}$:") }));
    await fc.assert(
      fc.asyncProperty(fc.array(edit, { minLength: 1, maxLength: 3 }), async (edits) => {
        const text = edits.reduce((all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut), entry);
        await loginOf(`${PLAIN}sasl.jaas.config=${text}`).catch((error) => refusalOf(Promise.reject(error), ["zq"]));
      }),
      { seed: 1, numRuns: 2000 },
    );
  });

  test.each(['"', "\\\\", "/*", `\${a:`, "a "])("a megabyte of %s is refused", async (filler) => {
    await refusalOf(read(jaas(`password="${filler.repeat(1e6 / filler.length)}`)));
  });
});

describe("stores", () => {
  const keyStore = (file: string, more = `ssl.keystore.password=${STORE_PASSWORD}`) =>
    `ssl.keystore.location=${pki.path(file)}\n${more}`;
  const trustStore = (file: string, more = "") => `ssl.truststore.location=${pki.path(file)}\n${more}`;
  const inline = (key: string, more = `ssl.key.password=${KEY_PASSWORD}`) =>
    `ssl.keystore.key=${pki.inline(key)}\nssl.keystore.certificate.chain=${pki.inline("chain.crt", "admin.crt")}\n${more}`;

  test.each([
    ["OpenSSL 3's PKCS12", () => keyStore("openssl.p12")],
    ["OpenSSL 1's PKCS12", () => keyStore("openssl-legacy.p12")],
    ["PKCS12 without a password", () => keyStore("openssl-open.p12", "")],
    ["PKCS12 with accents", () => keyStore("openssl-foreign.p12", `ssl.keystore.password=${FOREIGN_PASSWORD}`)],
    [
      "old PKCS12 with accents",
      () => keyStore("openssl-foreign-legacy.p12", `ssl.keystore.password=${FOREIGN_PASSWORD}`),
    ],
    ["keytool's PKCS12, called JKS", () => `${keyStore("keytool.p12")}\nssl.keystore.type=JKS`],
    ["Java 8's PKCS12", () => keyStore("keytool-legacy.p12")],
    [
      "JKS, called PKCS12",
      () => `${keyStore("keytool.jks")}\nssl.keystore.type=PKCS12\nssl.key.password=${KEY_PASSWORD}`,
    ],
    ["PEM among OpenSSL's bag attributes", () => keyStore("bags.txt", "")],
    ["inline PEM, its chain out of order", () => inline("admin.key", "")],
    ["inline encrypted PKCS8", () => inline("pkcs8.locked")],
    ["inline PKCS8 under 3DES", () => inline("pkcs8-3des.locked")],
    ["inline encrypted PKCS1", () => inline("pkcs1.locked")],
  ])("%s gives the key and its chain", async (_, text) => {
    const { identity } = await readTls(text());
    expect(identity).toEqual({
      key: pki.text("admin.key"),
      chain: ["admin.crt", "intermediate.crt", "ca.crt"].map((file) => pki.text(file)),
    });
  });

  test("a certificate that is signed with RSA-PSS keeps its bytes", async () => {
    const { certificates } = await openKeyStore(readFileSync(pki.path("pss-trust.p12")), { store: STORE_PASSWORD });
    expect(certificates.map(String)).toEqual([pki.text("pss.crt")]);
  });

  test.each(["openssl-ec.p12", "keytool-ec.jks"])("%s gives its EC key", async (file) => {
    const { identity } = await readTls(keyStore(file));
    expect(createPrivateKey(identity.key).equals(createPrivateKey(pki.text("admin-ec.key")))).toBe(true);
    expect(identity.chain).toEqual([pki.text("admin-ec.crt")]);
  });

  test("of several keys, one whose certificate has not expired is used", async () => {
    const both = scratchFile("both.pem", pki.text("expired.pem", "admin-ec.pem"));
    expect(subjects((await readTls(`ssl.keystore.location=${both}`)).identity.chain)).toEqual(["admin", "ca"]);
  });

  test.each([
    ["trust.jks", STORE_PASSWORD, ["ca"]],
    ["trust.jks", "", ["ca"]],
    ["trust.p12", STORE_PASSWORD, ["ca"]],
    ["openssl-trust.p12", STORE_PASSWORD, ["other-ca", "ca"]],
    ["keytool.jks", STORE_PASSWORD, ["admin", "intermediate", "ca"]],
    ["both-cas.crt", "", ["other-ca", "ca"]],
    ["ca.der", "", ["ca"]],
  ])("%s with password '%s' is a trust store", async (file, password, expected) => {
    expect(subjects((await readTls(trustStore(file, `ssl.truststore.password=${password}`))).trusted)).toEqual(
      expected,
    );
  });

  test("librdkafka's directory of authorities, and its word for the public ones", async () => {
    const folder = scratchFile("certs");
    mkdirSync(folder);
    writeFileSync(join(folder, "README"), "notes");
    writeFileSync(join(folder, "ca.pem"), Buffer.from(`\ufeff${pki.text("ca.crt")}`, "utf16le"));
    expect(subjects((await readTls(`ssl.ca.location=${folder}`)).trusted)).toEqual(["ca"]);
    expect((await readTls("ssl.ca.location=probe")).trusted).toBeUndefined();
  });

  const file = (content: string | Buffer) => `ssl.keystore.location=${scratchFile("store", content)}`;
  test.each([
    [
      "JKS store that ssl.truststore.password does not open",
      () => trustStore("trust.jks", "ssl.truststore.password=secret-9"),
    ],
    [
      "PKCS12 store that ssl.keystore.password does not open",
      () => keyStore("keytool.p12", "ssl.keystore.password=secret-é"),
    ],
    ["PKCS12 store that needs a password. Set ssl.truststore.password", () => trustStore("trust.p12")],
    ["key that needs a password of its own", () => keyStore("keytool.jks")],
    ["key that needs a password of its own", () => inline("pkcs8.locked", "")],
    ["key that ssl.key.password does not open", () => `${keyStore("keytool.jks")}\nssl.key.password=secret-9`],
    ["key that ssl.key.password does not open", () => inline("pkcs1.locked", "ssl.key.password=secret-9")],
    ["no certificate for its private key", () => inline("stranger.key")],
    ["no private key", () => keyStore("admin.crt", "")],
    ["no certificate to trust", () => trustStore("admin.key")],
    ["PEM that is cut short", () => `ssl.keystore.key=${pki.text("admin.key")}`],
    ["the file of ssl.key.location on line 2", () => `ssl.key.location=${pki.inline("admin.key")}`],
    ["damaged JKS", () => file(readFileSync(pki.path("keytool.jks")).subarray(0, 1500))],
    ["damaged PKCS12", () => file(readFileSync(pki.path("keytool.p12")).subarray(0, 1500))],
    ["JCEKS", () => file(Buffer.from("cececece00000002", "hex"))],
    ["neither PEM nor", () => file("")],
    ["larger than the limit of 4 MiB", () => file(Buffer.alloc(5e6))],
  ])("refuses with: %s", async (cause, text) => {
    expect(await refusalOf(readTls(text()))).toContain(cause);
  });

  test.each(["keytool-ec.jks", "openssl-open.p12", "admin-ec.pem"])("damage to %s gives our error", async (name) => {
    const whole = readFileSync(pki.path(name));
    const edits = fc.array(fc.tuple(fc.nat(whole.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
    await fc.assert(
      fc.asyncProperty(edits, fc.option(fc.nat(whole.length)), async (changes, cutAt) => {
        const bytes = Buffer.from(whole.subarray(0, cutAt ?? undefined));
        for (const [at, value] of changes) bytes[at] = value;
        await openKeyStore(bytes, { key: name.endsWith("jks") ? STORE_PASSWORD : undefined, storeSetting: "password" })
          .then((store) => store.unlockKeys())
          .catch((error) => expect(error).toBeInstanceOf(StoreProblem));
      }),
      { seed: 1, numRuns: 100 },
    );
  });
});

test("a client.id is never a reason to refuse a file", async () => {
  vi.stubEnv("SET", "ops");
  const idOf = async (id: string) => (await read(Buffer.from(`client.id=${id}`, "latin1"))).clientId;
  for (const id of [`\${HOSTNAME}`, `ops-\${env:UNSET}`, "{{ NAME }}"]) expect(await idOf(id)).toBe(id);
  expect(await idOf("café")).toMatch(/^caf.$/);
  expect(await idOf(`\${env:SET}-1`)).toBe("ops-1");
});
