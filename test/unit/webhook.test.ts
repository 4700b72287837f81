import dns from "node:dns";
import { expect, onTestFinished, test, vi } from "vitest";
import { webhookAt } from "../../src/balancer/http/webhook.ts";
import { notifyUrlOf } from "../../src/cli/balancer/notify-flag.ts";
import { runCommand } from "../support/command.ts";
import { startReceiver } from "../support/receiver.ts";

const { signal } = new AbortController();
const post = (url: string, timeoutMs?: number) => webhookAt(new URL(url), timeoutMs)('{"text":"é"}', signal);

test("it posts JSON, with the URL's user and password if it has them", async () => {
  const { url, bodies, headers } = await startReceiver();
  expect(await post(url.replace("127.0.0.1", "me:p%40ss@localhost"))).toBeUndefined();
  expect(bodies).toEqual([{ text: "é" }]);
  expect(headers).toMatchObject([{ "content-type": "application/json", authorization: `Basic ${btoa("me:p@ss")}` }]);
});

test("a failure says whether to try again, follows no redirect, and has no part of the URL", async () => {
  const elsewhere = await startReceiver();
  for (const [status, retriable] of [
    [307, false],
    [404, false],
    [429, true],
    [503, true],
  ] as const) {
    const { url } = await startReceiver((response) => response.writeHead(status, { location: elsewhere.url }).end());
    expect(await post(url)).toEqual({ reason: `it answered HTTP ${status}`, retriable });
  }
  expect(elsewhere.bodies).toEqual([]);
  const silent = await startReceiver(() => {});
  expect(await post(silent.url, 50)).toEqual({ reason: expect.stringMatching(/^no answer within/), retriable: true });
  silent.close();
  expect(await post(silent.url)).toEqual({ reason: "the request failed (ECONNREFUSED)", retriable: true });
});

test("a look-up that hangs is not begun again", async () => {
  const lookup = vi.spyOn(dns.promises, "lookup").mockReturnValue(new Promise(() => {}));
  onTestFinished(() => lookup.mockRestore());
  const webhook = webhookAt(new URL((await startReceiver()).url.replace("127.0.0.1", "localhost")), 20);
  for (const body of ["1", "2", "3"]) expect(await webhook(body, signal)).toMatchObject({ retriable: true });
  expect(lookup).toHaveBeenCalledOnce();
});

test("the flag wins over the variable, which no shutdown command inherits", () => {
  const environment = () => ({ KAFKA_BALANCER_NOTIFY_URL: "http://127.0.0.1/variable\n" });
  const given = environment();
  expect(notifyUrlOf({ notifyUrl: ["http://127.0.0.1/flag"] }, given).pathname).toBe("/flag");
  expect([given, notifyUrlOf({}, environment()).pathname, notifyUrlOf({}, {})]).toEqual([{}, "/variable", undefined]);
});

test.for([
  "--notify-url 127.0.0.1/s3cr3t",
  "--notify-url ftp://127.0.0.1/s3cr3t",
  "--notify-url http://127.0.0.1:port/s3cr3t",
  "--notify-url http://127.0.0.1/s3cr3t --notify-url http://127.0.0.1/s3cr3t",
  "--notify-uri=http://127.0.0.1/s3cr3t",
  "--notify-uri=127.0.0.1/s3cr3t",
  "--token=s3cr3t",
  "--read-token=a='s3cr3t",
  "http://127.0.0.1/s3cr3t",
])("%s is refused, and not repeated", async (args) => {
  const { code, stdout, stderr } = await runCommand(args.split(" "), { name: "kafka-balancer" });
  expect([code, stderr]).toEqual([1, expect.stringMatching(/--notify-ur|token=\.\.\.'|too many arguments/)]);
  expect(stdout + stderr).not.toContain("s3cr3t");
});
