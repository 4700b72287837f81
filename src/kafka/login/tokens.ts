import type { MskLogin, OAuthLogin } from "../../model/cluster/connection.ts";
import { isRetriable } from "../../model/errors.ts";
import { mskToken } from "./msk-token.ts";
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
