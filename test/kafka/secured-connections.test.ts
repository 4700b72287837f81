import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { readConnection } from "../../src/formats/client/connection.ts";
import { Channel } from "../../src/kafka/connection/channel.ts";
import { Link } from "../../src/kafka/connection/link.ts";
import { logIn } from "../../src/kafka/login/login.ts";
import { listPartitionReassignments } from "../../src/kafka/protocol/admin-apis.ts";
import { parseAddresses } from "../../src/model/cluster/connection.ts";
import { createTopic, eventually, fill } from "../support/clients.ts";
import { startCommand } from "../support/command.ts";
import { testConfigsUnderAcls } from "../support/configs-path.ts";
import { KEY_PASSWORD, type Pki, STORE_PASSWORD } from "../support/pki.ts";
import { scratchFile } from "../support/scratch.ts";
import {
  BRIEF_SESSION_MS,
  expectNoSecrets,
  PLAIN_PASSWORD,
  pkiOf,
  SCRAM_USER,
  SECURED_CLUSTER,
} from "../support/secured-cluster.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";
import { CLIENT_SECRET, oauthProperties, startTokenEndpoint } from "../support/token-endpoint.ts";

const SCRAM_PASSWORD = 'scram"secret\\6:café#,=;';
const SCRAM_JAAS = `sasl.jaas.config=ScramLoginModule required username="${SCRAM_USER}" password="scram\\\\"secret\\\\\\\\6:caf\\u00e9#,=;";`;
const SASL_PLAINTEXT = "security.protocol=SASL_PLAINTEXT\n";

const byPassword = (mechanism: string, username: string, password: string) =>
  `sasl.mechanisms=${mechanism}\nsasl.username=${username}\nsasl.password=${password}\n`;
const PLAIN = byPassword("PLAIN", "admin", PLAIN_PASSWORD);

describeOnKafka("secured listeners", SECURED_CLUSTER, (lab) => {
  let pki: Pki;
  const store = (kind: "key" | "trust", file: string) =>
    `ssl.${kind}store.location=${pki.path(file)}\nssl.${kind}store.password=${STORE_PASSWORD}\n`;
  const ssl = (more = "") => `security.protocol=SSL\nssl.ca.location=${pki.path("ca.crt")}\n${more}`;
  const saslSsl = (login: string) => `${ssl(login)}\nsecurity.protocol=SASL_SSL\n`;
  const start = (listener: string | undefined, properties: string, args: string, env = {}) => {
    const connection = ["--bootstrap-server", lab.kafka.addressOf(1, listener), "--command-config"];
    const command = startCommand(
      [...connection, scratchFile("client.properties", properties), "--debug", "--format", "json", ...args.split(" ")],
      { name: "kafka-rebalance-cluster", env },
    );
    onTestFinished(() => void command.child.kill("SIGKILL"));
    return command.finished.then(({ code, stdout, stderr }) => {
      expectNoSecrets(stdout + stderr);
      return { code, stderr, json: JSON.parse(stdout) };
    });
  };
  /** It asks every broker for its log directories, which takes an ACL. */
  const survey = (listener: string | undefined, properties: string, env = {}) =>
    start(listener, properties, `--export-snapshot ${scratchFile("cluster.json")}`, env);

  beforeAll(async () => {
    pki = pkiOf(lab.kafka);
  });

  let scramUsers: Promise<unknown> | undefined;
  /** Made by Apache's tool, so that Java decides what the password's bytes are. */
  const withScramUsers = () => {
    const password = SCRAM_PASSWORD.replace("\\", "\\\\").replace("é", "\\u00e9");
    const add = (mechanism: string) => {
      const file = scratchFile("credential", `${mechanism}=password=${password}`);
      return lab.kafka.tool("configs", "--alter", "--user", SCRAM_USER, "--add-config-file", file);
    };
    scramUsers ??= Promise.all([add("SCRAM-SHA-256"), add("SCRAM-SHA-512")]);
    return scramUsers;
  };

  test("every kind of store and login reaches every broker", async () => {
    const issuer = await startTokenEndpoint({ pem: pki.text("broker.pem") });
    await withScramUsers();
    const trustingIssuer = `clientSecret="${CLIENT_SECRET}" scope="kafka" ssl.truststore.location="${pki.path("ca.crt")}"`;
    const ways = {
      JKS: [
        "MUTUAL",
        ssl(`${store("trust", "trust.jks")}${store("key", "keytool.jks")}ssl.key.password=${KEY_PASSWORD}`),
      ],
      PKCS12: ["MUTUAL", ssl(store("trust", "trust.p12") + store("key", "openssl.p12"))],
      "PEM file, TLS 1.2": [
        "MUTUAL",
        ssl(`ssl.keystore.location=${pki.path("admin-ec.pem")}\nssl.enabled.protocols=TLSv1.2`),
      ],
      "PEM inline": [
        "MUTUAL",
        `security.protocol=SSL
         ssl.truststore.certificates=${pki.inline("both-cas.crt")}
         ssl.keystore.certificate.chain=${pki.inline("admin.crt", "intermediate.crt")}
         ssl.keystore.key=${pki.inline("pkcs8.locked")}
         ssl.key.password=${KEY_PASSWORD}`,
      ],
      "only the broker's own certificate trusted": [
        "LOGIN",
        saslSsl(`${PLAIN}ssl.ca.location=${pki.path("broker.crt")}`),
      ],
      "PLAIN from the environment": ["LOGIN", saslSsl(byPassword("PLAIN", "admin", `\${env:KAFKA_PASSWORD}`))],
      "SCRAM-SHA-256": ["LOGIN", saslSsl(`sasl.mechanism=SCRAM-SHA-256\n${SCRAM_JAAS}`)],
      "SCRAM-SHA-512": ["BRIEF", SASL_PLAINTEXT + byPassword("SCRAM-SHA-512", SCRAM_USER, SCRAM_PASSWORD)],
      OAUTHBEARER: ["LOGIN", saslSsl(oauthProperties(issuer.url, "admin", trustingIssuer))],
    };
    for (const [way, [listener, properties]] of Object.entries(ways)) {
      const { code, json, stderr } = await survey(listener, properties, { KAFKA_PASSWORD: PLAIN_PASSWORD });
      expect({ code, brokers: json.brokers }, `${way}: ${stderr}`).toEqual({ code: 0, brokers: 3 });
    }
    expect(issuer.requests).toHaveLength(1);
  });

  test("each failure names its cause, and only an address that is out of reach passes for one", async () => {
    const issuer = await startTokenEndpoint();
    await withScramUsers();
    // As a firewall that drops packets would be.
    const silent = createServer((socket) => socket.on("error", () => {}).resume());
    await once(silent.listen(parseAddresses(lab.kafka.addressOf(2, "UNUSED"))[0]), "listening");
    onTestFinished(() => void silent.close());
    const astray = survey("ASTRAY", "");

    const identity = (name: string) => ssl(`ssl.keystore.location=${pki.path(`${name}.pem`)}`);
    const oauth = (options: string) => saslSsl(oauthProperties(issuer.url, "admin", options));
    const failures = [
      ["MUTUAL", "", "WRONG_PROTOCOL", "expects TLS, but security.protocol is PLAINTEXT"],
      ["LOGIN", SASL_PLAINTEXT + PLAIN, "WRONG_PROTOCOL", "Set security.protocol=SASL_SSL"],
      [
        undefined,
        ssl(),
        "WRONG_PROTOCOL",
        "does not speak TLS, but security.protocol is SSL. Set security.protocol=PLAINTEXT",
      ],
      ["BRIEF", saslSsl(PLAIN), "WRONG_PROTOCOL", "Set security.protocol=SASL_PLAINTEXT"],
      ["BRIEF", "", "WRONG_PROTOCOL", "expects a SASL login"],
      ["LOGIN", ssl(), "WRONG_PROTOCOL", "Set security.protocol=SASL_SSL"],
      [undefined, SASL_PLAINTEXT + PLAIN, "WRONG_PROTOCOL", "takes no SASL login"],
      ["BRIEF", SASL_PLAINTEXT + PLAIN, "LOGIN_FAILED", "does not offer the SASL mechanism PLAIN, only "],
      [
        "LOGIN",
        saslSsl(byPassword("PLAIN", "admin", "wrong-secret")),
        "LOGIN_FAILED",
        "refused the user name or password",
      ],
      [
        "LOGIN",
        saslSsl(byPassword("SCRAM-SHA-512", SCRAM_USER, "wrong-secret")),
        "LOGIN_FAILED",
        "refused the user name or password",
      ],
      [
        "LOGIN",
        oauth('clientSecret="wrong-secret"'),
        "LOGIN_FAILED",
        "refused the client's credentials or scope (invalid_client)",
      ],
      [
        "LOGIN",
        oauth(`clientSecret="${CLIENT_SECRET}"`),
        "LOGIN_FAILED",
        'refused the token ({"status":"insufficient_scope"',
      ],
      ["LOGIN", "security.protocol=SSL", "TLS_FAILED", "is not trusted: no public authority signed it"],
      [
        "LOGIN",
        ssl(`ssl.ca.location=${pki.path("other-ca.crt")}`),
        "TLS_FAILED",
        "is not trusted: nothing in the trust store",
      ],
      ["MISNAMED", ssl(), "TLS_FAILED", "is not for the host name 127.0.0.1, but for DNS:kafka.example.com"],
      ["EXPIRED", ssl("ssl.endpoint.identification.algorithm="), "TLS_FAILED", "has expired"],
      ["MUTUAL", ssl(), "TLS_FAILED", "requires a client certificate"],
      ["MUTUAL", ssl("ssl.enabled.protocols=TLSv1.2"), "TLS_FAILED", "a client certificate, and none is given"],
      ["MUTUAL", identity("stranger"), "TLS_FAILED", "refused the client certificate CN=stranger. Check"],
      ["MUTUAL", identity("expired"), "TLS_FAILED", "refused the client certificate CN=expired, which expired on"],
      // These two get through, since the file turns off the check that they would fail.
      ["MISNAMED", ssl("ssl.endpoint.identification.algorithm="), undefined, undefined],
      ["EXPIRED", "security.protocol=ssl\nenable.ssl.certificate.verification=false", undefined, undefined],
    ];
    for (const [listener, properties, code, cause] of failures) {
      const { json, stderr } = await survey(listener, properties, { NODE_TLS_REJECT_UNAUTHORIZED: "0" });
      const [error] = json.errors ?? [];
      expectNoSecrets(stderr, issuer.tokens);
      expect.soft(error?.code, `${listener} ${properties}: ${stderr}`).toBe(code);
      if (cause) expect.soft(`${error?.message} ${error?.next}`).toContain(cause);
    }
    expect(issuer.requests, "a refused login is not tried again").toHaveLength(2);

    const [{ code, message, next }] = (await astray).json.errors;
    expect(code).toBe("UNREACHABLE");
    expect(message).toContain(`Cannot reach broker 1 at ${lab.kafka.addressOf(1, "UNUSED")}: connection refused`);
    expect(next).toContain("the address that it advertises");
  });

  test("a link outlives its session and its token, where a single login is cut off", async () => {
    const issuer = await startTokenEndpoint({ lifeSeconds: BRIEF_SESSION_MS / 1000 });
    await withScramUsers();
    const [address] = parseAddresses(lab.kafka.addressOf(1, "BRIEF"));
    const ask = (link: Link | Channel) => link.send(listPartitionReassignments, { timeoutMs: 9000, topics: null });
    const outlive = async (login: string) => {
      const settings = await readConnection([address], scratchFile("client.properties", SASL_PLAINTEXT + login));
      const [link, single] = [new Link(address, settings), new Channel(address, settings)];
      onTestFinished(() => link.close());
      await single.open();
      expect(await logIn(single, settings, settings.login)).toBeLessThanOrEqual(BRIEF_SESSION_MS);
      for (let cutOffs = 0; cutOffs < 20; await sleep(100)) {
        expect((await ask(link)).errorCode).toBe(0);
        await ask(single).catch(() => cutOffs++);
      }
    };
    await Promise.all([
      outlive(`sasl.mechanism=SCRAM-SHA-512\n${SCRAM_JAAS}`),
      outlive(oauthProperties(issuer.url, "admin")),
    ]);
    expect(issuer.tokens.length).toBeGreaterThan(1);
  });

  test("a run logs in again as it goes, and ends with the cause once it no longer may", async () => {
    const issuer = await startTokenEndpoint({ lifeSeconds: 3 });
    await createTopic(lab.kafka, "orders", [[1], [1], [1]]);
    await fill(lab.kafka, "orders", 3, 6 * MIB);
    const expectNothingLost = await lab.underTraffic("orders", 3);
    const properties = SASL_PLAINTEXT + oauthProperties(issuer.url, "admin");
    const running = start("BRIEF", properties, "--rebalance --goals replicas --throttle 50kB");
    await lab.untilMoving();
    await eventually(() => issuer.tokens.length >= 3);
    issuer.instead = (response) => response.writeHead(401).end('{"error":"invalid_client"}');

    const { code, json, stderr } = await running;
    expect({ code, errors: json.errors }, stderr).toMatchObject({ code: 1, errors: [{ code: "LOGIN_FAILED" }] });
    expect(stderr).not.toContain("Trying again");
    const { records } = await lab.wire.openLog("_ballast_state").read(0);
    expect(records.length).toBeGreaterThan(3);
    expectNoSecrets(stderr + JSON.stringify(records), issuer.tokens);
    await expectNothingLost();
  });
});

describeOnKafka("kafka-configs under ACLs", SECURED_CLUSTER, testConfigsUnderAcls);
