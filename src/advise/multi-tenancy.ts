import { BYTE_RATE_KEYS, QuotaTable } from "../model/config/quotas.ts";
import { brokersPhrase } from "../model/words.ts";
import { AUTHORIZER_KEY, AUTO_CREATE_KEY, type ClusterFacts, needsCluster, ROLES_KEY } from "./cluster-facts.ts";
import { commandLine } from "./commands.ts";
import { type Fault, faultIf, type Rule } from "./rule.ts";

const EXAMPLE_QUOTA_BYTES_PER_SEC = 50_000_000;

function brokerSettingRule(
  id: string,
  key: string,
  value: string,
  faultOf: (facts: ClusterFacts) => Omit<Fault, "evidence">,
): Rule<ClusterFacts> {
  return {
    id,
    severity: "info",
    gap: (facts) =>
      needsCluster(facts) ??
      ([...(facts.live?.brokerConfigs.values() ?? [])].some((configs) => configs.has(key))
        ? undefined
        : "The brokers do not show the setting."),
    check(facts) {
      const ids = [...(facts.live?.brokerConfigs ?? [])].filter(([, own]) => own.get(key) === value).map(([id]) => id);
      return faultIf(ids.length > 0 ? [`${brokersPhrase(ids)}: ${key} is ${value || "not set"}`] : [], faultOf(facts));
    },
  };
}

/** These find Kafka's defaults, which suit a cluster with one team on it, so they fail no check. */
export const MULTI_TENANCY_RULES: readonly Rule<ClusterFacts>[] = [
  brokerSettingRule("NO_AUTHORIZER", AUTHORIZER_KEY, "", ({ live }) => {
    const usesZooKeeper = [...(live?.brokerConfigs.values() ?? [])].some((own) => own.get(ROLES_KEY) === "");
    const [nodes, authorizer] = usesZooKeeper
      ? ["broker", "kafka.security.authorizer.AclAuthorizer"]
      : ["KRaft broker and controller", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"];
    return {
      message: "There is no authorizer, so any client may read, write or delete any topic.",
      fix: `If the cluster is shared, set this on every ${nodes}. Name their own principals in super.users first, and keep the second line until every client has its ACLs.`,
      settings: [`${AUTHORIZER_KEY}=${authorizer}`, "allow.everyone.if.no.acl.found=true"],
    };
  }),
  brokerSettingRule("AUTO_TOPIC_CREATION", AUTO_CREATE_KEY, "true", () => ({
    message: "Topics are created on first use, so a client's typing mistake becomes a topic with default settings.",
    fix: "If the cluster is shared, set this in every broker's server.properties, and restart them in turn.",
    settings: [`${AUTO_CREATE_KEY}=false`],
  })),
  {
    id: "NO_DEFAULT_QUOTA",
    severity: "info",
    gap: (facts) => needsCluster(facts) ?? (facts.live?.quotas ? undefined : "The cluster does not list its quotas."),
    check({ live, repeated }) {
      if (!live?.quotas) return undefined;
      const table = new QuotaTable(live.quotas);
      const missing = BYTE_RATE_KEYS.filter((key) => table.matches({}, key).length === 0);
      const pairs = missing.map((key) => `${key}=${EXAMPLE_QUOTA_BYTES_PER_SEC}`).join();
      const entity = ["--entity-type", "clients", "--entity-default"];
      return faultIf(
        missing.map((key) => `no default user or client id has a ${key}`),
        {
          message: "There is no default quota, so one client can take all of a broker's bandwidth.",
          fix: "If the cluster is shared, set one above what your busiest client needs. This allows each client id 50 MB/s on each broker:",
          commands: [commandLine(repeated, "kafka-configs", "--alter", ...entity, "--add-config", pairs)],
        },
      );
    },
  },
];
