import type { Finding } from "../../model/errors.ts";

/** Apart from json.ts, which loads the table library, since every command needs this. */
export function findingsJson(findings: readonly Finding[]): Json[] {
  return findings.map(({ code, message, details = [], next = null }) => ({ code, message, details, next }));
}

export type Json = Record<string, unknown>;
