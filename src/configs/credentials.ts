import type { CredentialEdit, ScramMechanism } from "../model/config/admin.ts";
import type { Change } from "../model/config/change.ts";
import { splitList } from "../model/config/settings.ts";
import { ClusterError, type Finding } from "../model/errors.ts";
import { ScriptError } from "../model/script-error.ts";
import { type BrokerKeys, readBrokerKeys } from "./broker-keys.ts";
import type { ConfigsContext } from "./context.ts";
import { ifReadable, ifReadableSoon } from "./optional-reads.ts";
import { unlikelyName } from "./quota-checks.ts";
import { untilShown } from "./send.ts";
import { about } from "./warnings.ts";

const [LEAST_ITERATIONS, MOST_ITERATIONS] = [4096, 16_384];

/** Reads "iterations=N,password=P". The iterations may be left out, and the password must be if it is given apart. */
export function parseCredential(
  mechanism: ScramMechanism,
  text: string,
  passwordApart: string | undefined,
): NonNullable<CredentialEdit["credential"]> {
  const [matched, digits = "-1", written] = /^(?:iterations=(-?\d+)(?:,|$))?(?:password=(.*))?$/.exec(text) ?? [];
  const password = written ?? passwordApart;
  if (matched === undefined || password === undefined)
    throw new ScriptError("BAD_VALUE", `Invalid credential property ${mechanism.replaceAll("-", "_")}=[hidden]`, {
      next: `Write ${mechanism}=[iterations=8192,password=...], in a file without the brackets; or leave the password to --password-env or --password-stdin.`,
    });
  if (written !== undefined && passwordApart !== undefined)
    throw new ScriptError("USAGE", `The password is given twice. Leave password= out of ${mechanism}.`);
  if (password === "") throw new ScriptError("BAD_VALUE", "Password must not be empty");
  const iterations = digits === "-1" ? LEAST_ITERATIONS : Number(digits);
  if (iterations < LEAST_ITERATIONS)
    throw new ScriptError(
      "BAD_VALUE",
      `Iterations ${iterations} is less than the minimum ${LEAST_ITERATIONS} required for ${mechanism}`,
    );
  if (iterations > MOST_ITERATIONS)
    throw new ScriptError("BAD_VALUE", "Too many iterations", { next: `Kafka allows ${MOST_ITERATIONS} at most.` });
  return { iterations, password };
}

/** Kafka cannot validate a credential without storing it, so a dry run only reads, and asks for the ACL. */
export async function alterCredential(context: ConfigsContext, edit: CredentialEdit, dryRun: boolean): Promise<Change> {
  const { admin, clock, reporter } = context;
  const { user, mechanism, credential } = edit;
  const entity = { type: "quotas", user } as const;
  const read = async (): Promise<string | null> => {
    const [described] = await admin.describeCredentials(user);
    if (described?.error) throw described.error;
    const stored = described?.credentials.find((candidate) => candidate.mechanism === mechanism);
    return stored ? `iterations=${stored.iterations}` : null;
  };
  // A controller lets no user find it who lacks this ACL.
  if (dryRun && admin.reachesBrokers) await context.checkAcls([{ operation: "Alter" }]);
  const unlessOnlyHidden = (error: unknown): null => {
    // Whether a deletion is taken depends on what is stored.
    if (!credential || !(error instanceof ClusterError)) throw error;
    if (admin.reachesBrokers && error.code !== "CLUSTER_AUTHORIZATION_FAILED") throw error;
    return null;
  };
  const before = (await (dryRun ? read().catch(unlessOnlyHidden) : ifReadable(read()))) ?? null;
  const after = credential && `iterations=${credential.iterations}`;
  if (!dryRun) {
    await admin.alterCredential(edit);
    await untilShown(context, async () => (await read()) === after);
  } else if (before === null && after === null) {
    throw new ScriptError("NOT_SET", "Attempt to delete a user credential that does not exist");
  }
  if (credential) {
    const brokerKeys = admin.reachesBrokers ? await ifReadableSoon(clock, readBrokerKeys(admin)) : undefined;
    for (const finding of [unlikelyName(entity), brokerKeys && mechanismDisabled(brokerKeys, mechanism)])
      if (finding) reporter.warn(about([entity], finding));
  }
  const action = after === null ? "delete" : before === null ? "add" : "overwrite";
  return { entity, key: mechanism, action, before, after, hidden: false };
}

function mechanismDisabled(keys: BrokerKeys, mechanism: ScramMechanism): Finding | undefined {
  const lists = [...keys.values()].filter(({ key }) => key.endsWith("sasl.enabled.mechanisms"));
  if (lists.some(({ value }) => splitList(value ?? "").includes(mechanism))) return undefined;
  return {
    code: "MECHANISM_DISABLED",
    message: `nobody can log in with this credential until a listener has ${mechanism} in sasl.enabled.mechanisms.`,
  };
}
