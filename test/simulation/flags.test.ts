import { existsSync, readFileSync, rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { SUBCOMMANDS } from "../../src/cli/ballast.ts";
import { grammarOf } from "../../src/cli/completion/grammar.ts";
import { actionOf, flagOf, unusedFlags } from "../../src/cli/flags/actions.ts";
import { processContext } from "../../src/cli/main.ts";
import { MISUSE, runAny, startAny } from "../support/any-command.ts";
import { lineOf, NEEDED, samplePath, sampleWorld, VALUES } from "../support/flag-samples.ts";
import { scratchFile } from "../support/scratch.ts";
import type { World } from "../support/simulated-world.ts";

/** Holds every action and flag of every command to the command's table: a flag has an effect, a warning or a refusal. */

const WITHOUT_ACTIONS = ["link", "completion"];
const WRITTEN = ["plan.out", "rollback.out", "snapshot.out"];

const run = (world: World, name: string, flags: string) =>
  runAny(world, name, lineOf(["--bootstrap-server", ...flags.split(" ")]));
const removing = (world: World) =>
  run(world, "remove-brokers", "--delete --broker-id --throttle=1kB --wait-timeout=3s");
const restarting = (world: World) =>
  run(world, "rolling-restart", "--execute --restart-command --broker-ids=2,3 --wait-timeout=3s");
const moving = (world: World) => run(world, "reassign-partitions", "--execute --reassignment-json-file --throttle=1kB");

const sickTopics = async (world: World) => {
  world.topic("__consumer_offsets", [[4]]).kafka.stopBroker(4);
};

/** By action, or by command and action: what must have happened before. */
const BEFORE: Record<string, (world: World) => Promise<unknown>> = {
  "--pause": removing,
  "--resume": removing,
  "--throttle": removing,
  "--cancel": removing,
  "--describe": removing,
  ...Object.fromEntries(
    ["--pause", "--resume", "--cancel", "--describe"].map((key) => [`rolling-restart ${key}`, restarting]),
  ),
  "topics --list": sickTopics,
  "topics --describe": sickTopics,
  history: (world) => removing(world).then(() => run(world, "remove-brokers", "--cancel")),
  "--rollback": (world) => run(world, "remove-brokers", "--delete --broker-id --no-shutdown"),
  "--restore": (world) => run(world, "rebalance-cluster", "--demote"),
  "--recover": (world) => run(world, "rebalance-cluster", "--demote"),
  "--include": (world) => run(world, "rebalance-cluster", "--exclude"),
  "reassign-partitions --cancel": moving,
  "reassign-partitions --verify": (world) =>
    run(world, "reassign-partitions", "--execute --reassignment-json-file --throttle").then(() =>
      world.clock.sleep(60_000),
    ),
  "--clear-throttles": async (world) => world.setConfig("broker", 1, "leader.replication.throttled.rate", "5"),
  "--list-throttles": async (world) => world.setConfig("broker", 1, "leader.replication.throttled.rate", "5"),
};

/** By flag, or by command or action and flag: the flags beside which it is tried. "-" takes a flag of the action's line away. */
const BESIDE: Record<string, string> = {
  "--snapshot": "---bootstrap-server",
  "--bootstrap-controller": "---bootstrap-server",
  "--log-dirs": "--snapshot",
  "--max-throttle": "--throttle=auto",
  "--broker-id": "--broker-id=3",
  "--broker-ids": "---broker-id --broker-ids=3",
  "--rebalance-dry-run --disable-rack-aware": "--goals",
  "--generate --disable-rack-aware": "--goals --broker-list=1,2,3,4",
  "--exclude --override": "--override=topic.replication.factor=1",
  "--set-placement --override": "--override=topic.replication.factor=1",
  "--execute --racks": "--racks=1=a,2=b,3=c,4=a",
  "--ok-to-stop --accept-downtime": "--ok-to-stop=1,2",
  "--execute --accept-downtime": "--by --broker-ids=1,4",
  "--execute --broker-ids": "--broker-ids=3",
  // They count only where there is a problem.
  ...Object.fromEntries(
    ["--check", "--exclude-topics", "--disable-rack-aware"].map((flag) => [`status ${flag}`, "--disk-size=60MiB"]),
  ),
  "--capacity --check": "--disk-size=60MiB",
  "--capacity --ignore": "--disk-size=60MiB --ignore=TOO_FEW_BROKERS",
  "--lose --ignore": "--ignore=WOULD_GO_OFFLINE",
  "--lose --min-isr": "--lose=1",
  "--lose --disable-rack-aware": "--lose=1 --snapshot",
  "--lose --placement": "--placement=@no-such.yaml",
  "top --partitions": "--partitions=",
  "--generate --tolerance": "--goals=disk",
  "top --by": "--by=bytes-in",
  "--log-dir": "--broker-id",
  "--topics-to-move-json-file": "---topics",
  "--disallow-replication-factor-change": "--reassignment-json-file=@wider.json",
  "reassign-partitions --all": "---reassignment-json-file",
  "topics --config": "--config=flush.ms=5",
  "topics --if-exists": "--topic=absent",
  "topics --if-not-exists": "--topic",
  "--add-config-file": "---add-config",
  "--effective": "---topic --user",
  "--password-env": "---topic --user --add-config=SCRAM-SHA-512",
  "--entity-type": "---topic --entity-name",
  "--entity-name": "---topic --entity-type",
  "--entity-default": "---topic --entity-type",
  ...Object.fromEntries(
    "broker broker-defaults broker-logger client-metrics group user user-defaults client client-defaults ip ip-defaults"
      .split(" ")
      .map((entity) => [`--${entity}`, "---topic"]),
  ),
};

/** By flag, or by action and flag: those whose effect needs a fault or a size that this cluster lacks. */
const SHOWN_ELSEWHERE = [
  ...[
    "--debug",
    "--password-stdin",
    "--timeout",
    "--accept-data-loss",
    "--additional",
    "--elect-leaders",
    "--all-brokers",
  ],
  // Their effect needs a Prometheus that has metrics.
  ...["--clients", "--users", "--max-cpu"],
  ...["--cluster --partition-rate", "--include --config", "--include --override"],
  // A dry run takes the flags of its real run.
  ...["--dead-after", "--yes", "--dry-run", "--reason"].map((flag) => `--rebalance-dry-run ${flag}`),
];

const commands = await Promise.all(
  [...SUBCOMMANDS]
    .filter(([name]) => !WITHOUT_ACTIONS.includes(name))
    .map(async ([name, load]) => {
      const definition = await load();
      const shown = (await grammarOf(name, definition, processContext())).flags;
      const flags = shown.filter((flag) => flag.name !== "--help" && flag.name !== "--version");
      return { name, actions: definition.actions, flags };
    }),
);

function flagsOf(name: string, key: string, ...more: string[]) {
  const action = flagOf(key);
  const isOffline = name === "advisor" && !["--cluster", "--capacity", "--lose"].includes(action);
  const needed = NEEDED[`${name} ${action}`]?.split(" ") ?? [];
  const all = [...(isOffline ? [] : ["--bootstrap-server"]), action, ...needed, ...more].filter(Boolean);
  const gone = [
    ...all.filter((flag) => flag.startsWith("---")).map((flag) => flag.slice(1)),
    ...(all.includes("--snapshot") ? ["--bootstrap-server"] : []),
  ];
  return all.filter((flag) => !flag.startsWith("---") && !gone.includes(nameOf(flag)));
}

const nameOf = (flag: string) => flag.split("=")[0];

/** All that a run printed, asked of the cluster, stored and wrote. Any question is answered with no. */
async function outcomeOf(name: string, key: string, flags: string[], asks = false) {
  const world = sampleWorld();
  await (BEFORE[`${name} ${flagOf(key)}`.trim()] ?? (name === "configs" ? undefined : BEFORE[flagOf(key)]))?.(world);
  for (const file of WRITTEN) rmSync(samplePath(file), { force: true });
  const started = await startAny(world, name, lineOf(flags), { answer: asks ? false : undefined });
  if (name === "balancer" || flags.includes("--watch")) void world.clock.sleep(30_000).then(() => started.interrupt());
  const { code, stdout, stderr, deeds } = await started.finished;
  const records = [...world.kafka.logs.values()].map(({ values }) => values.map(String));
  const files = WRITTEN.map((file) => existsSync(samplePath(file)) && readFileSync(samplePath(file), "utf8"));
  const textOf = (value: unknown) => JSON.stringify(value).replace(/[\da-f]{8}-[\da-f-]{27}/g, "id");
  return { code, stderr, effects: textOf([code, stdout, deeds, world.layout(), files]), stored: textOf(records) };
}

describe.each(commands)("$name", ({ name, actions, flags }) => {
  const names = flags.map((flag) => flag.name);

  test("its table and its help have the same flags, and each flag a sample", () => {
    const listed = Object.entries(actions).flatMap(([key, { uses }]) => [key, ...uses].map(flagOf));
    expect(names.filter((flag) => !listed.includes(flag) && flag !== "--format" && flag !== "--debug")).toEqual([]);
    expect(listed.filter((flag) => flag !== "" && !names.includes(flag))).toEqual([]);
    expect(flags.filter((flag) => flag.value && !(flag.name in VALUES))).toEqual([]);
  });

  describe.each(Object.keys(actions))("%s", (key) => {
    const beside = (flag: string) =>
      (BESIDE[`${name} ${flag}`] ?? BESIDE[`${key} ${flag}`] ?? BESIDE[flag] ?? "").split(" ");
    const unused = names.flatMap((flag) => {
      const given = flagsOf(name, key, flag).map(nameOf);
      if (actionOf(actions, given) !== key) return [];
      return unusedFlags(actions, given).filter((one) => one.flag === flag);
    });

    test("refuses the flags that it does not list, before it connects", async () => {
      const world = sampleWorld();
      for (const { flag } of unused.filter(({ isRefused }) => isRefused)) {
        const { code, stderr, deeds } = await runAny(world, name, lineOf(flagsOf(name, key, flag)));
        expect
          .soft({ code, deeds: deeds.flat(), stderr }, flag)
          .toEqual({ code: 1, deeds: [], stderr: expect.stringMatching(`${flag.slice(2)}|exactly one action`) });
      }
    });

    test("warns of each flag that it ignores, and does just what it does without them", async () => {
      // Those two are refused beside the others.
      const ignored = unused
        .filter(({ isRefused, flag }) => !isRefused && flag !== "--log-dirs")
        .map(({ flag }) => flag);
      const halves = [
        ignored.filter((flag) => !/^--(no-|plan|max-throttle)/.test(flag)),
        ignored.filter((flag) => /^--(no-|plan)/.test(flag)),
      ];
      const plain = await outcomeOf(name, key, flagsOf(name, key));
      expect(plain.code, plain.stderr).not.toBe(1);
      expect(plain.stderr).not.toMatch(MISUSE);
      for (const some of halves.filter(({ length }) => length > 0)) {
        const { stderr, effects } = await outcomeOf(name, key, flagsOf(name, key, ...some));
        expect.soft(some.filter((flag) => !stderr.includes(`Warning: ${flag} has no effect`))).toEqual([]);
        expect.soft(effects === plain.effects, `${some}\n${stderr}`).toBe(true);
      }
    });

    test("does something else for each flag that it uses", async () => {
      const outcomes = new Map();
      const once = (line: string[], asks: boolean) => {
        if (!outcomes.has(`${line}${asks}`)) outcomes.set(`${line}${asks}`, outcomeOf(name, key, line, asks));
        return outcomes.get(`${line}${asks}`);
      };
      const idle = [];
      const entries = new Map([...actions[key].uses, "--format"].toReversed().map((entry) => [flagOf(entry), entry]));
      for (const [flag, entry] of entries) {
        if (!names.includes(flag) || [flag, `${flagOf(key)} ${flag}`].some((one) => SHOWN_ELSEWHERE.includes(one)))
          continue;
        const conditions = [...entry.matchAll(/ with (\S+)/g)].map(([, other]) => other);
        const cluster = conditions.includes("--topic") ? ["--bootstrap-server"] : [];
        const line = flagsOf(name, key, ...cluster, ...conditions, flag, ...beside(flag));
        const used = await once(line, flag === "--yes");
        const plain = await once(
          line.filter((other) => nameOf(other) !== flag),
          flag === "--yes",
        );
        expect.soft(used.stderr, line.join(" ")).not.toMatch(MISUSE);
        if (used.effects === plain.effects && used.stored === plain.stored && used.stderr === plain.stderr)
          idle.push(flag);
      }
      expect(idle, `no effect: ${idle}`).toEqual([]);
    });
  });

  test("connects to the bootstrap.servers of --command-config", async () => {
    const [key] = Object.keys(actions);
    const file = (text: string) => `--command-config=${scratchFile("client.properties", text)}`;
    const line = flagsOf(name, key, "---bootstrap-server");
    expect((await outcomeOf(name, key, [...line, file("bootstrap.servers=in-file:9")])).effects).toContain(
      '{"host":"in-file","port":9}',
    );
    const { code, stderr } = await outcomeOf(name, key, [...line, file("client.id=ops")]);
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(
        /Add --bootstrap-server|ither --bootstrap-server or|^(--bootstrap-server must|Missing .*bootstrap-server)/,
      ),
    ]);
  });
});
