import { expect } from "vitest";
import { brokerResource, CORDON_KEY, changeTo, LOG_DIR_RATE_KEY, ownValue } from "../../src/model/config/keys.ts";
import type { Subject } from "./cluster-contract.ts";

/** What the executor counts on of a broker with two empty log directories, simulated or real. It leaves them in use. */
export async function checkLogDirsContract(
  { cluster, createLoadedTopic, eventually }: Omit<Subject, "stopBroker">,
  id: number,
) {
  const [first, second] = (await cluster.describeLogDirs(id)).map(({ path }) => path);
  const place = async (topic: string, dir: string) =>
    (await cluster.moveToLogDirs(id, [{ topic, partition: 0, broker: id, dir }])).map(({ error }) => error.code);
  const isIn = (topic: string, ...expected: string[]) =>
    eventually(async () => {
      const found = (await cluster.describeLogDirs(id, [{ topic, partition: 0 }])).flatMap(({ path, replicas }) =>
        replicas.map(({ future }) => (future ? `future ${path}` : path)),
      );
      expect(found.sort()).toEqual(expected.sort());
    });
  const set = async (key: string, value: string | null) => {
    const resource = brokerResource(id);
    expect(await cluster.alterConfigs([changeTo({ resource, key }, value)])).toEqual([]);
    await eventually(async () =>
      expect(ownValue((await cluster.describeConfigs(id, [resource], [key]))[0].entries, key)).toBe(value),
    );
  };

  // Left to itself, Kafka would give each directory one of these.
  expect(await place("loaded", second)).toEqual(["UNKNOWN_TOPIC_OR_PARTITION"]);
  await createLoadedTopic("loaded", [id]);
  await cluster.createTopic({ name: "arriving", replicas: [1], configs: {} });
  await eventually(async () => expect(await place("arriving", second)).toEqual(["REPLICA_NOT_AVAILABLE"]));
  await eventually(async () =>
    expect(await cluster.reassign([{ topic: "arriving", partition: 0, replicas: [1, id] }])).toEqual([]),
  );
  for (const topic of ["loaded", "arriving"]) await isIn(topic, second);
  expect(await place("loaded", "/nowhere")).toEqual(["LOG_DIR_NOT_FOUND"]);

  await set(LOG_DIR_RATE_KEY, "10");
  for (const _ of ["started", "repeated"]) expect(await place("loaded", first)).toEqual([]);
  await isIn("loaded", second, `future ${first}`);
  expect(await cluster.listReassignments()).not.toContainEqual(expect.objectContaining({ topic: "loaded" }));
  if (await cluster.canCordon()) {
    // So a move out of a cordoned directory cannot be cancelled until the cordon is lifted.
    await set(CORDON_KEY, second);
    await eventually(async () => expect(await place("loaded", second)).toEqual(["INVALID_REPLICA_ASSIGNMENT"]));
    expect((await cluster.describeLogDirs(id)).filter(({ cordoned }) => cordoned)).toMatchObject([{ path: second }]);
    await set(CORDON_KEY, null);
  }
  await eventually(async () => expect(await place("loaded", second)).toEqual([]));
  await isIn("loaded", second);

  await set(LOG_DIR_RATE_KEY, null);
  expect(await place("loaded", first)).toEqual([]);
  await isIn("loaded", first);
}
