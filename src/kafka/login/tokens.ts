import { setTimeout as sleep } from "node:timers/promises";
import type { MskLogin, OAuthLogin } from "../../model/cluster/connection.ts";
import { isRetriable, messageOf } from "../../model/errors.ts";
import { formatDuration } from "../../model/units.ts";
import { socketReason, TOKEN_TIMEOUT_MS, tokenUnavailable, turnedAway } from "../connection/failures.ts";
import { oauthToken } from "./oauth-token.ts";

interface Held {
  readonly value: string;
  readonly renewAtMs: number;
  readonly expiresAtMs: number;
}

const USABLE_SHARE_OF_LIFE = 0.75;

/** All connections of one login share its token, and its request for the next. */
const held = new WeakMap<OAuthLogin | MskLogin, Held>();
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
    throw turnedAway(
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
      throw turnedAway(
        "LOGIN_FAILED",
        `The AWS_MSK_IAM login failed: no AWS credentials could be had (${messageOf(error).replace(/\.$/, "")}).`,
        "Give them as the AWS CLI takes them, or set awsProfileName or awsRoleArn in sasl.jaas.config.",
      );
    },
  );
  if (!signed) throw tokenUnavailable("AWS", `no answer within ${formatDuration(TOKEN_TIMEOUT_MS)}`);
  return { value: signed.token, expiresAtMs: signed.expiryTime };
}
