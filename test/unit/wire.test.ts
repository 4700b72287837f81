import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import * as apis from "../../src/kafka/admin-apis.ts";
import { kafkajs } from "../../src/kafka/kafkajs-private.ts";
import { Link } from "../../src/kafka/link.ts";
import { decodeBatches, encodeBatch } from "../../src/kafka/record-batches.ts";

const require = createRequire(import.meta.url);
const SETTINGS = { bootstrap: [], clientId: "test", requestTimeoutMs: 300 };
const bytes = (hex: string) => Buffer.from(hex.replaceAll(" ", ""), "hex");

describe("the codec", () => {
  test("a cancel is a null list, and not an empty one", () => {
    const request = { timeoutMs: 1, topics: [{ name: "a", partitions: [{ index: 2, replicas: null }] }] };
    expect(apis.alterPartitionReassignments.encode(request, 0)).toEqual(
      bytes("00 00000001 02 0261 02 00000002 00 00 00 00"),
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
        fc.constantFrom(...Object.values(apis)),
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

async function linkTo(serve) {
  const server = createServer((socket) => serve(socket.on("error", () => {}))).listen(0, "127.0.0.1");
  await once(server, "listening");
  const link = new Link({ host: "127.0.0.1", port: server.address().port }, SETTINGS);
  onTestFinished(() => {
    link.close();
    server.close();
  });
  return link;
}

/** Offers UnregisterBroker version 0, and then says nothing more. */
const answerVersionsOnly = (socket) =>
  socket.once("data", (request) =>
    socket.write(
      Buffer.concat([bytes("00000014"), request.subarray(8, 12), bytes("0000 00000001 0040 0000 0000 00000000")]),
    ),
  );

test("the private files of kafkajs that we use are as we expect, and only our instances are patched", async () => {
  expect(require("../../package.json").dependencies.kafkajs).toBe("2.2.4");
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
  expect(link.pool.pool.map(({ requestQueue }) => requestQueue.throttleCheckTimeoutId)).toEqual([null, null]);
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

  test.each([
    ["hangs up", (socket) => socket.end(), "closed the connection"],
    ["sends a negative length", (socket) => socket.write(bytes("ffffffff 00")), "not one that Kafka gives"],
  ])("fails cleanly when the server %s", async (_, serve, cause) => {
    await expect((await linkTo(serve)).ready).rejects.toThrow(cause);
  });
});
