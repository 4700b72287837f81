import { createHash, timingSafeEqual } from "node:crypto";
import { isIP } from "node:net";
import type { Request, RequestHandler } from "express";
import { HttpRefusal } from "./refusal.ts";

export const TOKEN_VARIABLE = "KAFKA_BALANCER_TOKEN";
export const READ_TOKEN_VARIABLE = "KAFKA_BALANCER_READ_TOKEN";

export interface Access {
  /** Without one, nothing can be changed. */
  readonly token?: string;
  /** Opens only what changes nothing. */
  readonly readToken?: string;
  /** Whether only this machine can connect, so that reading needs no token. */
  readonly isLoopback: boolean;
}

const SET_A_TOKEN = `Start kafka-balancer with --token-file FILE, or with ${TOKEN_VARIABLE} set.`;

export function isChanging({ method }: Request): boolean {
  return method !== "GET" && method !== "HEAD";
}

export function guard({ token, readToken, isLoopback }: Access): RequestHandler {
  return (request, response, next) => {
    const changes = isChanging(request);
    // A browser sends the password that it has saved with any site's requests. Our own page changes nothing.
    if (changes && (request.get("origin") ?? request.get("sec-fetch-site")) !== undefined)
      throw new HttpRefusal(403, "A web page may not change anything here. Send the request with a tool such as curl.");
    if (!changes && isLoopback && namesThisMachine(request)) return next();
    if (token === undefined && (changes || readToken === undefined)) {
      const problem = changes
        ? `Changes are off, since ${readToken === undefined ? "no" : "only a read-only"} token is configured.`
        : "Without a token, the service answers only to localhost or an IP address.";
      throw new HttpRefusal(403, `${problem} ${SET_A_TOKEN}`);
    }
    const offered = digest(offeredToken(request));
    const [mayChange, mayRead] = [token, readToken].map(
      (one) => one !== undefined && timingSafeEqual(offered, digest(one)),
    );
    if (mayChange || (mayRead && !changes)) return next();
    if (mayRead) throw new HttpRefusal(403, "That is the read-only token. A change needs the one of --token-file.");
    // This is what makes a browser ask for the token.
    response.set("WWW-Authenticate", 'Basic realm="kafka-balancer"');
    throw new HttpRefusal(
      401,
      "The token is missing or wrong. Send it as Authorization: Bearer TOKEN, or as the password of any user name.",
    );
  };
}

/** A site can point its own name at 127.0.0.1 and read what answers there, but not past a certificate. */
function namesThisMachine({ hostname, secure }: Request): boolean {
  const name = (hostname ?? "localhost").toLowerCase();
  return secure || name === "localhost" || isIP(name.replace(/^\[(.*)\]$/, "$1")) !== 0;
}

function offeredToken(request: Request): string {
  const [, scheme = "", credentials = ""] = /^(bearer|basic) +(\S+)$/i.exec(request.get("authorization") ?? "") ?? [];
  if (scheme.toLowerCase() !== "basic") return credentials;
  const pair = Buffer.from(credentials, "base64").toString();
  return pair.slice(pair.indexOf(":") + 1);
}

/** Of one length whatever the text, so that comparing takes one time. */
function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
