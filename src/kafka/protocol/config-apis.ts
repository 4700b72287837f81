import {
  api,
  array,
  bool,
  float64,
  int8,
  int16,
  int32,
  nullableArray,
  nullableBytes,
  nullableString,
  since,
  string,
  struct,
  structs,
} from "./schema.ts";

const result = { errorCode: int16, errorMessage: nullableString };
const entity = structs({ type: string, name: nullableString });
const credential = { user: string, mechanism: int8 };

export const describeClientQuotas = api(
  { name: "DescribeClientQuotas", key: 48, versions: [0, 1], flexibleSince: 1 },
  { components: structs({ type: string, matchType: int8, match: nullableString }), strict: bool },
  {
    throttleMs: int32,
    ...result,
    entries: nullableArray(struct({ entity, values: structs({ key: string, value: float64 }) })),
  },
);

export const alterClientQuotas = api(
  { name: "AlterClientQuotas", key: 49, versions: [0, 1], flexibleSince: 1 },
  { entries: structs({ entity, ops: structs({ key: string, value: float64, remove: bool }) }), validateOnly: bool },
  { throttleMs: int32, entries: structs({ ...result, entity }) },
);

export const describeUserScramCredentials = api(
  { name: "DescribeUserScramCredentials", key: 50, versions: [0, 0], flexibleSince: 0 },
  { users: nullableArray(struct({ name: string })) },
  {
    throttleMs: int32,
    ...result,
    results: structs({ user: string, ...result, credentials: structs({ mechanism: int8, iterations: int32 }) }),
  },
);

export const alterUserScramCredentials = api(
  {
    name: "AlterUserScramCredentials",
    key: 51,
    versions: [0, 0],
    flexibleSince: 0,
    needs: "Kafka 3.5 or newer, or ZooKeeper mode",
  },
  {
    deletions: structs(credential),
    upsertions: structs({ ...credential, iterations: int32, salt: nullableBytes, saltedPassword: nullableBytes }),
  },
  { throttleMs: int32, results: structs({ user: string, ...result }) },
);

/** Version 0 (Kafka 3.7) lists client-metrics subscriptions only; version 1 (4.1, KIP-1142) lists any type. */
export const listConfigResources = api(
  {
    name: "ListConfigResources",
    key: 74,
    versions: [0, 1],
    flexibleSince: 0,
    needs: "Kafka 3.7 or newer in KRaft mode",
  },
  { types: since(1, array(int8), []) },
  { throttleMs: int32, errorCode: int16, resources: structs({ name: string, type: since(1, int8, 0) }) },
);

/** Never sent. That a server offers this version shows that it runs Kafka 3.9 or newer. */
export const fetchOfKafka39 = api({ name: "Fetch", key: 1, versions: [17, 2 ** 15 - 1] }, {}, {});
