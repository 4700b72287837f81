import { splitList } from "../config/settings.ts";
import { ClusterError } from "../errors.ts";
import { InvalidValue } from "../units.ts";

export interface Address {
  readonly host: string;
  readonly port: number;
}

/** Keys and certificates are PEM, whatever store they came from. */
export interface TlsSettings {
  /** None means the public authorities that Node trusts. */
  readonly trusted?: readonly string[];
  /** The chain starts with the key's own certificate. */
  readonly identity?: { readonly key: string; readonly chain: readonly string[] };
  readonly verifyCertificate: boolean;
  readonly verifyHostName: boolean;
  readonly minVersion: "TLSv1.2" | "TLSv1.3";
  readonly maxVersion: "TLSv1.2" | "TLSv1.3";
}

export interface PasswordLogin {
  readonly mechanism: "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512";
  readonly username: string;
  readonly password: string;
}

/** OAuth's client-credentials grant. */
export interface OAuthLogin {
  readonly mechanism: "OAUTHBEARER";
  readonly tokenEndpoint: string;
  /** For the token endpoint, which seldom shares the brokers' authority. */
  readonly tls: TlsSettings;
  readonly clientId: string;
  readonly clientSecret: string;
  readonly scope?: string;
  readonly audience?: string;
  readonly extensions: Readonly<Record<string, string>>;
}

export interface MskLogin {
  readonly mechanism: "AWS_MSK_IAM";
  readonly region: string;
  readonly profile?: string;
  readonly role?: { readonly arn: string; readonly sessionName?: string };
}

export type Login = PasswordLogin | OAuthLogin | MskLogin;

/** Holds secrets, so it never goes into an error, a report or a record. */
export interface ConnectionSettings {
  readonly bootstrap: readonly Address[];
  /** The bootstrap addresses are controllers', which take only some requests. */
  readonly controllers?: boolean;
  readonly clientId: string;
  readonly requestTimeoutMs: number;
  readonly tls?: TlsSettings;
  readonly login?: Login;
  /** Its `bootstrap` is set only if the addresses are from there. */
  readonly context?: NamedContext;
}

const CONNECTION_FAILURES = [
  "UNREACHABLE",
  "WRONG_PROTOCOL",
  "TLS_FAILED",
  "LOGIN_FAILED",
  "NO_TOKEN",
  "TOO_MANY_CONNECTS",
  "WRONG_CLUSTER",
] as const;
export type ConnectionFailure = (typeof CONNECTION_FAILURES)[number];

/** Whether no request got through, so that the error says nothing of the topic or config that was asked about. */
export function isConnectionFailure(error: unknown): boolean {
  return error instanceof ClusterError && CONNECTION_FAILURES.some((code) => code === error.code);
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Comma-separated HOST:PORT, each optionally after a listener name, as Java's client allows. */
export function parseAddresses(text: string): Address[] {
  const addresses = splitList(text).map((item) => {
    const [, listener, ipv6, name, digits] = /^(?:([\w-]+):\/\/)?(?:\[([\w:.%]+)\]|([\w.-]+)):(\d+)$/.exec(item) ?? [];
    const [host, port] = [ipv6 ?? name, Number(digits)];
    if (host === undefined || port < 1 || port > 65_535 || /^https?$/i.test(listener ?? "")) {
      throw new InvalidValue("write HOST:PORT, such as localhost:9092, with commas between several");
    }
    return { host, port };
  });
  if (addresses.length === 0) throw new InvalidValue("it is empty; write HOST:PORT, such as localhost:9092");
  return addresses;
}

export const DEFAULT_REQUEST_TIMEOUT_MS = 30_000;

/** One entry of the contexts file. */
export interface NamedContext {
  readonly name: string;
  readonly bootstrap?: readonly Address[];
  /** An absolute path. */
  readonly commandConfig?: string;
  readonly clusterId?: string;
  readonly throttle?: number | "auto";
}
