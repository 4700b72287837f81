import type { ConfigAdmin } from "../model/config/admin.ts";
import { type Edit, isDefaultBroker } from "../model/config/entities.ts";
import { ENABLE_KEY } from "../model/config/other-balancer.ts";
import { OperatorError } from "../model/errors.ts";
import { listed } from "../model/words.ts";
import type { ConfigsContext } from "./context.ts";

/** On Confluent Platform, a `confluent.balancer.*` key could be meant for the brokers' own balancer or for ours. */

export const BALANCERS = ["confluent", "ballast"] as const;
export type BalancerName = (typeof BALANCERS)[number];

/**
 * Undefined where the brokers have none: they hide the value of a key that they do not define, even one that is set.
 * A user who may not read their configs may not change them either, and so can only mean ours.
 */
export async function confluentBalancer(admin: ConfigAdmin): Promise<"on" | "off" | undefined> {
  const brokers = (await admin.names("brokers")).map((name) => ({ type: "brokers", name }) as const);
  let failure: unknown;
  for (const broker of brokers) {
    const [{ configs = [], error = undefined } = {}] = await admin.describe([broker], [ENABLE_KEY]);
    if (error?.code.endsWith("AUTHORIZATION_FAILED")) return undefined;
    failure = error;
    if (error) continue;
    const value = configs.find(({ key }) => key === ENABLE_KEY)?.value;
    return value ? (value === "true" ? "on" : "off") : undefined;
  }
  if (failure) throw failure;
  return undefined;
}

/** Who gets these changes, which are those of balancer keys on brokers. `hasConfluent` is false on Apache Kafka. */
export async function recipientsOf(
  { admin, balancer, reporter }: ConfigsContext,
  named: readonly Edit[],
): Promise<{ recipients: readonly BalancerName[]; hasConfluent: boolean }> {
  const hasConfluent = (await confluentBalancer(admin)) !== undefined;
  if (!hasConfluent && balancer === "confluent")
    throw new OperatorError({
      code: "NO_SUCH_BALANCER",
      message: `The brokers show no ${ENABLE_KEY}, so they have no balancer of Confluent's. Nothing has changed.`,
      next: "Leave out --balancer to change kafka-ballast's settings. On Confluent Platform, this user needs AlterConfigs on the cluster.",
    });
  if (balancer || !hasConfluent) return { recipients: [balancer ?? "ballast"], hasConfluent };

  // Whoever wants balancing stopped must not be left with one balancer running.
  const unclear = named.flatMap(({ entity, values }) =>
    [...values].flatMap(([key, value]) =>
      isDefaultBroker(entity) && key === ENABLE_KEY && value?.trim().toLowerCase() === "false" ? [] : key,
    ),
  );
  if (unclear.length > 0)
    throw new OperatorError({
      code: "WHICH_BALANCER",
      message: `These brokers have Confluent's own balancer, so ${listed(unclear)} could be meant for it or for kafka-ballast's. Nothing has changed.`,
      next: "Add --balancer confluent or --balancer ballast.",
    });
  reporter.note(`${ENABLE_KEY}=false goes to both balancers: Confluent's, and then kafka-ballast's.`);
  return { recipients: BALANCERS, hasConfluent };
}
