import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { applyProposal, propose } from "../../src/configs/apply.ts";
import { exceptionsOf } from "../../src/configs/effective.ts";
import { unlikelyName } from "../../src/configs/quota-checks.ts";
import { untilChangesShow } from "../../src/configs/send.ts";
import { readApplyFile } from "../../src/formats/apply-file.ts";
import { entityId } from "../../src/model/config/entities.ts";
import { CLIENT_QUOTA_KEYS, QuotaTable, sharedBy, typicalCaller } from "../../src/model/config/quotas.ts";
import { systemClock } from "../../src/session/system-clock.ts";
import { runCommand } from "../support/command.ts";
import { scratchFile } from "../support/scratch.ts";

const SEEDED = { seed: 20_260_105, numRuns: 300 };
const KEYS = CLIENT_QUOTA_KEYS.slice(0, 2);
const [KEY] = KEYS;

// "<default>" is a name like any other to Kafka.
const name = fc.constantFrom("a", "<default>", null, undefined);
const entity = fc
  .record({ type: fc.constant("quotas"), user: name, client: name })
  .filter(({ user, client }) => user !== undefined || client !== undefined);
const entries = <T>(value: fc.Arbitrary<T>) =>
  fc.uniqueArray(
    fc.record({
      entity,
      values: fc
        .uniqueArray(fc.tuple(fc.constantFrom(...KEYS), value), { selector: ([key]) => key, minLength: 1 })
        .map((pairs) => new Map(pairs)),
    }),
    { selector: (entry) => entityId(entry.entity) },
  );
const amount = fc.integer({ min: 5000, max: 5002 });

describe("which quota applies", () => {
  test("the eight levels, and who shares each", () => {
    const levels = [
      [{ user: "u", client: "c" }, "user-and-client"],
      [{ user: "u", client: null }, "user-and-client"],
      [{ user: "u" }, "user"],
      [{ user: null, client: "c" }, "user-and-client"],
      [{ user: null, client: null }, "user-and-client"],
      [{ user: null }, "user"],
      [{ client: "c" }, "client"],
      [{ client: null }, "client"],
    ] as const;
    const table = new QuotaTable(
      levels
        .map(([names], at) => ({ entity: { type: "quotas", ...names }, values: new Map([[KEY, at + 1]]) }))
        .reverse(),
    );
    const matches = table.matches({ user: "u", client: "c" }, KEY);
    expect(matches.map(({ level, value, entity }) => [level, value, sharedBy(entity)])).toEqual(
      levels.map(([, sharers], at) => [at + 1, at + 1, sharers]),
    );
    expect(table.matches({ user: "u" }, KEY).map(({ level }) => level)).toEqual([2, 3, 5, 6, 8]);
  });

  test("an address comes before the default address", () => {
    const key = "connection_creation_rate";
    const table = new QuotaTable(
      [null, "::1"].map((ip, at) => ({ entity: { type: "quotas", ip }, values: new Map([[key, at]]) })),
    );
    expect(["::1", "127.0.0.1"].map((ip) => table.matches({ ip }, key)[0].value)).toEqual([1, 0]);
  });

  test("a quota under a host's name may be an address's too", () => {
    const table = new QuotaTable(
      ["localhost", "127.0.0.2", "::1", null].map((ip) => ({ entity: { type: "quotas", ip }, values: new Map() })),
    );
    expect(exceptionsOf(table, { ip: "127.0.0.1" })).toMatchObject([{ ip: "localhost" }]);
  });

  test("the most specific user wins, then the most specific client id, for each key by itself", () => {
    const rank = (part) => (part === undefined ? 2 : Number(part === null));
    const callerName = fc.constantFrom("a", "b", "<default>");
    fc.assert(
      fc.property(entries(amount), callerName, callerName, fc.constantFrom(...KEYS), (quotas, user, client, key) => {
        const expected = quotas
          .filter(
            ({ entity, values }) =>
              values.has(key) && (entity.user ?? user) === user && (entity.client ?? client) === client,
          )
          .sort((a, b) => rank(a.entity.user) - rank(b.entity.user) || rank(a.entity.client) - rank(b.entity.client));
        expect(
          new QuotaTable(quotas).matches({ user, client }, key).map(({ entity, value }) => [entityId(entity), value]),
        ).toEqual(expected.map(({ entity, values }) => [entityId(entity), values.get(key)]));
      }),
      SEEDED,
    );
  });

  test("a quota that loses for its typical caller applies to nobody, and the exceptions are all that can win besides", () => {
    const names = ["a", "<default>", "other"];
    fc.assert(
      fc.property(entries(amount), (quotas) => {
        const table = new QuotaTable(quotas);
        const winnersFor = (users: string[], keys: string[]) =>
          new Set(
            users.flatMap((user) =>
              names.flatMap((client) =>
                keys.flatMap((key) =>
                  table
                    .matches({ user, client }, key)
                    .slice(0, 1)
                    .map(({ entity }) => entityId(entity)),
                ),
              ),
            ),
          );
        for (const { entity } of quotas.filter(({ values }) => values.has(KEY)))
          expect(entityId(table.matches(typicalCaller(entity), KEY)[0].entity) === entityId(entity)).toBe(
            winnersFor(names, [KEY]).has(entityId(entity)),
          );
        const shown = KEYS.flatMap((key) => table.matches({ user: "a" }, key).slice(0, 1)).map(({ entity }) => entity);
        expect(new Set([...shown, ...exceptionsOf(table, { user: "a" })].map(entityId))).toEqual(
          winnersFor(["a"], KEYS),
        );
      }),
      SEEDED,
    );
  });

  test("names that no connection is likely to have", () => {
    const unlikely = ["User:etl", "<default>", "*", "CN%3Detl", "CN=etl, OU=data", "etl "];
    expect(
      [...unlikely, "CN=etl,OU=data", "CN=Acme\\, Inc", "etl@EXAMPLE", "100%"].filter((user) =>
        unlikelyName({ type: "quotas", user }),
      ),
    ).toEqual(unlikely);
  });
});

describe("the difference of --apply", () => {
  const flat = (quotas) =>
    new Map(quotas.flatMap(({ entity, values }) => [...values].map(([key, value]) => [entityId(entity) + key, value])));

  /** Quotas in memory, which like Kafka takes an entity only once in a request. */
  function contextWith(initial) {
    const stored = new Map(
      initial.map(({ entity, values }) => [entityId(entity), { entity, values: new Map(values) }]),
    );
    const admin = {
      names: async () => [],
      describe: async () => [],
      describeQuotas: async () => structuredClone([...stored.values()]),
      async alter(edits, mode) {
        expect(new Set(edits.map(({ entity }) => entityId(entity))).size).toBe(edits.length);
        for (const { entity, values } of mode === "write" ? edits : []) {
          const quota = stored.get(entityId(entity)) ?? { entity, values: new Map() };
          for (const [key, value] of values)
            value === null ? quota.values.delete(key) : quota.values.set(key, Number(value));
          stored.set(entityId(entity), quota);
        }
        return [];
      },
    };
    return { admin, clock: systemClock, reporter: { warn() {} } };
  }

  test("is exactly what then changes, and leaves nothing for a second run", async () => {
    await fc.assert(
      fc.asyncProperty(
        entries(amount),
        entries(
          fc.option(
            amount.map((value) => `${value}.0`),
            { freq: 3 },
          ),
        ),
        fc.boolean(),
        async (quotas, declared, prune) => {
          const context = contextWith(quotas);
          const request = { declared, prune, checkOnly: false, inUse: async () => [] };
          const [before, wanted] = [flat(quotas), flat(declared)];
          const expected = new Map(prune ? [] : before);
          for (const [id, value] of wanted) value === null ? expected.delete(id) : expected.set(id, Number(value));

          const proposal = await propose(context, request);
          expect(flat(await context.admin.describeQuotas())).toEqual(before);
          const idsOf = (changes) => changes.map(({ entity, key }) => entityId(entity) + key).sort();
          const differing = [...new Set([...before.keys(), ...expected.keys()])].filter(
            (id) => before.get(id) !== expected.get(id),
          );
          expect(idsOf(proposal.difference.changes)).toEqual(differing.sort());
          expect(idsOf(proposal.difference.unnamed)).toEqual(
            prune ? [] : [...before.keys()].filter((id) => !wanted.has(id)).sort(),
          );

          await applyProposal(context, proposal);
          expect(flat(await context.admin.describeQuotas())).toEqual(expected);
          expect((await propose(context, request)).edits).toEqual([]);
        },
      ),
      SEEDED,
    );
  });
});

test("a change is awaited until the broker shows its value, and not merely calls the key its own", async () => {
  const [resource, key] = [{ type: "brokers", name: "1" }, "num.io.threads"] as const;
  const answers = [
    [false, "8"],
    [true, "8"],
    [true, "16"],
  ];
  const describe = async () => {
    const [own, value] = answers.shift();
    return [{ resource, configs: [{ key, own, value, kind: "whole", sensitive: false, synonyms: [] }] }];
  };
  const change = { entity: resource, key, action: "add", before: null, inherited: { key, value: "8" } };
  await untilChangesShow(
    { admin: { describe }, clock: systemClock },
    [change],
    [{ entity: resource, values: new Map([[key, "16"]]) }],
  );
  expect(answers).toEqual([]);
});

describe("the file of --apply", () => {
  const read = async (text: string | Buffer) =>
    (await readApplyFile(scratchFile("state.yaml", text))).edits.map(({ entity, values }) => [
      entity,
      Object.fromEntries(values),
    ]);

  test("keeps names and numbers as they are written, however it was saved", async () => {
    const text = [
      "x-small: &small {producer_byte_rate: 1MB}",
      "quotas:",
      "  - {<<: *small, user: 007, client: <default>}",
      "topics:",
      "  1e3: {retention.ms: 9223372036854775807, cleanup.policy: [compact, delete], a: null, b: '', c: 'null'}",
      "brokers: {<default>: {a: no}}",
      "---",
    ].join("\r\n");
    for (const content of [
      text,
      `\`\`\`yaml\n${text}\n\`\`\`\n`,
      `\ufeff${text}`,
      text.replaceAll(" ", "\u00a0"),
      Buffer.from(`\ufeff${text}`, "utf16le"),
    ])
      expect(await read(content)).toEqual([
        [{ type: "quotas", user: "007", client: null }, { producer_byte_rate: "1MB" }],
        [
          { type: "topics", name: "1e3" },
          { "retention.ms": "9223372036854775807", "cleanup.policy": "compact,delete", a: null, b: "", c: "null" },
        ],
        [{ type: "brokers", name: null }, { a: "no" }],
      ]);
  });

  test("takes several merges in one map, and a topic named null", async () => {
    const text = "x-a: &a {p: 1}\nx-b: &b {p: 2, q: 2}\ntopics:\n  null: {<<: *a, <<: *b}";
    expect(await read(text)).toEqual([
      [
        { type: "topics", name: "null" },
        { p: "1", q: "2" },
      ],
    ]);
  });

  test("takes merge keys as yq writes them, and a key of any length", async () => {
    const key = "k".repeat(2000);
    expect(await read(`x-a: &a {p: 1}\ntopics:\n  t:\n    !!merge <<: *a\n    ${key}: 2`)).toEqual([
      [
        { type: "topics", name: "t" },
        { p: "1", [key]: "2" },
      ],
    ]);
  });

  test("is refused before merges multiply it", async () => {
    const keys = (value: string) => Array.from({ length: 1000 }, (_, n) => `k${n}: ${value}`).join(", ");
    await expect(read(`x-a: &a {${keys("1")}}\ntopics: {${keys("{<<: *a}")}}`)).rejects.toThrow("10 times its size");
  });

  test.each([
    ["# nothing", "it is empty"],
    ["topics:\n  a:\n    retention.ms:\n", "line 3: a value is missing"],
    ["quotas:\n", "line 1: a value is missing"],
    ["quotas: [{user: '', producer_byte_rate: 1}]", "not empty"],
    ["quotas: [{user: null, producer_byte_rate: 1}]", "not empty"],
    ["quotas: [{producer_byte_rate: 1}]", "must name a user"],
    ["quotas: [{user: a, ip: '::1'}]", "must name a user"],
    ["quotas:\n- user: a\n  client_id: b", "line 3: client_id is not a quota of user 'a'"],
    ["quotas: [{user: a, SCRAM-SHA-256: w0rd}]", "is not a quota"],
    ["quotas:\n- user: a\n- user: b\n- user: a", "line 4: it names user 'a' twice"],
    ["quotas: []\ntopic:\n  a: {}", "line 2: topic is not a section"],
    ["version: 3", "version must be 1 or 2"],
    ["topics: {<default>: {a: b}}", "cannot stand under topics"],
    ["brokers:\n  1: {}\n  default:\n    a: b", "line 3: default cannot stand under brokers"],
    ["brokers: {1: ssl.key.password=w0rd}", "must be a map"],
    ["brokers:\n  1:\n    a: b\n    ssl:\n      key.password: w0rd", "line 4: ssl of broker 1 must be a value"],
    ["brokers:\n  1:\n    ssl.key.password: *w0rd", "line 3"],
    ["brokers:\n  1:\n    ssl.key.password: !w0rd", "line 3"],
    ["brokers:\n  1:\n    ssl.key.password: &w0rd", "line 3"],
    ["brokers: {1: {ssl.key.password: a,w0rd}}", "a value is missing"],
    ["brokers:\n  1:\n    ssl.key.password: |w0rd", "line 3"],
    ["brokers:\n  1:\n    ssl.key.password: !w0rd!", "unknown tag at line 3"],
    ["brokers:\n  1:\n    ssl.key.password: {{ w0rd }}", "a key must be text at line 3"],
    ["topics:\n  a: {}\n  'a': {}", "duplicated mapping key at line 3"],
    ["topics: {}\n---\ntopics: {}", "it holds 2 YAML documents"],
    ["topics: {a: {<<: w0rd}}", "can merge only maps at line 1"],
    ["topics:\n  a: {k: w0rd\u0001}", "non-printable characters at line 2"],
    ["x-a: &a [*a]", "the limit is 64 levels"],
    ["[".repeat(70), "the limit of 64 levels"],
  ])("refuses %j", async (text, words) => {
    const error = await read(text).catch((error) => error);
    expect(error.message).toContain(words);
    expect(JSON.stringify(error.findings)).not.toContain("w0rd");
  });

  test("--prune needs a quotas section", async () => {
    const args = ["--bootstrap-server", "127.0.0.1:1", "--prune", "--apply", scratchFile("state.yaml", "topics: {}")];
    expect(await runCommand(args, { name: "kafka-configs" })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("would remove every quota"),
    });
  });
});
