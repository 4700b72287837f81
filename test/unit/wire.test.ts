import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { FRAME_LIMIT_BYTES } from "../../src/kafka/connection/channel.ts";
import { Link } from "../../src/kafka/connection/link.ts";
import { kafkajs } from "../../src/kafka/kafkajs-private.ts";
import * as apis from "../../src/kafka/protocol/admin-apis.ts";
import { listConfigResources } from "../../src/kafka/protocol/config-apis.ts";
import * as groupApis from "../../src/kafka/protocol/group-apis.ts";
import * as recordApis from "../../src/kafka/protocol/record-apis.ts";
import * as sessionApis from "../../src/kafka/protocol/session-apis.ts";
import { decodeBatches, encodeBatch } from "../../src/kafka/topic-log.ts";
import { answerTo, bytes, listen, VERSIONS } from "../support/mock-broker.ts";

const require = createRequire(import.meta.url);
const SETTINGS = { bootstrap: [], clientId: "test", requestTimeoutMs: 300 };

describe("the codec", () => {
  test("a cancel is a null list, and not an empty one", () => {
    const request = { timeoutMs: 1, topics: [{ name: "a", partitions: [{ index: 2, replicas: null }] }] };
    expect(apis.alterPartitionReassignments.encode(request, 0)).toEqual(
      bytes("00 00000001 02 0261 02 00000002 00 00 00 00"),
    );
  });

  test("a voter is named by its id and its directory", () => {
    const request = { clusterId: null, voterId: 4, directoryId: "AAECAwQFBgcICQoLDA0ODw" };
    expect(apis.removeRaftVoter.encode(request, 0)).toEqual(
      bytes("00 00 00000004 000102030405060708090a0b0c0d0e0f 00"),
    );
  });

  test("a request has the bytes that kafkajs's own encoder gives it", async () => {
    const theirs = require("kafkajs/src/protocol/requests/metadata/v6/request")({
      topics: ["a", "é"],
      allowAutoTopicCreation: false,
    });
    const request = {
      topics: [{ name: "a" }, { name: "é" }],
      allowAutoTopicCreation: false,
      includeClusterOperations: true,
      includeTopicOperations: true,
    };
    expect(apis.metadata.encode(request, 6)).toEqual((await theirs.encode()).buffer);
  });

  const features = bytes("0000 01 00000000 02 63 03 070707 02 08 02 026d 001e 0001 00");
  test("known tags are read and unknown ones skipped", () => {
    expect(apis.apiVersions.decode(features, 3).finalizedFeatures).toEqual([{ name: "m", maxLevel: 30, minLevel: 1 }]);
  });

  test("a response that is cut short, too long or random is an error, never a wrong answer or a hang", () => {
    for (let size = 0; size < features.length; size++)
      expect(() => apis.apiVersions.decode(features.subarray(0, size), 3)).toThrow(RangeError);
    expect(() => apis.apiVersions.decode(Buffer.concat([features, Buffer.of(0)]), 3)).toThrow("left over");
    fc.assert(
      fc.property(
        fc.constantFrom(...Object.values({ ...apis, ...groupApis, ...recordApis, ...sessionApis })),
        fc.uint8Array({ minLength: 40, maxLength: 200 }),
        fc.nat(1),
        (api, noise, end) => {
          expect(() => api.decode(Buffer.from(noise), api.versions[end])).toThrow(RangeError);
        },
      ),
      { seed: 1, numRuns: 1000 },
    );
  });

  test("record batches read back, and a cut-off one is left for the next fetch", async () => {
    const [first, second] = [await encodeBatch("één"), await encodeBatch("two")];
    second.writeBigInt64BE(1n);
    const both = Buffer.concat([first, second]);
    expect(await decodeBatches(both, 1)).toEqual({ records: [{ offset: 1, value: "two" }], nextOffset: 2 });
    expect(await decodeBatches(both.subarray(0, -1), 0)).toEqual({
      records: [{ offset: 0, value: "één" }],
      nextOffset: 1,
    });
  });
});

async function linkTo(serve, settings = SETTINGS) {
  const link = new Link(await listen(serve), settings);
  onTestFinished(() => link.close());
  return link;
}

/** Gives its versions, and leaves the next request to `answer`. */
const afterVersions = (answer) => (socket) =>
  socket.once("data", (greeting) => {
    socket.write(answerTo(greeting, VERSIONS));
    socket.once("data", (request) => answer(socket, request));
  });
const answerVersionsOnly = afterVersions(() => {});

test("the private files of kafkajs that we use are as we expect, and only our instances are patched", async () => {
  expect(require("../../package.json").devDependencies.kafkajs).toBe("2.2.4");
  expect(require("kafkajs/package.json").version).toBe("2.2.4");
  const users = readdirSync("src", { recursive: true }).filter(
    (file) => file.endsWith(".ts") && /"kafkajs[/"]/.test(readFileSync(`src/${file}`, "utf8")),
  );
  expect(users).toEqual(["kafka/kafkajs-private.ts", "kafka/untyped-files.d.ts"]);
  for (const [file, loaded] of Object.entries(kafkajs)) expect(loaded, file).toBe(require(`kafkajs/src/${file}`));

  const { prototype } = require("kafkajs/src/network/requestQueue");
  const unpatched = prototype.scheduleCheckPendingRequests;
  const link = await linkTo(answerVersionsOnly);
  await link.ready;
  expect(link.versionOf(apis.unregisterBroker)).toBe(0);
  // The idle timer that the patch is there to stop.
  expect(link.channel.connection.requestQueue.throttleCheckTimeoutId).toBeNull();
  expect(prototype.scheduleCheckPendingRequests).toBe(unpatched);
});

describe("a link", () => {
  test("names a request that the server lacks, and closes when one goes unanswered", async () => {
    const link = await linkTo(answerVersionsOnly);
    await expect(link.send(apis.describeCluster, {})).rejects.toMatchObject({
      code: "UNSUPPORTED_REQUEST",
      retriable: false,
    });
    await expect(link.send(apis.unregisterBroker, { brokerId: 1 })).rejects.toMatchObject({
      message: expect.stringContaining("no answer"),
      retriable: true,
    });
    expect(link.closed).toBe(true);
  });

  test("waits out a client quota apart from its time-out, and names one that is too long to wait for", async () => {
    const throttlesMs = [2 * SETTINGS.requestTimeoutMs, 3_600_000];
    const link = await linkTo(
      afterVersions(function answer(socket, request) {
        const throttleMs = throttlesMs.shift();
        socket.write(answerTo(request, bytes(`00 ${throttleMs.toString(16).padStart(8, "0")} 0000 00 00`)));
        // A request that comes too early is never answered.
        if (throttlesMs.length > 0)
          setTimeout(() => socket.once("data", (next) => answer(socket, next)), throttleMs / 2);
      }),
    );
    const send = () => link.send(apis.unregisterBroker, { brokerId: 1 });
    for (const _ of ["throttled", "held back"]) expect(await send()).toMatchObject({ errorCode: 0 });
    await expect(send()).rejects.toMatchObject({ code: "OVER_QUOTA", retriable: true });
    expect(link.closed).toBe(false);
  });

  test("names the Kafka that a request needs, where one that we support lacks it", async () => {
    const link = await linkTo(answerVersionsOnly);
    await expect(link.send(listConfigResources, {})).rejects.toMatchObject({
      findings: [{ next: expect.stringContaining("Kafka 3.7") }],
    });
  });

  test.each([
    ["hangs up", (socket) => socket.end(), "closed the connection"],
    ["sends a negative length", (socket) => socket.write(bytes("ffffffff 00")), "not one that Kafka gives"],
    ["is a web server", (socket) => socket.write("HTTP/1.1 400 Bad Request\r\n"), "not one that Kafka gives"],
    ["opens with a megabyte", (socket) => socket.write(bytes("00100000")), "not one that Kafka gives"],
  ])("fails cleanly when the server %s", async (_, serve, cause) => {
    await expect((await linkTo(serve)).ready).rejects.toThrow(cause);
  });
});

describe("frames", () => {
  const answer = bytes("00 00000000 0000 06 68656c6c6f 00");
  /** Waiting out this time-out would fail the test, so what ends a call here is the frame. */
  const PATIENT = { ...SETTINGS, requestTimeoutMs: 3_600_000 };
  const cuts = fc.array(fc.nat(answer.length + 8), { maxLength: 4 });

  /** Sends `frameFor(request)` in pieces, and then hangs up or stays silent. */
  async function exchange(frameFor, cutsAt: number[], { hangUp = false } = {}) {
    const serve = async (socket, request) => {
      const frame = frameFor(request);
      const edges = [0, ...cutsAt.toSorted((a, b) => a - b), frame.length];
      for (let index = 1; index < edges.length; index++) {
        socket.write(frame.subarray(edges[index - 1], edges[index]));
        await nextTurn().then(nextTurn);
      }
      if (hangUp) socket.end();
    };
    const link = await linkTo(afterVersions(serve), PATIENT);
    const outcome = await link.send(apis.unregisterBroker, { brokerId: 1 }).catch((error) => error);
    const { closed } = link;
    link.close();
    return { outcome, closed };
  }
  const check = (property) => fc.assert(property, { seed: 1, numRuns: 60 });

  test("one that arrives in any pieces reads the same", () =>
    check(
      fc.asyncProperty(cuts, async (cutsAt) => {
        expect(await exchange((request) => answerTo(request, answer), cutsAt)).toEqual({
          outcome: { throttleMs: 0, errorCode: 0, errorMessage: "hello" },
          closed: false,
        });
      }),
    ));

  test("one that is cut off, by a hang-up or by its own length, closes the link with an error that may pass", () =>
    check(
      fc.asyncProperty(fc.nat(answer.length - 1), fc.boolean(), cuts, async (size, hangUp, cutsAt) => {
        const frameFor = (request) =>
          hangUp ? answerTo(request, answer).subarray(0, 8 + size) : answerTo(request, answer.subarray(0, size));
        // A link that is hung up on asks, on a second connection, whether a login was expected.
        expect(await exchange(frameFor, cutsAt, { hangUp })).toMatchObject({
          outcome: { code: "UNREACHABLE", retriable: true },
          closed: true,
        });
      }),
    ));

  test("a length that is past the limit, negative or too small for a header is refused from its four bytes", () =>
    check(
      fc.asyncProperty(
        fc.oneof(fc.integer({ min: FRAME_LIMIT_BYTES }), fc.integer({ max: 0 })),
        cuts,
        async (length, cutsAt) => {
          const prefix = Buffer.alloc(4);
          prefix.writeInt32BE(length);
          const { outcome, closed } = await exchange(() => prefix, cutsAt);
          expect(outcome.message).toContain(length > 0 ? "past the limit of 256 MiB" : "not one that Kafka gives");
          expect(closed).toBe(true);
        },
      ),
    ));

  test("a damaged record batch is an error or is read, and never stalls its reader", async () => {
    const whole = await encodeBatch("one record");
    await check(
      fc.asyncProperty(fc.nat(whole.length - 1), fc.nat(255), async (at, value) => {
        const damaged = Buffer.from(whole).fill(value, at, at + 1);
        const outcome = await decodeBatches(damaged, 0).catch((error) => error);
        expect(outcome instanceof Error || outcome.records.length <= 1).toBe(true);
      }),
    );
  });
});
