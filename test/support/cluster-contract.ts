import { expect, test } from "vitest";
import type { Cluster } from "../../src/model/cluster/cluster.ts";
import {
  brokerResource,
  changeTo,
  FOLLOWER_LIST_KEY,
  LEADER_LIST_KEY,
  ownValue,
  RATE_KEYS,
  topicResource,
} from "../../src/model/config/keys.ts";
import type { Capabilities } from "./capabilities.ts";

/** Five brokers, of which 1 and 4 share a rack. */
export interface Subject {
  readonly cluster: Cluster;
  /** A topic of one partition that takes a long time to copy at a few bytes a second. */
  createLoadedTopic(name: string, replicas: number[]): Promise<void>;
  stopBroker(id: number): Promise<void>;
  /** Repeats an assertion until it holds, in the cluster's own time. */
  eventually(assertion: () => Promise<unknown>): Promise<unknown>;
}

/** What the executor counts on. It runs on the simulated and on the real cluster, so that they cannot drift apart. */
export function testClusterContract(subjectOf: () => Subject, capabilities: Capabilities) {
  const { kraft, cordons, listsFencedBrokers, awaitsKeptReplicas, awaitsKeptReplicasToShrink, capsMinIsr } =
    capabilities;
  const T0 = { topic: "t", partition: 0 };
  const arrange = () => {
    const subject = subjectOf();
    const { cluster, eventually } = subject;
    const valueOn = async (id: number, { resource, key }) =>
      ownValue((await cluster.describeConfigs(id, [resource], [key]))[0].entries, key);
    const set = async (id: number, ref, value: string | null) => {
      expect(await cluster.alterConfigs([changeTo(ref, value)])).toEqual([]);
      await eventually(async () => expect(await valueOn(id, ref)).toBe(value));
    };
    const settlesAt = (state: object) =>
      eventually(async () => expect((await cluster.describeTopics(["t"])).partitions).toMatchObject([state]));
    const create = async (replicas: number[]) => {
      await cluster.createTopic({ name: "t", replicas, configs: {} });
      await settlesAt({ leader: replicas[0] });
    };
    const refusals = async (replicas: number[] | null, ref = T0) =>
      (await cluster.reassign([{ ...ref, replicas }])).map(({ error }) => [error.code, error.retriable]);
    return { ...subject, valueOn, set, settlesAt, create, refusals };
  };

  test("a throttled move shows a widened list, can change its leader, and keeps that order when cancelled", async () => {
    const { cluster, createLoadedTopic, set, settlesAt, refusals, eventually } = arrange();
    await createLoadedTopic("t", [3, 1, 2]);
    const [leaderRate, followerRate] = RATE_KEYS;
    for (const id of [2, 3]) await set(id, { resource: brokerResource(id), key: leaderRate }, "10");
    await set(4, { resource: brokerResource(4), key: followerRate }, "10");
    await set(3, { resource: topicResource("t"), key: LEADER_LIST_KEY }, "0:2,0:3");
    await set(4, { resource: topicResource("t"), key: FOLLOWER_LIST_KEY }, "0:4");

    for (const _ of ["submitted", "repeated"]) {
      expect(await refusals([2, 4, 3])).toEqual([]);
      expect(await cluster.listReassignments()).toEqual([
        { ...T0, replicas: [2, 4, 3, 1], adding: [4], removing: [1] },
      ]);
    }
    await settlesAt({ replicas: [2, 4, 3, 1], leader: 3 });
    expect(await cluster.electPreferredLeaders([T0])).toEqual([]);
    await settlesAt({ leader: 2 });
    const sizeOn = async (id: number) => (await cluster.describeLogDirs(id, [T0]))[0].replicas[0].sizeBytes;
    await eventually(async () => expect(await sizeOn(4)).toBeLessThan(await sizeOn(2)));
    expect((await cluster.describeLogDirs(2, []))[0]).toMatchObject({ replicas: [], offline: false });

    for (const _ of ["cancelled", "repeated"]) expect(await refusals(null)).toEqual([]);
    expect(await cluster.listReassignments()).toEqual([]);
    await settlesAt({ replicas: [2, 3, 1], leader: 2 });

    // Kafka 3.3 in ZooKeeper mode leaves the cancelled copy on its disk, and a later move must work all the same.
    for (const key of [LEADER_LIST_KEY, FOLLOWER_LIST_KEY]) await set(4, { resource: topicResource("t"), key }, null);
    expect(await refusals([2, 3, 4])).toEqual([]);
    await settlesAt({ replicas: [2, 3, 4] });
  });

  test("a reorder is immediate and moves no leader; a move ends with the leader among the new replicas", async () => {
    const { cluster, create, settlesAt, refusals } = arrange();
    await create([1, 2, 3]);
    expect(await refusals([3, 2, 1])).toEqual([]);
    expect(await cluster.listReassignments()).toEqual([]);
    await settlesAt({ replicas: [3, 2, 1], leader: 1 });
    await refusals([4, 2, 3]);
    await settlesAt({ replicas: [4, 2, 3], leader: 4 });
    await refusals([2, 3]);
    await settlesAt({ replicas: [2, 3], leader: 2 });
  });

  test("what cannot be reassigned is refused for that partition, and an unknown topic is left out", async () => {
    const { cluster, create, refusals, set, eventually } = arrange();
    await create([1, 2, 3]);
    expect(await refusals([1, 2, 77])).toEqual([["INVALID_REPLICA_ASSIGNMENT", false]]);
    expect(await refusals([1], { topic: "missing", partition: 0 })).toEqual([["UNKNOWN_TOPIC_OR_PARTITION", true]]);
    expect(await cluster.describeTopics(["missing"])).toEqual({ partitions: [], deniedTopics: [] });
    expect(await cluster.describeConfigs(1, [topicResource("missing")])).toEqual([]);

    expect(await cluster.canCordon()).toBe(cordons);
    if (!cordons) return;
    await set(3, { resource: brokerResource(3), key: "cordoned.log.dirs" }, "*");
    await eventually(async () => expect(await refusals([3, 2, 1])).toEqual([["INVALID_REPLICA_ASSIGNMENT", false]]));
    await set(3, { resource: brokerResource(3), key: "cordoned.log.dirs" }, null);
    await eventually(async () => expect(await refusals([3, 2, 1])).toEqual([]));
  });

  test("throttle lists are appended to and subtracted from, within a size limit and never beside a wildcard", async () => {
    const { cluster, create, set, valueOn, eventually } = arrange();
    await create([1]);
    const ref = { resource: topicResource("t"), key: LEADER_LIST_KEY };
    const change = async (operation, value: string) =>
      (await cluster.alterConfigs([{ ...ref, operation, value }])).map(({ error }) => error.code);
    for (const [operation, value, result] of [
      ["append", "0:1,0:2", "0:1,0:2"],
      ["append", "0:2,0:3", "0:1,0:2,0:3"],
      ["subtract", "0:1,0:2,0:3,0:9", ""],
    ]) {
      expect(await change(operation, value)).toEqual([]);
      await eventually(async () => expect(await valueOn(1, ref)).toBe(result));
    }
    const entries = (broker: number) => Array.from({ length: 3000 }, (_, p) => `${p}:${broker}`).join();
    await set(1, ref, entries(1));
    // Kafka 3.9 calls this an unknown server error. ZooKeeper would store a value that no broker can describe.
    if (kraft)
      expect(await cluster.alterConfigs([{ ...ref, operation: "append", value: entries(2) }])).toMatchObject([
        { error: { retriable: false } },
      ]);
    await set(1, ref, "*");
    expect(await change("append", "0:1")).toEqual(["INVALID_CONFIG"]);
  });

  test("a log reads back in order, from where it was trimmed, and one that does not exist is empty", async () => {
    const { cluster, create, eventually } = arrange();
    expect(await cluster.openLog("t").read(0)).toEqual({ records: [], startOffset: 0, nextOffset: 0 });
    await create([1, 2, 3]);
    const log = cluster.openLog("t");
    await eventually(() => log.read(0));
    for (const value of ["a", "b", "c"]) await log.append(value);
    await log.trim(1);
    expect(await log.read(0)).toEqual({
      records: [
        { offset: 1, value: "b" },
        { offset: 2, value: "c" },
      ],
      startOffset: 1,
      nextOffset: 3,
    });
    await expect(log.append("x".repeat(2 * 1024 ** 2))).rejects.toMatchObject({
      code: "MESSAGE_TOO_LARGE",
      retriable: false,
    });
  });

  test("a min ISR above the replica count stops writes only where Kafka does not cap it", async () => {
    const { cluster, settlesAt, eventually } = arrange();
    await cluster.createTopic({ name: "t", replicas: [1], configs: { "min.insync.replicas": "2" } });
    await settlesAt({ leader: 1 });
    const log = cluster.openLog("t");
    await eventually(() => log.read(0));
    expect(await log.append("a").catch(({ code }) => code)).toBe(capsMinIsr ? undefined : "NOT_ENOUGH_REPLICAS");
  });

  test("a broker that is down stays registered under KRaft, takes no config, and holds up the moves that need it", async () => {
    const { cluster, create, settlesAt, stopBroker, refusals, eventually } = arrange();
    await create([5, 2, 3]);
    await cluster.createTopic({ name: "shrinking", replicas: [2, 3, 5], configs: {} });
    await stopBroker(5);
    await settlesAt({ leader: 2, isr: [2, 3] });
    await eventually(async () => {
      const { brokers } = await cluster.describeBrokers();
      expect(brokers.filter(({ id }) => id === 5).map(({ live }) => live)).toEqual(listsFencedBrokers ? [false] : []);
    });
    expect(await cluster.isRegistered(5)).toBe(kraft ? true : undefined);
    expect((await cluster.describeQuorum()).voters.length > 0).toBe(kraft);
    const [{ error }] = await cluster.alterConfigs([changeTo({ resource: brokerResource(5), key: RATE_KEYS[0] }, "1")]);
    expect(error).toMatchObject({ code: "UNREACHABLE", retriable: true });

    await refusals([5, 2, 4]);
    await eventually(async () => expect((await cluster.describeTopics(["t"])).partitions[0].isr).toContain(4));
    expect(await cluster.listReassignments()).toHaveLength(Number(awaitsKeptReplicas));

    expect(await refusals([2, 5], { topic: "shrinking", partition: 0 })).toEqual([]);
    const listed = await cluster.listReassignments();
    expect(listed.some(({ topic }) => topic === "shrinking")).toBe(awaitsKeptReplicasToShrink);
  });
}
