import dns, { type LookupAddress } from "node:dns";
import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import type { LookupFunction } from "node:net";
import { formatDuration } from "../../model/units.ts";

/** Posts JSON, and never rejects. The URL is a secret, so no failure has any part of it, not even the host. */
export type Webhook = (
  body: string,
  signal: AbortSignal,
) => Promise<{ readonly reason: string; readonly retriable: boolean } | undefined>;

/** It follows no redirect, so that events go only where the operator has said. */
export function webhookAt(url: URL, timeoutMs = 10_000): Webhook {
  const lookup = oneLookupAtATime();
  return async (body, stop) => {
    const expiry = AbortSignal.timeout(timeoutMs);
    const headers = { "content-type": "application/json", "user-agent": "kafka-balancer" };
    const options = { method: "POST", headers, agent: false, lookup, autoSelectFamily: true };
    try {
      const request = (url.protocol === "https:" ? https : http).request(url, {
        ...options,
        signal: AbortSignal.any([stop, expiry]),
      });
      request.on("error", () => undefined).end(body);
      const [{ statusCode: status = 0 }] = (await once(request, "response")) as [IncomingMessage];
      request.destroy();
      if (status >= 200 && status < 300) return undefined;
      return { reason: `it answered HTTP ${status}`, retriable: status >= 500 || status === 408 || status === 429 };
    } catch (error) {
      const { code = "no code" } = error as NodeJS.ErrnoException;
      const reason = expiry.aborted ? `no answer within ${formatDuration(timeoutMs)}` : `the request failed (${code})`;
      return { reason, retriable: true };
    }
  };
}

/** A look-up cannot be cancelled, and Node runs two at a time. Two that hang would hold up those of the brokers. */
function oneLookupAtATime(): LookupFunction {
  let pending: Promise<LookupAddress[]> | undefined;
  return (host, options, answer) => {
    pending ??= dns.promises.lookup(host, { ...options, all: true }).finally(() => {
      pending = undefined;
    });
    pending.then(
      (addresses) => answer(null, addresses),
      (error) => answer(error, []),
    );
  };
}
