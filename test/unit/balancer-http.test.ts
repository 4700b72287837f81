import { Command } from "commander";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { addHttpFlags, httpOptionsOf } from "../../src/cli/balancer/http-flags.ts";
import { ClusterError, OperatorError } from "../../src/model/errors.ts";
import { AUTHORIZED, busyView, CLUSTER, READ_TOKEN, serve, TOKEN } from "../support/fake-balancer.ts";
import { Pki } from "../support/pki.ts";
import { scratchFile } from "../support/scratch.ts";

const ENABLE = "confluent.balancer.enable";
const EXCLUSIONS = `${CLUSTER}/broker-replica-exclusions`;
const CHANGES = [
  [`DELETE ${CLUSTER}/brokers/3`],
  [`POST ${CLUSTER}/brokers:delete`, { broker_ids: [2, 3] }],
  [`POST ${EXCLUSIONS}:create`, { data: [{ broker_id: 2, reason: "new disks" }] }],
  [`POST ${EXCLUSIONS}:delete`, { data: [{ broker_id: 4, reason: "done" }] }],
  [`PUT ${CLUSTER}/broker-configs/${ENABLE}`, { value: "false" }],
  [`DELETE ${CLUSTER}/broker-configs/${ENABLE}`],
  [`POST ${CLUSTER}/broker-configs:alter`, { data: [{ name: ENABLE, value: true }] }],
];
const READINGS = ["/", "/metrics", "/v3/clusters", `${CLUSTER}/balancer`];

/** Confluent's schema requires links to these, which we do not serve. */
const UNSERVED = /\/(acls|topics|consumer-groups|reassignment|configs|partition-replicas)$/;

describe("REST v3", () => {
  test("a cluster and a broker have every link that Confluent's schema requires", async () => {
    const { call } = await serve();
    const linksOf = async (path: string) =>
      Object.entries((await call(CLUSTER + path)).json).flatMap(([name, value]) => (value?.related ? name : []));
    expect((await linksOf("")).sort().join(" ")).toBe(
      "acls broker_configs brokers consumer_groups partition_reassignments topics",
    );
    expect(await linksOf("/brokers/1")).toEqual(["configs", "partition_replicas"]);
  });

  test("a status that has never changed has a time all the same", async () => {
    const { call } = await serve({ ...busyView(), unevenLoad: { status: "STARTING" }, previousUnevenLoad: undefined });
    const { json } = await call(`${CLUSTER}/balancer/any-uneven-load`);
    expect([json.status_updated_at, json.previous_status_updated_at].map(Date.parse)).toEqual([0, 0]);
  });

  test.each(["/kafka/v3", "/v3"])(
    "under %s, every other link from the list of clusters leads somewhere",
    async (root) => {
      const { url, call } = await serve();
      const paths = new Set([`${root}/clusters`, `${root}/clusters/prod-eu/balancer`]);
      const kinds = new Set();
      for (const path of paths) {
        const { status, text, json } = await call(path);
        // Brokers 900 and 901 have left.
        expect(status, path).toBe(/brokers\/90\d$/.test(path) || UNSERVED.test(path) ? 404 : 200);
        if (json.kind) kinds.add(json.kind);
        for (const [, link] of text.matchAll(/"(?:self|related)":"(.*?)"/g)) paths.add(link.replace(url, ""));
      }
      expect([...kinds].sort().join(" ").replaceAll("Kafka", "")).toBe(
        "AnyUnevenLoad BalancerStatus Broker BrokerList BrokerTask BrokerTaskList Cluster ClusterConfig ClusterConfigList ClusterList",
      );
    },
  );

  test("tasks have Confluent's words, and the deprecated route its older ones", async () => {
    const { call } = await serve();
    const get = async (path: string) => (await call(CLUSTER + path)).json;
    const summary = async (path: string) =>
      (await get(path)).data.map((task) => `${task.broker_id} ${task.task_type} ${task.task_status}`);
    expect(await summary("/brokers/-/tasks/add-broker")).toEqual([
      "1 add-broker FAILED",
      "2 add-broker SUCCESS",
      "3 add-broker SUCCESS",
    ]);
    expect(await summary("/brokers/901/tasks")).toEqual(["901 remove-broker FAILED"]);
    expect(await get("/brokers/1/tasks/add-broker")).toMatchObject({ error_message: "No room." });
    expect(await get("/brokers/4/tasks/remove-broker")).toMatchObject({
      cluster_id: "prod-eu",
      task_status: "IN_PROGRESS",
      shutdown_scheduled: true,
      created_at: "2026-01-31T09:00:00.000Z",
      sub_task_statuses: {
        broker_replica_exclusion_status: "EXCLUDED",
        partition_reassignment_status: "IN_PROGRESS",
        broker_shutdown_status: "PENDING",
      },
    });
    expect(await get("/remove-broker-tasks/900")).toMatchObject({
      broker_replica_exclusion_status: "COMPLETED",
      partition_reassignment_status: "COMPLETE",
      broker_shutdown_status: "COMPLETE",
    });
    expect((await get("/remove-broker-tasks")).data).toHaveLength(3);
    expect(await get("/balancer/any-uneven-load")).toMatchObject({ status: "ABORTED", previous_status: "BALANCING" });
    expect(await get("/broker-replica-exclusions/4")).toMatchObject({ broker_id: 4, reason: "being removed" });
    expect(await get(`/broker-configs/${ENABLE}`)).toMatchObject({ value: "true", source: "STATIC_BROKER_CONFIG" });
  });

  test("each change says who asked, and takes a reason for the history", async () => {
    const { call, balancer } = await serve();
    for (const [line, body] of CHANGES) await call(`${line}?reason=CHG%201`, { body, headers: AUTHORIZED });
    const origins = ["removeBrokers", "exclude", "include", "alterSettings"].map((name) =>
      balancer[name].mock.lastCall.at(-1),
    );
    expect(origins).toEqual(
      ["CHG 1", "new disks", "done", "CHG 1"].map((reason) => ({ via: "rest", host: "127.0.0.1", reason })),
    );
    for (const query of ["reason=a&reason=b", `reason=${"x".repeat(1001)}`])
      expect((await call(`DELETE ${CLUSTER}/brokers/3?${query}`, { headers: AUTHORIZED })).status).toBe(400);
  });

  test("each change reaches the balancer, and the log has it without the token", async () => {
    const { call, asked, log } = await serve();
    const statuses = [];
    for (const [line, body] of [
      ...CHANGES,
      [`DELETE ${CLUSTER}/brokers/1?should_shutdown=false`],
      [`POST ${CLUSTER}/broker-configs:alter`, { data: [{ name: ENABLE, operation: "DELETE" }], validate_only: true }],
    ])
      statuses.push((await call(line, { body, headers: AUTHORIZED })).status);
    expect(statuses).toEqual([202, 202, 201, 200, 204, 204, 204, 202, 204]);
    expect(asked).toEqual([
      ["removeBrokers", [3], { shutDown: true }],
      ["removeBrokers", [2, 3], { shutDown: true }],
      ["exclude", [2], "new disks"],
      ["include", [4]],
      ...["false", null, "true"].map((value) => ["alterSettings", new Map([[ENABLE, value]])]),
      ["removeBrokers", [1], { shutDown: false }],
    ]);
    expect(log[0]).toBe(`HTTP DELETE ${CLUSTER}/brokers/3 from 127.0.0.1: 202`);
    expect(log.join()).not.toContain(TOKEN);
  });

  test("bad requests are explained, and change nothing", async () => {
    const { call, asked } = await serve();
    const twoReasons = { data: [2, 77].map((id) => ({ broker_id: id, reason: `disk ${id}` })) };
    for (const [line, body, status, words] of [
      ["DELETE /kafka/v3/clusters/prod-us/brokers/3", undefined, 404, "This service balances prod-eu"],
      [`DELETE ${CLUSTER}/brokers/-`, undefined, 400, "- is not a broker id"],
      [`DELETE ${CLUSTER}/brokers/3?should_shutdown=no`, undefined, 400, "true or false"],
      [`DELETE ${CLUSTER}/brokers/3?shouldShutdown=false`, undefined, 400, "it takes should_shutdown"],
      [`POST ${CLUSTER}/brokers:delete`, { broker_ids: [1, -2] }, 400, "broker_ids[1] must be a broker id"],
      [`POST ${CLUSTER}/brokers:delete`, { broker_ids: [] }, 400, "broker_ids is empty"],
      [`POST ${CLUSTER}/brokers:delete`, { broker_ids: [1], should_shutdown: false }, 400, "here: should_shutdown"],
      [`POST ${CLUSTER}/brokers:delete`, "{broker_ids:[1]}", 400, "not a JSON object"],
      [`POST ${CLUSTER}/brokers:delete`, undefined, 415, "Content-Type: application/json"],
      [`POST ${CLUSTER}/brokers:delete`, { broker_ids: Array(40_000).fill(1) }, 413, "64 KiB"],
      [`POST ${EXCLUSIONS}:create`, twoReasons, 404, "no broker 77"],
      [`POST ${EXCLUSIONS}:delete`, { data: [{ broker_id: 4 }, { broker_id: 2 }] }, 404, "2 has no replica exclusion"],
      [`PUT ${CLUSTER}/broker-configs/${ENABLE}d`, { value: "true" }, 400, `Did you mean ${ENABLE}?`],
      [`PUT ${CLUSTER}/broker-configs/${ENABLE}`, { value: "yes" }, 400, "choose from true, false"],
      [`PUT ${CLUSTER}/broker-configs/log.retention.ms`, { value: "1" }, 400, "use kafka-configs"],
      [`POST ${CLUSTER}/broker-configs:alter`, { data: [{ name: ENABLE }] }, 400, "data[0] must have a value"],
      [`POST ${CLUSTER}/balancer`, {}, 405, "only GET"],
      [`${CLUSTER}/brokers/1/tasks/remove-broker`, undefined, 404, "no remove-broker task"],
      [`${CLUSTER}/brokers/-/tasks/remove`, undefined, 400, "not a task type"],
      [`${CLUSTER}/brokers/%zz`, undefined, 400, "decode"],
      [`${CLUSTER}/topics`, undefined, 404, "No such route"],
    ])
      expect
        .soft(await call(line, { body, headers: AUTHORIZED }), line)
        .toMatchObject({ status, text: expect.stringContaining(words) });
    expect(asked).toEqual([]);
  });

  test.for([
    ["application/json", '{"should_shutdown":false}', 400],
    ["application/x-www-form-urlencoded", "should_shutdown=false", 400],
    ["application/json", "{}", 202],
    ["text/plain", "", 202],
  ] as const)("a DELETE with the %s body '%s' gets %i", async ([type, body, status]) => {
    const { call, asked } = await serve();
    const headers = { ...AUTHORIZED, "content-type": type, "content-length": body.length };
    expect((await call(`DELETE ${CLUSTER}/brokers/3`, { body, headers })).status).toBe(status);
    expect(asked).toHaveLength(status === 202 ? 1 : 0);
  });

  test("no body makes a route fail unexpectedly", async () => {
    const { call } = await serve();
    const field = fc.constantFrom("broker_id", "reason", "name", "value", "operation");
    const item = fc.dictionary(field, fc.oneof(fc.jsonValue(), fc.constantFrom(ENABLE, "DELETE", 2)));
    const bodies = fc.oneof(fc.jsonValue(), item, fc.record({ data: fc.array(item, { maxLength: 2 }) }));
    const isHandled = async ([line], body) =>
      (await call(line, { body: JSON.stringify(body), headers: AUTHORIZED })).status < 500;
    const withBodies = fc.constantFrom(...CHANGES.filter(([, body]) => body));
    await fc.assert(fc.asyncProperty(withBodies, bodies, isHandled), { seed: 8, numRuns: 150 });
  });

  test("the balancer's refusals get their status, and a bug's words stay in the log", async () => {
    const { call, balancer, log } = await serve();
    for (const [error, status, message] of [
      [new OperatorError({ code: "UNKNOWN_BROKER", message: "None.", next: "Check." }), 404, "None. Check."],
      [new OperatorError({ code: "OPERATION_RUNNING", message: "Busy." }), 400, "Busy."],
      [new ClusterError({ code: "STATE_OFFLINE", message: "Down." }, { retriable: true }), 503, "Down."],
      [new TypeError("x is undefined"), 500, "Unexpected failure; the service's log has the cause."],
    ]) {
      balancer.removeBrokers.mockRejectedValueOnce(error);
      expect(await call(CHANGES[0][0], { headers: AUTHORIZED })).toMatchObject({
        status,
        json: { error_code: status, message },
      });
    }
    expect(log.join()).toContain("x is undefined");
  });
});

describe("access", () => {
  const statusesOf = async ({ call }, requests, headers = {}) => [
    ...new Set(await Promise.all(requests.map(async ([line, body]) => (await call(line, { body, headers })).status))),
  ];
  const readings = READINGS.map((path) => [path]);

  test("changes are off without a token, and need the very token", async () => {
    const [open, guarded] = [await serve(busyView(), { token: undefined }), await serve()];
    expect(await statusesOf(open, readings)).toEqual([200]);
    expect(await statusesOf(open, CHANGES, AUTHORIZED)).toEqual([403]);
    for (const authorization of ["", "Bearer ", `Bearer ${TOKEN}x`, TOKEN, `Basic ${btoa(`${TOKEN}:`)}`])
      expect(await statusesOf(guarded, CHANGES, { authorization }), authorization).toEqual([401]);
    expect([open.asked, guarded.asked]).toEqual([[], []]);
    expect(await statusesOf(guarded, CHANGES.slice(0, 1), { authorization: `Basic ${btoa(`me:${TOKEN}`)}` })).toEqual([
      202,
    ]);
  });

  test.for([TOKEN, undefined])(
    "the read-only token reads all and changes nothing, beside the token %s",
    async (token) => {
      const server = await serve(busyView(), { isLoopback: false, token, readToken: READ_TOKEN });
      const reader = { authorization: `Bearer ${READ_TOKEN}` };
      expect([await statusesOf(server, readings), await statusesOf(server, readings, reader)]).toEqual([[401], [200]]);
      expect([await statusesOf(server, CHANGES, reader), server.asked]).toEqual([[403], []]);
      expect((await server.call(CHANGES[0][0], { headers: reader })).text).toContain("read-only token");
      expect(await statusesOf(server, CHANGES.slice(0, 1), AUTHORIZED)).toEqual([token ? 202 : 403]);
    },
  );

  test("beyond loopback, only /healthz needs none", async () => {
    const server = await serve(busyView(), { isLoopback: false });
    expect(await statusesOf(server, [...readings, ["/nowhere"]])).toEqual([401]);
    expect(await statusesOf(server, readings, AUTHORIZED)).toEqual([200]);
    expect((await server.call("/healthz")).json).toEqual({ status: "ok" });
  });

  test("another site can neither read by a name of its own nor change with a saved password", async () => {
    const [open, guarded] = [await serve(busyView(), { token: undefined }), await serve()];
    const renamed = { host: "127.0.0.1.site.example:8090" };
    expect([await statusesOf(open, readings, renamed), await statusesOf(guarded, readings, renamed)]).toEqual([
      [403],
      [401],
    ]);
    expect(await statusesOf(guarded, readings, { ...renamed, ...AUTHORIZED })).toEqual([200]);
    for (const host of ["localhost:9000", "[::1]:8090"])
      expect(await statusesOf(open, readings, { host })).toEqual([200]);
    expect(await statusesOf(guarded, CHANGES, { ...AUTHORIZED, origin: "https://site.example" })).toEqual([403]);
    expect(guarded.asked).toEqual([]);
  });
});

test("/healthz follows the service's rounds, not the cluster", async () => {
  const starting = await serve(busyView(4, { clusterId: undefined, status: "ERROR" }));
  const statuses = await Promise.all(["/healthz", ...READINGS].map(async (path) => (await starting.call(path)).status));
  expect(statuses).toEqual([200, 200, 200, 503, 503]);
  expect((await (await serve(busyView(4, { alive: false }))).call("/healthz")).status).toBe(503);
});

test("metrics show the present, and keep no sample of what has gone", async () => {
  const { call, balancer } = await serve(busyView(4, { brokers: [{ id: 1, rack: 'a"\nb', live: false }] }));
  const samples = async () => (await call("/metrics")).text.replaceAll("kafka_balancer_", "").split("\n");
  expect(await samples()).toEqual(
    expect.arrayContaining([
      'status{status="ENABLED"} 1',
      'status{status="ERROR"} 0',
      'broker_up{broker="1",rack="a\\"\\nb"} 0',
      'broker_in_band{broker="1",goal="disk"} 0',
      'broker_load{broker="2",goal="replicas"} 120',
      "operation_moved_partitions 30",
      "under_min_isr_partitions 1",
      "under_replicated_partitions 7",
      'broker_demoted{broker="1"} 0',
      'last_task_failed{kind="fill"} 0',
    ]),
  );
  balancer.view.mockReturnValue(busyView(4, { running: undefined, balance: undefined }));
  expect((await samples()).filter((line) => /^(operation|broker_load)/.test(line))).toEqual(["operation_running 0"]);
});

describe("flags", () => {
  /** Only reads them: nothing listens. */
  async function read(args: string, environment = {}) {
    const command = addHttpFlags(new Command().exitOverride().configureOutput({ writeErr() {} }));
    const warnings = [];
    const flags = command.parse(args.split(" ").filter(Boolean), { from: "user" }).opts();
    return { ...(await httpOptionsOf(flags, environment, { warn: ({ code }) => warnings.push(code) })), warnings };
  }

  test("loopback is the default, and anything else needs a token", async () => {
    expect(await read("")).toEqual({ address: { host: "127.0.0.1", port: 8090 }, isLoopback: true, warnings: [] });
    for (const listen of ["9000", "localhost:9000", "[::1]:9000", "127.0.0.2:9000"])
      expect(await read(`--listen ${listen}`), listen).toMatchObject({ isLoopback: true, address: { port: 9000 } });
    for (const listen of ["0.0.0.0:9000", "[::]:9000"])
      await expect(read(`--listen ${listen}`), listen).rejects.toThrow("needs a token");
    for (const listen of [":9000", "localhost", "http://localhost:9000", "localhost:65536"])
      await expect(read(`--listen ${listen}`), listen).rejects.toThrow("Write HOST:PORT");
    const environment = { KAFKA_BALANCER_TOKEN: TOKEN };
    expect(await read("--listen 0.0.0.0:9000", environment)).toMatchObject({
      token: TOKEN,
      warnings: ["TOKEN_IN_CLEAR"],
    });
    expect(environment).toEqual({});
  });

  test("the read-only token is enough to listen anywhere, and must differ from the other", async () => {
    const environment = { KAFKA_BALANCER_READ_TOKEN: READ_TOKEN };
    expect(await read("--listen 0.0.0.0:9000", environment)).toMatchObject({ token: undefined, readToken: READ_TOKEN });
    expect(environment).toEqual({});
    const path = scratchFile("token", TOKEN);
    await expect(read(`--token-file ${path} --read-token-file ${path}`)).rejects.toThrow("is the same as");
    await expect(read(`--read-token-file ${READ_TOKEN}`)).rejects.toThrow("The file that --read-token-file names");
  });

  test("a token file is read as Windows saves it, and no refusal shows a token", async () => {
    const path = scratchFile("token", Buffer.from(`\ufeff${TOKEN}\r\n`, "utf16le"));
    expect((await read(`--token-file ${path}`)).token).toBe(TOKEN);
    for (const [args, environment] of [
      [`--token-file ${TOKEN}`, {}],
      [`--token-file ${scratchFile("two", `${TOKEN}\n${TOKEN}`)}`, {}],
      ["", { KAFKA_BALANCER_TOKEN: "" }],
    ])
      await expect(read(args, environment)).rejects.toThrow(/^(?!.*a-token).*(must hold only a token|does not exist)/);
  });

  test("HTTPS takes a certificate and its own key", async () => {
    const pki = new Pki(scratchFile("pki"));
    const [cert, key] = [pki.path("broker.crt"), pki.path("broker.key")];
    const { call, url } = await serve(busyView(), { tls: (await read(`--tls-cert ${cert} --tls-key ${key}`)).tls });
    expect((await call("/v3/clusters", { ca: pki.text("ca.crt") })).json.metadata.self).toBe(`${url}/v3/clusters`);
    expect(url).toMatch(/^https:/);
    await expect(read(`--tls-cert ${cert}`)).rejects.toThrow("go together");
    await expect(read(`--tls-cert ${key} --tls-key ${cert}`)).rejects.toThrow("no PEM certificate");
    await expect(read(`--tls-cert ${cert} --tls-key ${pki.path("ca.key")}`)).rejects.toThrow("not the key of");
  });

  test("a port in use is named", async () => {
    const port = Number(new URL((await serve()).url).port);
    await expect(serve(busyView(), { address: { host: "127.0.0.1", port } })).rejects.toThrow(
      `Cannot listen on 127.0.0.1:${port}: the port is in use.`,
    );
  });
});
