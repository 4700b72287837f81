import type { Quota } from "../../src/model/config/quotas.ts";

const BROKER_KEYS = ["log.retention.ms", "log.roll.ms", "num.network.threads", "max.connections.per.ip"];

/** Configs in memory, by "type name", as in "brokers 2" or "brokers null". It validates nothing, and lists what it is sent. */
export function fakeConfigAdmin(own: Record<string, Record<string, string>> = {}, quotas: Quota[] = []) {
  const sent: unknown[] = [];
  const stored = { "brokers 1": {}, "topics orders": {}, ...own };
  const config = (key: string, value: string, isOwn: boolean) =>
    ({ key, value, own: isOwn, source: "UNKNOWN", kind: "text", sensitive: false, synonyms: [] }) as const;
  const names = async (type: string) =>
    Object.keys(stored).flatMap((id) => (id.startsWith(`${type} `) && !id.endsWith(" null") ? id.split(" ")[1] : []));
  const configsOf = ({ type, name }) => {
    const values = stored[`${type} ${name}`] ?? {};
    const defaults = type === "topics" ? ["flush.ms"] : name === null ? [] : BROKER_KEYS;
    return [
      ...defaults.filter((key) => !(key in values)).map((key) => config(key, "1", false)),
      ...Object.entries(values).map(([key, value]) => config(key, value, true)),
    ];
  };
  return {
    sent,
    reachesBrokers: true,
    names,
    exists: async () => true,
    replicationFactors: async () => new Map(),
    describe: async (resources) => resources.map((resource) => ({ resource, configs: configsOf(resource) })),
    capsMinIsr: async () => true,
    describeQuotas: async (filter?) => {
      sent.push(filter);
      return quotas;
    },
    describeCredentials: async () => [],
    async alter(edits, mode) {
      sent.push(edits.map(({ entity, values }) => [mode, entity, [...values]]));
      return [];
    },
    alterCredential: async (edit) => void sent.push(edit),
    honoursDefaultRates: async () => true,
    close() {},
  };
}
