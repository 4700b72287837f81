import {
  type ConnectionSettings,
  formatAddress,
  type Login,
  type MskLogin,
  type OAuthLogin,
  type PasswordLogin,
} from "../../model/cluster/connection.ts";
import { ClusterError } from "../../model/errors.ts";
import { listed } from "../../model/words.ts";
import type { Channel } from "../connection/channel.ts";
import { connectionRejected, tooManyConnects, wrongProtocol } from "../connection/failures.ts";
import { kafkajs, type ScramStep, silentLogger } from "../kafkajs-private.ts";
import { CODE } from "../protocol/error-codes.ts";
import { saslAuthenticate, saslHandshake } from "../protocol/session-apis.ts";
import { forgetToken, tokenFor } from "./tokens.ts";

/** Sends one message of a login and returns the answer. Throws if the broker refuses. */
type Exchange = (message: Buffer) => Promise<Buffer>;

const LENGTH_BYTES = 4;
const FIELD_END = "\u0001";

/** Logs in by SASL. Resolves to how long the session lasts, where 0 is for ever. */
export async function logIn(channel: Channel, settings: ConnectionSettings, login: Login): Promise<number> {
  const server = formatAddress(channel.address);
  // MSK takes a signed token under this name too, on the same port.
  const mechanism = login.mechanism === "AWS_MSK_IAM" ? "OAUTHBEARER" : login.mechanism;
  const { errorCode, mechanisms } = await channel.send(saslHandshake, { mechanism });
  if (errorCode === CODE.ILLEGAL_SASL_STATE) throw wrongProtocol(channel.address, settings, { sasl: false });
  if (errorCode !== CODE.NONE) {
    throw connectionRejected(
      "LOGIN_FAILED",
      `${server} does not offer the SASL mechanism ${login.mechanism}, only ${listed(mechanisms) || "others"}.`,
      "Set sasl.mechanism to one that it offers, or use another listener's port.",
    );
  }

  let lifetimeMs = 0;
  const exchange: Exchange = async (message) => {
    const answer = await channel.send(saslAuthenticate, { message });
    lifetimeMs = answer.sessionLifetimeMs;
    if (answer.errorCode !== CODE.NONE) throw new Refusal(answer.errorMessage ?? "");
    return answer.message;
  };
  if ("password" in login) await byPassword(exchange, login, server);
  else await byToken(exchange, login, server);
  return lifetimeMs;
}

/** In the broker's words, which could repeat what we sent. */
class Refusal extends Error {}

async function byPassword(exchange: Exchange, login: PasswordLogin, server: string): Promise<void> {
  const { mechanism, username, password } = login;
  try {
    if (mechanism === "PLAIN") await exchange(Buffer.from(`\0${username}\0${password}`));
    else await byScram(exchange, login);
  } catch (error) {
    if (error instanceof ClusterError) throw error;
    const cause =
      error instanceof Refusal ? "refused the user name or password" : "could not prove that it knows this user";
    const perMechanism = mechanism === "PLAIN" ? "" : ` The user must have a credential for ${mechanism} itself.`;
    throw connectionRejected(
      "LOGIN_FAILED",
      `The ${mechanism} login failed: ${server} ${cause}.`,
      `Check both in the --command-config file.${perMechanism}`,
    );
  }
}

async function byScram(exchange: Exchange, login: PasswordLogin): Promise<void> {
  const { SCRAM, DIGESTS } = kafkajs["broker/saslAuthenticator/scram"];
  let failure: unknown;
  const step = async ({ request, response }: ScramStep): Promise<unknown> => {
    const answer = await exchange((await request.encode()).subarray(LENGTH_BYTES)).catch((error: unknown) => {
      failure = error;
      throw error;
    });
    return response.parse(answer);
  };
  const digest = login.mechanism === "SCRAM-SHA-256" ? DIGESTS.SHA256 : DIGESTS.SHA512;
  // kafkajs turns every failure into text, and a lost connection must not pass for a wrong password.
  await new SCRAM(login, "", 0, silentLogger, step, digest).authenticate().catch((error: unknown) => {
    throw failure ?? error;
  });
}

/** RFC 7628. */
async function byToken(exchange: Exchange, login: OAuthLogin | MskLogin, server: string): Promise<void> {
  const token = await tokenFor(login);
  const extensions = Object.entries(login.mechanism === "OAUTHBEARER" ? login.extensions : {});
  const fields = ["n,,", `auth=Bearer ${token}`, ...extensions.map((pair) => pair.join("=")), "", ""];
  try {
    // A refusal comes as a challenge, with no error code.
    const challenge = await exchange(Buffer.from(fields.join(FIELD_END)));
    if (challenge.length > 0) throw new Refusal(challenge.toString());
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (/too many connects/i.test(error.message)) throw tooManyConnects(server);
    forgetToken(login);
    const words = error.message.replaceAll(token, "[token]").slice(0, 300);
    throw connectionRejected(
      "LOGIN_FAILED",
      `The ${login.mechanism} login failed: ${server} refused the token${words && ` (${words})`}.`,
      login.mechanism === "OAUTHBEARER"
        ? "Check the scope and extensions, and that the brokers expect this issuer and audience."
        : `Check that the cluster is in ${login.region}, and that IAM allows kafka-cluster:Connect on it.`,
    );
  }
}
