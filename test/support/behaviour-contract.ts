import { expect, test } from "vitest";
import {
  brokerResource,
  changeTo,
  FOLLOWER_LIST_KEY,
  FOLLOWER_RATE_KEY,
  ownValue,
  topicResource,
} from "../../src/model/config/keys.ts";
import type { Subject } from "./cluster-contract.ts";

const MIB = 1024 ** 2;
const T0 = { topic: "t", partition: 0 };

/** Three brokers that check their leaders every few seconds, under a policy against throttles on "managed" topics. */
export interface BehavingSubject extends Subject {
  startBroker(id: number): Promise<unknown>;
  deleteTopic(name: string): Promise<unknown>;
  /** Adds a few MiB to the one partition of a topic. */
  write(name: string): Promise<unknown>;
  sleep(ms: number): Promise<unknown>;
  /** Whether broker 3 has a disk to itself, so that its free space is exact. */
  readonly hasOwnDisk: boolean;
}

/** What Kafka does by itself, or slowly. It runs on the simulated and on a real cluster, like the cluster's contract. */
export function testBehaviourContract(subjectOf: () => BehavingSubject) {
  const arrange = () => {
    const subject = subjectOf();
    const { cluster, eventually } = subject;
    const stateOf = async () => (await cluster.describeTopics(["t"])).partitions[0];
    const sizeOn = async (id: number) => (await cluster.describeLogDirs(id, [T0]))[0].replicas[0]?.sizeBytes;
    const settlesAt = (state: object) => eventually(async () => expect(await stateOf()).toMatchObject(state));
    const throttleFetching = async (id: number) => {
      const changes = [
        changeTo({ resource: brokerResource(id), key: FOLLOWER_RATE_KEY }, "10"),
        changeTo({ resource: topicResource("t"), key: FOLLOWER_LIST_KEY }, `0:${id}`),
      ];
      expect(await cluster.alterConfigs(changes)).toEqual([]);
      await eventually(async () => {
        const described = await cluster.describeConfigs(
          id,
          changes.map(({ resource }) => resource),
        );
        expect(changes.map(({ key }, at) => ownValue(described[at].entries, key))).toEqual(["10", `0:${id}`]);
      });
    };
    return { ...subject, stateOf, sizeOn, settlesAt, throttleFetching };
  };

  test("a restarted broker is in sync once it has caught up, and is then given its leadership back", async () => {
    const { createLoadedTopic, stopBroker, startBroker, write, settlesAt, sizeOn } = arrange();
    await createLoadedTopic("t", [2, 1]);
    await stopBroker(2);
    await settlesAt({ leader: 1, isr: [1] });
    await write("t");
    const sizeBytes = await sizeOn(1);
    await startBroker(2);
    await settlesAt({ isr: expect.arrayContaining([2]) });
    expect(await sizeOn(2)).toBe(sizeBytes);
    await settlesAt({ leader: 2 });
  });

  test("a throttle lets a whole fetch through at any rate, and a cancelled copy keeps its room for a while", async () => {
    const { cluster, createLoadedTopic, throttleFetching, sizeOn, eventually, sleep, hasOwnDisk } = arrange();
    const freeBytes = async () => (await cluster.describeLogDirs(3, []))[0].volume.usableBytes;
    await createLoadedTopic("t", [1]);
    await throttleFetching(3);
    await cluster.reassign([{ ...T0, replicas: [3] }]);
    await eventually(async () => expect(await sizeOn(3)).toBeGreaterThan(0));
    await sleep(2000);
    const [copiedBytes, freeBefore] = [await sizeOn(3), await freeBytes()];
    expect(copiedBytes / MIB).toSatisfy((mib: number) => mib > 0.5 && mib < 1.01);

    await cluster.reassign([{ ...T0, replicas: null }]);
    await eventually(async () => expect(await sizeOn(3)).toBeUndefined());
    await sleep(2000);
    if (hasOwnDisk) expect((await freeBytes()) - freeBefore).toBeLessThan(copiedBytes / 2);
  });

  test("a policy refuses a config when it is validated and when it is set, and a topic made again has a new id", async () => {
    const { cluster, stateOf, settlesAt, deleteTopic, eventually } = arrange();
    for (const name of ["managed", "t"]) await cluster.createTopic({ name, replicas: [1], configs: {} });
    await settlesAt({ leader: 1 });
    const listOf = (topic: string) => changeTo({ resource: topicResource(topic), key: FOLLOWER_LIST_KEY }, "0:2");
    for (const validateOnly of [true, false])
      expect(await cluster.alterConfigs([listOf("managed")], { validateOnly })).toMatchObject([
        { error: { code: "POLICY_VIOLATION", retriable: false } },
      ]);
    expect(await cluster.alterConfigs([listOf("t")], { validateOnly: true })).toEqual([]);

    const { topicId } = await stateOf();
    expect(ownValue((await cluster.describeConfigs(1, [topicResource("t")]))[0].entries, FOLLOWER_LIST_KEY)).toBeNull();
    await deleteTopic("t");
    await eventually(async () => expect(await stateOf()).toBeUndefined());
    await cluster.createTopic({ name: "t", replicas: [1], configs: {} });
    await settlesAt({ topicId: expect.any(String) });
    expect([topicId, (await stateOf()).topicId]).toEqual([expect.any(String), expect.not.stringContaining(topicId)]);
  });
}
