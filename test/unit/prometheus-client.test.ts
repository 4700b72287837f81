import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import https from "node:https";
import { inspect } from "node:util";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { top } from "../../src/cli/top/command.ts";
import { readPrometheusSettings } from "../../src/formats/prometheus-file.ts";
import { OperatorError } from "../../src/model/errors.ts";
import { PrometheusClient } from "../../src/session/prometheus.ts";
import { captureOutput } from "../support/captured-output.ts";
import { scratchFile } from "../support/scratch.ts";

const SECRET = "s3cret";
const EMPTY = JSON.stringify({ status: "success", data: { result: [] } });
const basic = (pair: string) => `Basic ${Buffer.from(pair).toString("base64")}`;

async function serving(answer: RequestListener = (_, response) => response.end(EMPTY)) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ url: request.url, ...request.headers });
    answer(request, response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { address: `127.0.0.1:${server.address().port}`, requests };
}

async function clientOf(url: string, file?: string, environment = {}) {
  const path = file && scratchFile("prometheus.yaml", file);
  return new PrometheusClient((await readPrometheusSettings(url, path, environment)).endpoint);
}

test("credentials come from the URL, the file or the environment, in that order", async () => {
  const { address, requests } = await serving();
  const secret = scratchFile("secret", "from-file\r\n");
  const token = { KAFKA_BALLAST_PROMETHEUS_TOKEN: "t" };
  const pair = { KAFKA_BALLAST_PROMETHEUS_USERNAME: "u", KAFKA_BALLAST_PROMETHEUS_PASSWORD: "p" };
  const cases = [
    ["", undefined, {}, undefined],
    ["", undefined, token, "Bearer t"],
    ["", undefined, pair, basic("u:p")],
    ["", `token_file: ${secret}`, token, "Bearer from-file"],
    ["", `username: 1234\npassword_file: ${secret}`, token, basic("1234:from-file")],
    ["me:a%2Fb@", `token_file: ${secret}`, pair, basic("me:a/b")],
  ];
  for (const [userInfo, file, environment, expected] of cases) {
    await (await clientOf(`http://${userInfo}${address}`, file, environment)).query("up");
    expect(requests.at(-1).authorization).toBe(expected);
  }
});

test("a replaced token is used at once, and the URL's path and parameters are kept", async () => {
  const { address, requests } = await serving();
  const token = scratchFile("token", "old");
  const client = await clientOf(`http://${address}/prom/?key=k`, `token_file: ${token}\ntenant: ops`);
  writeFileSync(token, "new");
  await client.query("up");
  expect(requests).toMatchObject([
    { url: "/prom/api/v1/query?key=k", authorization: "Bearer new", "x-scope-orgid": "ops" },
  ]);
});

test("a private authority is trusted only once it is named", async () => {
  const [key, cert] = [scratchFile("key.pem"), scratchFile("cert.pem")];
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "ignore" });
  const server = https.createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (_, response) =>
    response.end(EMPTY),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = `https://127.0.0.1:${server.address().port}`;
  await expect((await clientOf(url)).query("up")).rejects.toMatchObject({
    findings: [{ next: expect.stringContaining("ca_file") }],
  });
  expect(await (await clientOf(url, `ca_file: ${cert}`)).query("up")).toEqual([]);
});

test.each([
  [401, "", "PROMETHEUS_LOGIN"],
  [302, "", "PROMETHEUS_UNREACHABLE"],
  [404, `no /${SECRET} here`, "PROMETHEUS_UNREACHABLE"],
  [503, SECRET, "PROMETHEUS_UNREACHABLE"],
  [200, '{"status":"success","data":{"result":[null]}}', "PROMETHEUS_UNREACHABLE"],
  [400, '{"status":"error","error":"parse error"}', "PROMETHEUS_QUERY"],
  [200, '{"status":"success","data":{"result":[]},"warnings":["a store is down"]}', "METRICS_PARTIAL"],
])("HTTP %i %s is %s, in one request and without the URL's secrets", async (status, body, code) => {
  const { address, requests } = await serving((_, response) =>
    response.writeHead(status, { location: "/next" }).end(body),
  );
  const client = await clientOf(`http://me:${SECRET}@${address}/${SECRET}?key=${SECRET}`);
  const error = await client.query("up").catch((failure) => failure);
  expect([error.findings[0].code, requests.length]).toEqual([code, 1]);
  expect(inspect(error, { depth: 9 })).not.toContain(SECRET);
});

test.each([
  `--prometheus me:${SECRET}@127.0.0.1`,
  `--prometheus http://me:1/${SECRET}@127.0.0.1`,
  `--prometheus http://127.0.0.1 --prometheus http://me:${SECRET}@127.0.0.1`,
  `--promethues=http://me:${SECRET}@127.0.0.1`,
])("the refusal of %s does not repeat it", async (line) => {
  const { output, streams } = captureOutput();
  expect(await top.run("top", `--bootstrap-server simulated:9092 --debug ${line}`.split(" "), streams)).toBe(1);
  expect(output.stderr).toMatch(/--prometh/);
  expect(output.stderr).not.toContain(SECRET);
});

test.each([
  [`password: ${SECRET}`, "password is no key of this file"],
  ["queries: {bytes_in: x}", "only one of the queries"],
  ["queries: {bytesin: x}", "queries must be a map with no keys but bytes_in"],
  [
    'selector: job="a"\nqueries:\n  bytes_in: a{$selector}\n  bytes_out: b',
    "line 4: bytes_out does not use the selector",
  ],
  ["selector: prod", "selector must be label matchers"],
  ["token_file: missing", "no such file"],
  ["", "it is empty"],
])("the file %j is refused", async (text, words) => {
  const error = await clientOf("http://127.0.0.1", `${text}\n`).catch((failure) => failure);
  expect(error.message).toContain(words);
  expect(inspect(error)).not.toContain(SECRET);
});

test("any URL is refused with an explanation, or loses its credentials", () =>
  fc.assert(
    fc.asyncProperty(fc.string(), fc.string(), async (user, password) => {
      const read = await readPrometheusSettings(`http://u${user}:${password}${SECRET}@127.0.0.1`, undefined, {}).catch(
        (error) => error,
      );
      expect(read instanceof OperatorError ? read.message : read.endpoint.url.href).not.toContain(SECRET);
    }),
    { seed: 1, numRuns: 300 },
  ));
