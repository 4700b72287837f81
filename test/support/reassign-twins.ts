import { expect, test } from "vitest";
import { createTopic, eventually, fill } from "./clients.ts";
import { twins } from "./differential.ts";
import { scratchFile } from "./scratch.ts";
import { type Lab, MIB } from "./shared-kafka.ts";

export const FILE = "--reassignment-json-file";

/** The flag and a file for entries of the form [topic, partition, replicas, log directories]. */
export function planFlag(...entries: [string, number, number[], string[]?][]) {
  const partitions = entries.map(([topic, partition, replicas, log_dirs]) => ({
    topic,
    partition,
    replicas,
    log_dirs,
  }));
  return [FILE, scratchFile("plan.json", { version: 1, partitions })];
}

/** Once every broker shows the same, so that neither tool reads a stale view. */
export async function stateOf(lab: Lab) {
  const read = async () => ({
    configs: await lab.configs(),
    moving: (await lab.wire.listReassignments())
      .map(({ topic, partition, replicas }) => `${topic}-${partition} ${replicas}`)
      .sort(),
    layout: (await lab.partitions())
      .map(({ topic, partition, replicas }) => `${topic}-${partition} ${replicas}`)
      .sort(),
  });
  return eventually(async () => {
    const state = await read();
    expect(state.layout).toEqual(expect.arrayContaining(state.moving));
    expect(await read()).toEqual(state);
    return state;
  });
}

/** A whole move with the tools taking turns, for each version of Kafka. */
export function testTakingTurns(lab: Lab) {
  test("either tool lists, verifies and cancels what the other began, with the same words and the same result", async () => {
    const { apache, ours, same } = twins(lab.kafka, "reassign-partitions");
    await createTopic(lab.kafka, "orders", [
      [1, 2, 3],
      [2, 3, 1],
      [3, 1, 2],
    ]);
    await fill(lab.kafka, "orders", 2, 6 * MIB);
    const expectNothingLost = await lab.underTraffic("orders", 3);
    const plan = planFlag(["orders", 1, [2, 3, 4]], ["orders", 0, [1, 2, 5]], ["orders", 2, [3, 1, 2]]);
    const before = await stateOf(lab);
    // Kafka 3 prints no directories in the assignment to roll back to.
    const comparable = ({ code, stdout }) => ({
      code,
      stdout: lab.kafka.version.startsWith("3.") ? stdout.replace(/"\/[^"]*"/g, '"any"') : stdout,
    });

    const turns = [];
    for (const [first, second] of [
      [apache, ours],
      [ours, apache],
    ]) {
      const executed = comparable(await first("--execute", ...plan, "--throttle", "1"));
      await eventually(async () => Object.keys(await lab.configs()).length === 12);
      const during = await stateOf(lab);
      const { ours: listed } = await same("--list");
      expect(listed.stdout).toContain("orders-0: replicas: 1,2,5,3. adding: 5. removing: 3.");
      expect((await same("--verify", ...plan)).ours.stdout).toContain("orders-1 is still in progress");
      const cancelled = comparable(await second("--cancel", ...plan));
      await eventually(async () => expect(await stateOf(lab)).toEqual(before));
      turns.push({ executed, during, cancelled });
    }
    expect(turns[1]).toEqual(turns[0]);
    expect(turns[1].during.configs["topic orders follower.replication.throttled.replicas"]).toBe("0:5,1:4");
    expect(turns[1].cancelled.stdout).toContain(
      "Successfully cancelled partition reassignments for: orders-0,orders-1",
    );

    expect((await ours("--execute", ...plan, "--throttle", "100MB")).code).toBe(0);
    const waited = await ours("--verify", ...plan, "--wait", "--preserve-throttles");
    expect([waited.code, Object.keys(await lab.configs()).length]).toEqual([0, 12]);
    const verified = await apache("--verify", ...plan);
    await eventually(async () => expect(await lab.configs()).toEqual({}));
    expect(comparable(await ours("--verify", ...plan))).toEqual(comparable(verified));
    expect(verified.stdout).toContain("orders-0 is completed");
    await expectNothingLost();
  });
}
