import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import type { MskLogin, OAuthLogin } from "../../model/cluster/connection.ts";
import { ClusterError, isRetriable, messageOf } from "../../model/errors.ts";
import { formatDuration } from "../../model/units.ts";
import { connectionRejected, socketReason, TOKEN_TIMEOUT_MS, tokenUnavailable } from "../connection/failures.ts";
import { tlsFailure, tlsOptions } from "../connection/tls.ts";

interface CachedToken {
  readonly value: string;
  readonly renewAtMs: number;
  readonly expiresAtMs: number;
}

const USABLE_SHARE_OF_LIFE = 0.75;

/** All connections of one login share its token, and its request for the next. */
const held = new WeakMap<OAuthLogin | MskLogin, CachedToken>();
const requests = new WeakMap<OAuthLogin | MskLogin, Promise<string>>();

/** A token with a good part of its life left or, while its issuer is down, any life at all. */
export function tokenFor(login: OAuthLogin | MskLogin): Promise<string> {
  const token = held.get(login);
  if (token && Date.now() < token.renewAtMs) return Promise.resolve(token.value);
  const request = requests.get(login) ?? renew(login).finally(() => requests.delete(login));
  requests.set(login, request);
  return request;
}

export function forgetToken(login: OAuthLogin | MskLogin): void {
  held.delete(login);
}

async function renew(login: OAuthLogin | MskLogin): Promise<string> {
  const askedAtMs = Date.now();
  try {
    const { value, expiresAtMs } = await (login.mechanism === "OAUTHBEARER" ? oauthToken(login) : mskToken(login));
    held.set(login, { value, expiresAtMs, renewAtMs: askedAtMs + USABLE_SHARE_OF_LIFE * (expiresAtMs - askedAtMs) });
    return value;
  } catch (error) {
    const old = held.get(login);
    if (isRetriable(error) && old && Date.now() < old.expiresAtMs) return old.value;
    throw error;
  }
}

/** A URL signed with the AWS credentials at hand, which MSK takes as a bearer token. */
async function mskToken({ region, profile, role }: MskLogin): Promise<{ value: string; expiresAtMs: number }> {
  const signer = await import("aws-msk-iam-sasl-signer-js").catch((error: NodeJS.ErrnoException) => {
    throw connectionRejected(
      "LOGIN_FAILED",
      `AWS_MSK_IAM needs the optional package aws-msk-iam-sasl-signer-js, which ${error.code?.endsWith("MODULE_NOT_FOUND") ? "is not installed" : "does not load"}.`,
      "Install it beside kafka-ballast: npm install -g aws-msk-iam-sasl-signer-js, or without -g in a project.",
    );
  });
  const sign = (): ReturnType<typeof signer.generateAuthToken> => {
    if (profile !== undefined) return signer.generateAuthTokenFromProfile({ region, awsProfileName: profile });
    if (!role) return signer.generateAuthToken({ region });
    return signer.generateAuthTokenFromRole({ region, awsRoleArn: role.arn, awsRoleSessionName: role.sessionName });
  };
  const signed = await Promise.race([sign(), sleep(TOKEN_TIMEOUT_MS, undefined, { ref: false })]).catch(
    (error: NodeJS.ErrnoException & { $fault?: "client" | "server" }) => {
      if (error.syscall || error.$fault === "server") throw tokenUnavailable("AWS", socketReason(error));
      throw connectionRejected(
        "LOGIN_FAILED",
        `The AWS_MSK_IAM login failed: no AWS credentials could be had (${messageOf(error).replace(/\.$/, "")}).`,
        "Give them as the AWS CLI takes them, or set awsProfileName or awsRoleArn in sasl.jaas.config.",
      );
    },
  );
  if (!signed) throw tokenUnavailable("AWS", `no answer within ${formatDuration(TOKEN_TIMEOUT_MS)}`);
  return { value: signed.token, expiresAtMs: signed.expiryTime };
}

const ANSWER_LIMIT_BYTES = 1024 ** 2;
/** For a token that does not say how long it lasts. */
const ASSUMED_LIFE_MS = 60_000;
/** RFC 6749, 5.2. The rest of a refusal is free text, which could repeat the secret. */
const OAUTH_ERRORS = [
  "invalid_request",
  "invalid_client",
  "invalid_grant",
  "unauthorized_client",
  "unsupported_grant_type",
  "invalid_scope",
];

/** The client-credentials grant, asked for as Java's client does. */
async function oauthToken(login: OAuthLogin): Promise<{ value: string; expiresAtMs: number }> {
  const url = new URL(login.tokenEndpoint);
  const issuer = `the token endpoint ${url.origin}${url.pathname}`;
  const askedAtMs = Date.now();
  const { status, body } = await post(url, login, issuer);
  if (status >= 500 || status === 408 || status === 429) throw tokenUnavailable(issuer, `it answered HTTP ${status}`);
  const { access_token: value, expires_in: lifeSeconds, error } = objectIn(body);
  if (status === 400 || status === 401 || status === 403) {
    const reason = OAUTH_ERRORS.find((known) => known === error) ?? `HTTP ${status}`;
    throw connectionRejected(
      "LOGIN_FAILED",
      `The OAUTHBEARER login failed: ${issuer} refused the client's credentials or scope (${reason}).`,
      "Check the client id, secret and scope in the --command-config file.",
    );
  }
  if (typeof value !== "string" || !/^[\w.~+/-]+=*$/.test(value)) {
    throw connectionRejected(
      "LOGIN_FAILED",
      `The OAUTHBEARER login failed: ${issuer} answered HTTP ${status} with no access token.`,
      "Check sasl.oauthbearer.token.endpoint.url.",
    );
  }
  // An issuer may hand out one token twice, with the life that it had at first.
  const { exp: endSeconds } = objectIn(Buffer.from(value.split(".")[1] ?? "", "base64url").toString());
  const ends = [askedAtMs + 1000 * Number(lifeSeconds), 1000 * Number(endSeconds)].filter(Number.isFinite);
  return { value, expiresAtMs: ends.length > 0 ? Math.min(...ends) : askedAtMs + ASSUMED_LIFE_MS };
}

/** Follows no redirect, so that the secret goes only where the file says. */
async function post(url: URL, login: OAuthLogin, issuer: string): Promise<{ status: number; body: string }> {
  const { clientId, clientSecret, scope, audience, tls } = login;
  const signal = AbortSignal.timeout(TOKEN_TIMEOUT_MS);
  const options = {
    method: "POST",
    signal,
    agent: false,
    headers: {
      accept: "application/json",
      authorization: `Basic ${Buffer.from(`${clientId}:${clientSecret}`).toString("base64")}`,
      "content-type": "application/x-www-form-urlencoded",
    },
  };
  try {
    const request =
      url.protocol === "https:" ? https.request(url, { ...options, ...tlsOptions(tls) }) : http.request(url, options);
    // Once the answer has begun, a failure is reported on it too.
    request.on("error", () => undefined);
    request.end(
      String(
        new URLSearchParams({
          grant_type: "client_credentials",
          ...(scope && { scope }),
          ...(audience && { audience }),
        }),
      ),
    );
    const [response] = (await once(request, "response")) as [IncomingMessage];
    let body = "";
    for await (const text of response.setEncoding("utf8")) {
      body += text;
      if (body.length > ANSWER_LIMIT_BYTES) break;
    }
    return { status: response.statusCode ?? 0, body };
  } catch (caught) {
    const error = caught as NodeJS.ErrnoException;
    const [ofTls] = tlsFailure(error, { host: url.hostname, port: Number(url.port || 443) }, login)?.findings ?? [];
    if (!ofTls)
      throw tokenUnavailable(
        issuer,
        signal.aborted ? `no answer within ${formatDuration(TOKEN_TIMEOUT_MS)}` : socketReason(error),
      );
    throw new ClusterError(
      {
        ...ofTls,
        message: `Cannot get a token from ${issuer}. ${ofTls.message}`,
        next: `${ofTls.next} The token endpoint's ssl settings are options inside sasl.jaas.config.`,
      },
      { retriable: false },
    );
  }
}

function objectIn(json: string): Record<string, unknown> {
  try {
    return { ...JSON.parse(json) };
  } catch {
    return {};
  }
}
