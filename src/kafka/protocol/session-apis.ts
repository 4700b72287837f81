import { api, array, bytes, int16, int32, int64, nullableString, since, string, structs } from "./schema.ts";

/** The requests that open a connection. They alone are answered before a login. */

/** Sent before anything is known of the server, so in a version that every Kafka speaks. */
export const greeting = api(
  { name: "ApiVersions", key: 18, versions: [1, 1] },
  {},
  { errorCode: int16, apis: structs({ key: int16, minVersion: int16, maxVersion: int16 }), throttleMs: int32 },
);

export const saslHandshake = api(
  { name: "SaslHandshake", key: 17, versions: [1, 1] },
  { mechanism: string },
  { errorCode: int16, mechanisms: array(string) },
);

export const saslAuthenticate = api(
  { name: "SaslAuthenticate", key: 36, versions: [0, 1] },
  { message: bytes },
  { errorCode: int16, errorMessage: nullableString, message: bytes, sessionLifetimeMs: since(1, int64, 0) },
);
