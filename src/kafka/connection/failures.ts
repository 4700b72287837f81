import {
  type Address,
  type ConnectionFailure,
  type ConnectionSettings,
  formatAddress,
} from "../../model/cluster/connection.ts";
import { ClusterError } from "../../model/errors.ts";
import { formatDuration } from "../../model/units.ts";
import { listed } from "../../model/words.ts";

const SOCKET_FAILURES: Readonly<Record<string, string>> = {
  ECONNREFUSED: "connection refused",
  ECONNRESET: "the connection was reset",
  ENOTFOUND: "no such host",
  EAI_AGAIN: "the host name could not be looked up",
  EHOSTUNREACH: "no route to the host",
  ENETUNREACH: "no route to the network",
};

export function socketReason({ code = "", message }: NodeJS.ErrnoException): string {
  return SOCKET_FAILURES[code] ?? (message.trim() || code);
}

export function unreachable(address: Address, reason: string): ClusterError {
  return new ClusterError(
    {
      code: "UNREACHABLE",
      message: `${formatAddress(address)}: ${reason}.`,
      next: "Check that the broker is up and that this machine can reach that address.",
    },
    { retriable: true },
  );
}

export const MOST_QUOTA_WAIT_MS = 60_000;

export function overQuota(address: Address, waitMs: number): ClusterError {
  return new ClusterError(
    {
      code: "OVER_QUOTA",
      message: `${formatAddress(address)} is up, but a client quota holds our requests back for ${formatDuration(waitMs)}.`,
      next: "Raise the quota of this user or client id. kafka-configs --describe --effective --user NAME --client kafka-ballast shows which applies.",
    },
    { retriable: true },
  );
}

export const TOO_MANY_CONNECTS = "TOO_MANY_CONNECTS";

/** MSK limits the rate of IAM logins, and says so as a failed login. */
export function tooManyConnects(server: string): ClusterError {
  return new ClusterError(
    {
      code: TOO_MANY_CONNECTS,
      message: `${server} takes no more logins just now ("Too many connects").`,
      next: "This is temporary. If it keeps happening, find the client that keeps reconnecting.",
    },
    { retriable: true },
  );
}

/** Final, since trying again cannot help and may lock an account. It has no cause, which could hold a secret. */
export function connectionRejected(code: ConnectionFailure, message: string, next: string): ClusterError {
  return new ClusterError({ code, message, next }, { retriable: false });
}

/** `expects` holds what has been found out about the listener. */
export function wrongProtocol(
  address: Address,
  { tls, login }: ConnectionSettings,
  expects: { tls?: boolean; sasl?: boolean; mechanisms?: readonly string[] },
): ClusterError {
  const nameOf = (withTls: boolean, withSasl: boolean): string =>
    `${withSasl ? "SASL_" : ""}${withTls ? "SSL" : "PLAINTEXT"}`;
  const ours = nameOf(tls !== undefined, login !== undefined);
  const theirs = nameOf(expects.tls ?? tls !== undefined, expects.sasl ?? login !== undefined);
  const aboutTls = expects.tls ? "expects TLS" : "does not speak TLS";
  const aboutSasl = expects.sasl ? "expects a SASL login" : "takes no SASL login";
  const alternative = expects.tls && !login ? " or SASL_SSL" : "";
  const mechanism = expects.mechanisms ? `, with a sasl.mechanism that it offers (${listed(expects.mechanisms)})` : "";
  return connectionRejected(
    "WRONG_PROTOCOL",
    `${formatAddress(address)} ${expects.tls === undefined ? aboutSasl : aboutTls}, but security.protocol is ${ours}.`,
    `Set security.protocol=${theirs}${alternative} in a --command-config file${mechanism}, or use another listener's port.`,
  );
}

/** Under the time that a whole login may take, so that a silent issuer is not taken for a silent broker. */
export const TOKEN_TIMEOUT_MS = 5000;

export function tokenUnavailable(issuer: string, reason: string): ClusterError {
  return new ClusterError(
    {
      code: "NO_TOKEN",
      message: `Cannot get a token from ${issuer}: ${reason}.`,
      next: "Check that it is up and that this machine can reach it.",
    },
    { retriable: true },
  );
}
