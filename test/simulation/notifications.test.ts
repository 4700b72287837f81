import { expect, test } from "vitest";
import { ClusterError } from "../../src/model/errors.ts";
import { HOUR, levelWorld, MINUTE, ON, startService } from "../support/simulated-service.ts";

const ARGS = `${ON} --notify-url http://127.0.0.1/s3cr3t`;

/** Services that post to one receiver. */
function notifying(world = levelWorld(), answer = async (_signal: AbortSignal) => undefined) {
  const posts = [];
  const webhook = (body: string, signal: AbortSignal) => posts.push(JSON.parse(body)) && answer(signal);
  const serve = (more = "", options = {}) => startService(world, ARGS + more, { webhook, ...options });
  return { world, posts, serve, heard: () => posts.map(({ kind, event }) => `${kind} ${event}`) };
}

async function pair(world = levelWorld()) {
  const all = notifying(world);
  const leader = all.serve();
  await leader.said("LEADING");
  const standby = all.serve();
  await standby.said("STANDING_BY");
  return { ...all, leader, standby };
}

test("a task's beginning and end are posted once by two services, as the log has them", async () => {
  const { world, posts, heard, leader } = await pair();
  world.kafka.startBroker(7, "zone-a");
  await world.clock.sleep(5 * MINUTE);
  expect(heard()).toEqual(["begun TASK_BEGUN", "ended OPERATION_ENDED"]);
  expect(posts).toMatchObject(leader.events("TASK_BEGUN", "OPERATION_ENDED"));
  expect(posts[1].text).toBe(
    `kafka-balancer, cluster ${posts[1].cluster_id}: The filling of broker 7 has ended: finished.`,
  );
});

test("a typed removal is posted too, also where its command borrows the lease, and one that waits needs a person", async () => {
  const { world, heard } = await pair();
  await world.run("--broker-id 4 --delete --shutdown-command stop");
  await world.clock.sleep(MINUTE);
  // It ends when the broker is empty, and again when the command has stopped it.
  expect(heard()).toEqual(["begun OPERATION_TAKEN_ON", "ended OPERATION_ENDED", "ended OPERATION_ENDED"]);
  await world.run("--broker-id 5 --delete");
  await world.clock.sleep(MINUTE);
  expect(heard().slice(3)).toEqual(["begun OPERATION_TAKEN_ON", "needs_attention OPERATION_ENDED"]);
});

test("after the leader's crash, the standby tells the rest", async () => {
  const { world, heard, leader } = await pair();
  world.kafka.startBroker(7, "zone-a");
  await world.until(() => world.moving().length > 0);
  leader.kill();
  await world.clock.sleep(5 * MINUTE);
  expect(heard()).toEqual(["begun TASK_BEGUN", "begun OPERATION_TAKEN_ON", "ended OPERATION_ENDED"]);
});

test("a rack that is down needs a person, and its name stays text in Slack", async () => {
  const world = levelWorld();
  for (const id of [1, 4]) world.kafka.brokers.get(id).rack = "<!channel>&";
  const { posts, heard } = await pair(world);
  for (const id of [1, 4]) world.kafka.stopBroker(id);
  await world.clock.sleep(5 * MINUTE);
  expect(heard()).toEqual(["needs_attention RACK_DOWN"]);
  expect(posts[0].message).toContain("rack <!channel>&,");
  expect(posts[0].text).toMatch(/^Needs attention: .* rack &lt;!channel&gt;&amp;,.*\nBring them back/);
});

test("a task that fails again and again is posted once an hour at most", async () => {
  const { world, heard, serve } = notifying();
  world.kafka.brokers.get(1).diskBytes = 1300 * 1024 ** 2;
  const service = serve(" --override exclude.topic.names=orders");
  await world.clock.sleep(10 * MINUTE);
  expect(service.events("TASK_FAILED").length).toBeGreaterThan(3);
  expect(heard()).toEqual(["needs_attention TASK_FAILED"]);
});

test("a standby that loses the cluster says so, but not of a moment's silence", async () => {
  const { world, heard, serve } = notifying();
  await serve().said("LEADING");
  let isCut = false;
  const cut = new ClusterError({ code: "UNREACHABLE", message: "No broker answers." }, { retriable: true });
  await serve("", { intercept: async (_, perform) => (isCut ? Promise.reject(cut) : perform()) }).said("STANDING_BY");
  for (const [cutMs, expected] of [
    [5000, []],
    [2 * HOUR, ["needs_attention UNREACHABLE"]],
  ] as const) {
    isCut = true;
    await world.clock.sleep(cutMs);
    isCut = false;
    await world.clock.sleep(MINUTE);
    expect(heard()).toEqual(expected);
  }
});

test("a receiver that never answers delays no step, and the exit by a second", async () => {
  async function timesWith(answer) {
    const { world, serve } = notifying(levelWorld(), answer);
    world.kafka.startBroker(7, "zone-a");
    const service = serve();
    await world.clock.sleep(10 * MINUTE);
    const stoppedAtMs = world.clock.monotonicMs();
    const { code } = await service.stop();
    const times = service.events("TASK_BEGUN", "OPERATION_ENDED", "STOPPED").map(({ time }) => time);
    return {
      code,
      times,
      exitMs: world.clock.monotonicMs() - stoppedAtMs,
      lost: service.events("NOTIFY_FAILED").length,
    };
  }
  const quick = await timesWith(async () => undefined);
  expect(quick).toMatchObject({ code: 0, lost: 0, times: { length: 3 } });
  expect(await timesWith(() => new Promise(() => {}))).toEqual({ ...quick, exitMs: quick.exitMs + 1000, lost: 2 });
});

test.for([
  [true, 4],
  [false, 1],
] as const)(
  "a failure that may pass (%s) is tried %i times, in order, and logged without the URL",
  async ([retriable, tries]) => {
    const { world, heard, serve } = notifying(levelWorld(), async () => ({
      reason: "it answered HTTP 503",
      retriable,
    }));
    world.kafka.startBroker(7, "zone-a");
    const service = serve();
    await world.clock.sleep(10 * MINUTE);
    expect(heard()).toEqual(["begun TASK_BEGUN", "ended OPERATION_ENDED"].flatMap((one) => Array(tries).fill(one)));
    expect(service.events("NOTIFY_FAILED")).toHaveLength(2);
    expect(service.output.stdout).not.toContain("s3cr3t");
  },
);
