import { setTimeout as sleep } from "node:timers/promises";
import type { MskLogin } from "../../model/cluster/connection.ts";
import { messageOf } from "../../model/errors.ts";
import { formatDuration } from "../../model/units.ts";
import { socketReason, TOKEN_TIMEOUT_MS, tokenUnavailable, turnedAway } from "../connection/failures.ts";

/** A URL signed with the AWS credentials at hand, which MSK takes as a bearer token. */
export async function mskToken({ region, profile, role }: MskLogin): Promise<{ value: string; expiresAtMs: number }> {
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
