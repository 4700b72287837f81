import { type CredentialEdit, SCRAM_MECHANISMS, type UserCredentials } from "../../model/config/admin.ts";
import type { Link } from "../connection/link.ts";
import { alterUserScramCredentials, describeUserScramCredentials } from "../protocol/config-apis.ts";
import { CODE, check, protocolError, sole } from "../protocol/error-codes.ts";

const HASHES = {
  "SCRAM-SHA-256": { digest: "sha256", sizeBytes: 32 },
  "SCRAM-SHA-512": { digest: "sha512", sizeBytes: 64 },
} as const;
const SALT_BYTES = 32;

export async function describeCredentials(link: Link, user: string | undefined): Promise<UserCredentials[]> {
  const attempt = { action: "read SCRAM credentials", acl: "Describe on the cluster" };
  const response = await link.send(describeUserScramCredentials, {
    users: user === undefined ? null : [{ name: user }],
  });
  check(response, attempt);
  return response.results
    .filter(({ errorCode }) => errorCode !== CODE.RESOURCE_NOT_FOUND)
    .map((result) => ({
      user: result.user,
      credentials: result.credentials
        .toSorted((a, b) => a.mechanism - b.mechanism)
        .map(({ mechanism, iterations }) => ({
          mechanism: SCRAM_MECHANISMS[mechanism - 1] ?? "UNKNOWN",
          iterations,
        })),
      error: result.errorCode === CODE.NONE ? undefined : protocolError(result, attempt),
    }));
}

export async function alterCredential(link: Link, edit: CredentialEdit): Promise<void> {
  const target = { user: edit.user, mechanism: SCRAM_MECHANISMS.indexOf(edit.mechanism) + 1 };
  const { results } = await link.send(alterUserScramCredentials, {
    deletions: edit.credential ? [] : [target],
    upsertions: edit.credential ? [{ ...target, ...(await salted(edit.mechanism, edit.credential)) }] : [],
  });
  check(sole(results), { action: `change the SCRAM credential of user '${edit.user}'`, acl: "Alter on the cluster" });
}

/** RFC 5802's SaltedPassword, which is all that travels. Kafka takes the password as UTF-8, without SASLprep. */
async function salted(
  mechanism: CredentialEdit["mechanism"],
  { iterations, password }: NonNullable<CredentialEdit["credential"]>,
): Promise<{ iterations: number; salt: Buffer; saltedPassword: Buffer }> {
  const { pbkdf2Sync, randomBytes } = await import("node:crypto");
  const { digest, sizeBytes } = HASHES[mechanism];
  const salt = randomBytes(SALT_BYTES);
  return { iterations, salt, saltedPassword: pbkdf2Sync(password, salt, iterations, sizeBytes, digest) };
}
