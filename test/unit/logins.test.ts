import { spawn } from "node:child_process";
import { createHash, createHmac } from "node:crypto";
import { cpSync } from "node:fs";
import { dirname, join } from "node:path";
import { inspect } from "node:util";
import { afterEach, describe, expect, test, vi } from "vitest";
import { readConnection } from "../../src/formats/client/connection.ts";
import { Link } from "../../src/kafka/connection/link.ts";
import { Router } from "../../src/kafka/connection/router.ts";
import { tokenFor } from "../../src/kafka/login/tokens.ts";
import { formatAddress } from "../../src/model/cluster/connection.ts";
import { binPath, outcomeOf } from "../support/command.ts";
import { listen, listenForLogins } from "../support/mock-broker.ts";
import { Pki } from "../support/pki.ts";
import { scratchFile } from "../support/scratch.ts";
import { CLIENT_SECRET, oauthProperties, startTokenEndpoint } from "../support/token-endpoint.ts";

const SASL = "security.protocol=SASL_PLAINTEXT\n";
const settingsOf = (bootstrap, text: string) => readConnection(bootstrap, scratchFile("c", SASL + text));

async function logIn(address, text: string) {
  const link = new Link(address, await settingsOf([address], text));
  await link.ready.finally(() => link.close());
}

afterEach(() => vi.useRealTimers());

describe("a password login", () => {
  const SCRAM = "sasl.mechanism=SCRAM-SHA-256\nsasl.username=a\nsasl.password=b";

  test("that is cut off passes for a broker going down, and not for a wrong password", async () => {
    const address = await listenForLogins("SCRAM-SHA-256", (_, socket) => void socket.destroy());
    await expect(logIn(address, SCRAM)).rejects.toMatchObject({ code: "UNREACHABLE", retriable: true });
  });

  test("fails where the server lets anyone in without knowing the password", async () => {
    const address = await listenForLogins("SCRAM-SHA-256", () => undefined);
    await expect(logIn(address, SCRAM)).rejects.toThrow("could not prove that it knows this user");
  });

  test("that is refused is tried once, and is what is reported although another address is down", async () => {
    const heard = [];
    const refusing = await listenForLogins("PLAIN", (message) => `refused ${heard.push(message) && message}`);
    const down = await listen((socket) => socket.destroy());
    const router = new Router(
      await settingsOf([down, refusing], "sasl.mechanism=PLAIN\nsasl.username=é\nsasl.password=secret-1"),
    );
    const error = await router.metadata([]).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "LOGIN_FAILED", retriable: false });
    expect(inspect(error)).not.toContain("secret-1");
    expect(heard).toEqual(["\0é\0secret-1"]);
  });
});

describe("OAuth", () => {
  const loginAt = async (url: string, options?: string, more = "") =>
    (await settingsOf([], oauthProperties(url, "ops", options) + more)).login;

  test("passes on Strimzi's audience", async () => {
    const issuer = await startTokenEndpoint();
    await tokenFor(await loginAt(issuer.url, `clientSecret="${CLIENT_SECRET}" oauth.audience="kafka"`));
    expect(issuer.requests[0].form).toBe("grant_type=client_credentials&audience=kafka");
  });

  test.each([
    [1, "logged in"],
    [Infinity, "TOO_MANY_CONNECTS, retriable: true"],
  ])("waits and tries again where %d logins meet MSK's limit on their rate", async (refusals, outcome) => {
    const issuer = await startTokenEndpoint();
    let tries = 0;
    const address = await listenForLogins("OAUTHBEARER", () =>
      tries++ < refusals ? "[id]: Too many connects" : undefined,
    );
    const result = await logIn(address, oauthProperties(issuer.url, "ops")).then(
      () => "logged in",
      ({ code, retriable }) => `${code}, retriable: ${retriable}`,
    );
    expect([result, tries, issuer.requests.length]).toEqual([outcome, Math.min(refusals + 1, 4), 1]);
  });

  test("sends the grant and the token in their standard forms, and never repeats the token", async () => {
    const issuer = await startTokenEndpoint();
    const heard = [];
    const address = await listenForLogins("OAUTHBEARER", (message) => heard.push(message) && `no: ${message}`);
    const options = `clientSecret="${CLIENT_SECRET}" scope="a b" extension_pool="p-1"`;
    const error = await logIn(address, oauthProperties(issuer.url, "ops", options)).catch((thrown) => thrown);
    expect(issuer.requests).toEqual([
      { credentials: `ops:${CLIENT_SECRET}`, form: "grant_type=client_credentials&scope=a+b" },
    ]);
    expect(heard).toEqual([`n,,\x01auth=Bearer ${issuer.tokens[0]}\x01pool=p-1\x01\x01`]);
    expect(error.message).toContain("refused the token");
    expect(inspect(error)).not.toContain(issuer.tokens[0]);
  });

  test("encodes the credentials only on request", async () => {
    const issuer = await startTokenEndpoint();
    for (const more of ["", "sasl.oauthbearer.header.urlencode=true"])
      await tokenFor(await loginAt(issuer.url, 'clientSecret="a+b c"', more)).catch(() => {});
    expect(issuer.requests.map(({ credentials }) => credentials)).toEqual(["ops:a+b c", "ops:a%2Bb+c"]);
  });

  test("shares a token, renews it early, and rides out an issuer that is down while the old one lasts", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    const issuer = await startTokenEndpoint({ lifeSeconds: 100 });
    const login = await loginAt(issuer.url);
    const after = (seconds: number) => vi.setSystemTime(Date.now() + 1000 * seconds) && tokenFor(login);
    expect(await Promise.all([after(0), after(0)])).toEqual([issuer.tokens[0], issuer.tokens[0]]);
    expect(await after(70)).toBe(issuer.tokens[0]);
    expect(await after(10)).toBe(issuer.tokens[1]);
    issuer.instead = (response) => response.writeHead(503).end();
    expect(await after(90)).toBe(issuer.tokens[1]);
    await expect(after(11)).rejects.toMatchObject({ code: "NO_TOKEN", retriable: true });
    expect(issuer.requests).toHaveLength(4);
  });

  test.each([
    ["HTTP 200 with no access token", false, (response) => response.end("<html>Sign in</html>")],
    ["HTTP 200 with no access token", false, (response) => response.end(`{"access_token":"${"a".repeat(3e6)}"}`)],
    ["HTTP 307 with no access token", false, (response) => response.writeHead(307, { location: "/other" }).end()],
    ["scope (HTTP 400)", false, (response) => response.writeHead(400).end(`{"error":"${CLIENT_SECRET}"}`)],
    ["the connection was reset", true, (response) => response.destroy()],
    ["no answer within 5", true, (response) => response.write("{")],
  ])("names the issuer's failure: %s", async (cause, retriable, instead) => {
    const issuer = Object.assign(await startTokenEndpoint(), { instead });
    const error = await tokenFor(await loginAt(`${issuer.url}?key=${CLIENT_SECRET}`)).catch((thrown) => thrown);
    expect(error).toMatchObject({ retriable, message: expect.stringContaining(cause) });
    expect(inspect(error)).not.toContain(CLIENT_SECRET);
    expect(issuer.requests).toHaveLength(1);
  });

  test("sends no secret to an issuer that is not trusted", async () => {
    const issuer = await startTokenEndpoint({ pem: new Pki(scratchFile("pki")).text("broker.pem") });
    await expect(tokenFor(await loginAt(issuer.url))).rejects.toMatchObject({ code: "TLS_FAILED", retriable: false });
    expect(issuer.requests).toEqual([]);
  });
});

describe("AWS MSK IAM, against a stand-in", () => {
  const [KEY_ID, SECRET_KEY] = ["AKIDEXAMPLE", "dummy-secret-key"];
  const keys = { AWS_ACCESS_KEY_ID: KEY_ID, AWS_SECRET_ACCESS_KEY: SECRET_KEY };
  const iam = (options = "") => `sasl.mechanism=AWS_MSK_IAM\nsasl.jaas.config=IAMLoginModule required ${options};`;

  /** Signature Version 4, worked out afresh. */
  function signerOf(message: string) {
    const url = new URL(Buffer.from(/Bearer ([\w-]+)/.exec(message)[1], "base64url").toString());
    const { "X-Amz-Signature": signature, "User-Agent": _, ...signed } = Object.fromEntries(url.searchParams);
    const hash = (text: string) => createHash("sha256").update(text).digest("hex");
    const query = Object.keys(signed)
      .sort()
      .map((key) => `${key}=${encodeURIComponent(signed[key])}`);
    const request = ["GET", "/", query.join("&"), `host:${url.host}`, "", "host", hash("")].join("\n");
    const [keyId, ...scope] = signed["X-Amz-Credential"].split("/");
    const subject = ["AWS4-HMAC-SHA256", signed["X-Amz-Date"], scope.join("/"), hash(request)].join("\n");
    const expected = [...scope, subject].reduce(
      (key, part) => createHmac("sha256", key).update(part).digest(),
      Buffer.from(`AWS4${SECRET_KEY}`),
    );
    return signature === expected.toString("hex") ? `${keyId} ${signed.Action} ${scope[1]}` : "a bad signature";
  }

  /** The stand-in refuses, naming who signed. The command has nothing of this machine's environment. */
  async function run(text: string, env: object, bin = binPath("kafka-remove-brokers")) {
    const address = await listenForLogins("OAUTHBEARER", (message) => `signed by ${signerOf(message)}`);
    const path = scratchFile("client.properties", SASL + text);
    const args = [bin, "--bootstrap-server", formatAddress(address), "--command-config", path, "--describe", "--debug"];
    const sealed = { HOME: dirname(path), AWS_EC2_METADATA_DISABLED: "true", AWS_REGION: "eu-north-1", ...env };
    const { stderr } = await outcomeOf(spawn(process.execPath, args, { env: sealed })).finished;
    expect(stderr).not.toContain(SECRET_KEY);
    return stderr;
  }

  test("signs with the credentials of the environment, under either of Java's mechanisms", async () => {
    const handler = "sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler";
    for (const text of [iam(), `sasl.mechanism=OAUTHBEARER\n${handler}`])
      expect(await run(text, keys)).toContain(`signed by ${KEY_ID} kafka-cluster:Connect eu-north-1`);
  });

  test("signs as the profile or the role that the file names", async () => {
    const profiles = scratchFile(
      "credentials",
      `[ops]\naws_access_key_id=AKIDOPS\naws_secret_access_key=${SECRET_KEY}`,
    );
    expect(await run(iam('awsProfileName="ops"'), { ...keys, AWS_SHARED_CREDENTIALS_FILE: profiles })).toContain(
      "signed by AKIDOPS",
    );

    const credentials = `<AccessKeyId>AKIDROLE</AccessKeyId><SecretAccessKey>${SECRET_KEY}</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>`;
    const sts = Object.assign(await startTokenEndpoint(), {
      instead: (response) =>
        response.end(
          `<AssumeRoleResponse><AssumeRoleResult><Credentials>${credentials}</Credentials></AssumeRoleResult></AssumeRoleResponse>`,
        ),
    });
    const role = iam('awsRoleArn="arn:aws:iam::000000000000:role/ops" awsRoleSessionName="night"');
    expect(await run(role, { ...keys, AWS_ENDPOINT_URL: sts.url })).toContain("signed by AKIDROLE");
    expect(sts.requests[0].form).toContain("RoleSessionName=night");
  });

  test("names what is missing: credentials, the region or the optional package", async () => {
    expect(await run(iam(), {})).toContain("no AWS credentials could be had");
    expect(await run(iam(), { ...keys, AWS_REGION: "" })).toContain("Set AWS_REGION");
    const bare = dirname(scratchFile("package.json", { type: "module", version: "0" }));
    for (const folder of ["bin", "dist"]) cpSync(folder, join(bare, folder), { recursive: true });
    expect(await run(iam(), keys, join(bare, "bin/kafka-remove-brokers"))).toContain(
      "needs the optional package aws-msk-iam-sasl-signer-js, which is not installed",
    );
  });
});
