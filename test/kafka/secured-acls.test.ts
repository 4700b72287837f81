import { readFileSync } from "node:fs";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { documentedAcls, documentedServiceAcls, grant } from "../support/acls.ts";
import { commitOffset, createTopic, eventually, fill } from "../support/clients.ts";
import { runCommand, startCommand } from "../support/command.ts";
import { watchService } from "../support/real-service.ts";
import { scratchFile } from "../support/scratch.ts";
import { expectNoSecrets, SECURED_CLUSTER } from "../support/secured-cluster.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";
import { oauthProperties, startTokenEndpoint } from "../support/token-endpoint.ts";

const REBALANCE = "kafka-rebalance-cluster";
const REASSIGN = "kafka-reassign-partitions";
const REMOVE = "kafka-remove-brokers";
const SIGNS_OF_A_MISSING_ACL =
  /AUTHORIZATION_FAILED|MISSING_ACLS|HIDDEN_|"NOT_FOUND"|not allowed|"hidden_topics": \[\s*"/;

async function succeeds(running: Promise<{ code: number; said: string }>, expectedCode = 0) {
  const { code, said } = await running;
  expect(code, said).toBe(expectedCode);
  expect(said).not.toMatch(/lacks ACLs|not allowed|may not/);
}

describeOnKafka("ACLs", SECURED_CLUSTER, (lab) => {
  let issuer: Awaited<ReturnType<typeof startTokenEndpoint>>;
  let usersMade = 0;
  beforeEach(async () => {
    issuer = await startTokenEndpoint();
  });

  /** For each list of ACLs a new user, as the flags that connect as it. */
  async function connectionsWith(...aclLists: string[][]) {
    const names = aclLists.map(() => `user-${++usersMade}`);
    await grant(lab.kafka, Object.fromEntries(names.map((name, index) => [name, aclLists[index]])));
    return names.map((user) => {
      const file = scratchFile("c", `security.protocol=SASL_PLAINTEXT${oauthProperties(issuer.url, user)}`);
      return ["--bootstrap-server", lab.kafka.addressOf(1, "BRIEF"), "--command-config", file];
    });
  }

  /** The same, as functions that run a command line. */
  async function usersWith(...aclLists: string[][]) {
    return (await connectionsWith(...aclLists)).map((connection) => async (line: string, ...verbatim: string[]) => {
      const [name, ...args] = line.split(" ");
      const { code, stdout, stderr } = await runCommand([...connection, ...args, ...verbatim], { name });
      expectNoSecrets(stdout + stderr, issuer.tokens);
      return { code, stdout, stderr, said: stdout + stderr };
    });
  }

  /** For each row of the manual: the user who has it all, and those who each lack one ACL of it. */
  async function usersOf(...titles: string[]) {
    const rows = titles.map(documentedAcls);
    const users = await usersWith(
      ...rows.flatMap((acls) => [acls, ...acls.map((one) => acls.filter((acl) => acl !== one))]),
    );
    return rows.map((acls) => ({ whole: users.shift(), short: acls.map((acl) => ({ acl, run: users.shift() })) }));
  }

  /** All of a row's command lines work with its ACLs. Without any one of these, a line fails or warns. */
  async function expectLeast(linesByTitle: Record<string, string[]>) {
    const users = await usersOf(...Object.keys(linesByTitle));
    for (const [index, lines] of Object.values(linesByTitle).entries()) {
      const { whole, short } = users[index];
      const refusals = short.map(async ({ acl, run }) => {
        for (const line of lines) if (SIGNS_OF_A_MISSING_ACL.test((await run(`${line} --format json`)).said)) return;
        expect.soft(acl, `${lines} can do without it`).toBeUndefined();
      });
      await Promise.all(refusals);
      for (const line of lines) {
        const { code, said } = await whole(`${line} --format json`);
        expect.soft(line.includes("--check") ? [0, 2] : [0], `${line}: ${said}`).toContain(code);
        expect.soft(said, line).not.toMatch(SIGNS_OF_A_MISSING_ACL);
      }
    }
  }

  const everything = async () => ({ partitions: await lab.partitions(), configs: await lab.configs() });

  test("reading, and Apache's two scripts, take the ACLs that the manual lists, and no fewer", async () => {
    await createTopic(lab.kafka, "orders", [[1], [1], [2]]);
    await lab.wire.createTopic({ name: "_ballast_state", replicas: [1], configs: {} });
    await lab.wire.openLog("_ballast_state").append("{}");
    await fill(lab.kafka, "orders", 3, 1);
    // That leaves a group with commits, for --sample to be refused.
    await commitOffset(lab.kafka, "orders", "readers");
    const planTo = (id: number) =>
      `--reassignment-json-file ${scratchFile("plan.json", { version: 1, partitions: [{ topic: "orders", partition: 0, replicas: [id] }] })}`;
    const declared = scratchFile("configs.json", { topics: { orders: { "retention.ms": 9e9 } } });
    const configs = (action: string, ...entities: string[]) =>
      entities.map((entity) => `kafka-configs ${action} ${entity}`);
    await expectLeast({
      "`--describe` ": [`${REBALANCE} --describe`, `${REMOVE} --describe`],
      "`--describe --check`": [`${REMOVE} --describe --check --broker-id 2`],
      "`--report`": [
        `${REBALANCE} --report`,
        `${REBALANCE} --export-snapshot ${scratchFile("cluster.json")}`,
        `${REASSIGN} --generate --topics orders --broker-list 1,2,3`,
        `${REASSIGN} --list-throttles`,
        "kafka-advisor --cluster",
      ],
      "`--sample`": [
        `${REBALANCE} --report --sample 1s`,
        "kafka-advisor --cluster --sample 1s",
        "kafka-advisor --size-topic --topic orders --sample 1s",
      ],
      "`--list`": [`${REASSIGN} --list`],
      "`--verify --check`": [`${REASSIGN} --verify --check ${planTo(1)}`],
      "`--execute`,": [`${REASSIGN} --execute --additional ${planTo(2)}`],
      "`--execute --throttle`": [
        `${REASSIGN} --execute --additional --throttle 1MB ${planTo(3)}`,
        `${REASSIGN} --verify --wait ${planTo(3)}`,
        `${REASSIGN} --cancel ${planTo(3)}`,
        `${REASSIGN} --clear-throttles`,
      ],
      "Describing topics": configs("--describe", "--topic orders"),
      "Describing brokers": configs(
        "--describe",
        "--broker 2",
        "--broker-defaults",
        "--broker-logger 2",
        "--entity-type client-metrics",
        "--client etl",
      ),
      "Describing users": configs("--describe", "--user etl"),
      "Describing groups": configs("--describe", "--group billing"),
      "Altering topics": configs("--alter", "--topic orders --add-config segment.ms=9000000"),
      "`--apply`": [`kafka-configs --apply ${declared}`],
      "Altering brokers": configs(
        "--alter",
        "--broker 2 --add-config max.connections.per.ip=9000",
        "--broker-logger 2 --add-config root=WARN",
        "--client-metrics all --add-config interval.ms=9000",
        "--client etl --add-config producer_byte_rate=9MB",
      ),
      "Altering the balancer's": configs("--alter", "--broker-defaults --add-config confluent.balancer.enable=false"),
      "Altering SCRAM": configs("--alter", "--user etl --add-config SCRAM-SHA-512=[password=wrong-secret]"),
      "Altering groups": configs("--alter", "--group billing --add-config consumer.session.timeout.ms=50000"),
    });
  });

  test("the topic scripts need no ACL that Apache's do not, and are refused in their words", async () => {
    await createTopic(lab.kafka, "orders", [[1, 2]]);
    const [tenant, placer, elector] = await usersWith(
      ["Create", "Alter", "Delete"].map((operation) => `${operation} topic team- ALLOW PREFIXED`),
      [...documentedAcls("`--report`"), "Create topic *"],
      ["Alter cluster kafka-cluster"],
    );
    const byKafka = { code: 0, stderr: expect.stringContaining("Kafka places the new partitions of team-a") };
    expect(await tenant("kafka-topics --create --topic team-a")).toMatchObject(byKafka);
    expect(await tenant("kafka-topics --alter --topic team-a --partitions 2")).toMatchObject(byKafka);
    expect(await placer("kafka-topics --create --topic placed")).toMatchObject({ code: 0, stderr: "" });
    const elect = "kafka-leader-election --election-type preferred --topic orders --partition 0";
    expect(await elector(elect)).toMatchObject({ code: 0, stderr: expect.stringContaining("without the demotions") });

    const failure = "Error while executing topic command : ";
    for (const [run, line, stdout] of [
      [tenant, "kafka-topics --create --topic other", `${failure}Authorization failed.\n`],
      [tenant, "kafka-topics --describe", `${failure}Topic authorization failed.\n`],
      [placer, "kafka-topics --delete --topic orders", `${failure}Topic authorization failed.\n`],
      [tenant, elect, "Not authorized to perform leader election\n"],
      [tenant, "kafka-log-dirs --describe", "Querying brokers for log directories information\n"],
    ])
      expect
        .soft(await run(line), line)
        .toMatchObject({ code: 1, stdout, stderr: expect.stringContaining("Grant the ACL") });
    expect(await tenant("kafka-topics --delete --topic .*")).toMatchObject({ code: 0, said: "" });
    expect((await lab.partitions()).map(({ topic }) => topic).sort()).toEqual(["orders", "placed"]);
  });

  test("moving data takes the ACLs that the manual lists, and any that is missing is named before a change", async () => {
    await createTopic(lab.kafka, "orders", [[1], [1], [1]]);
    await fill(lab.kafka, "orders", 3, 4 * MIB);
    const [{ whole, short }] = await usersOf("`--delete`");
    const [nobody, reader, withStateFile] = await usersWith(
      [],
      documentedAcls("`--report`"),
      documentedAcls("`--state-file`"),
    );
    const rebalance = `${REBALANCE} --rebalance --goals replicas`;
    const before = await everything();
    for (const { acl, run } of short) {
      const [operation, type, name] = acl.split(" ");
      const isOptional = operation === "Delete";
      // With no topic to see there is nothing to rebalance, but a broker still cannot be emptied.
      const line = acl === "Describe topic *" ? `${REMOVE} --broker-id 1 --delete` : rebalance;
      const { code, stderr } = await run(isOptional ? `${line} --dry-run` : line);
      const resource = type === "cluster" ? "the cluster" : `(every )?topic ?${name.replace("*", "(orders)?")}`;
      expect(code, `${acl}: ${stderr}`).toBe(isOptional ? 0 : 1);
      expect(stderr).toMatch(new RegExp(`\\b${operation}\\b.* on ${resource}`));
    }
    const { errors } = JSON.parse((await nobody(`${rebalance} --format json`)).stdout);
    expect(errors.at(-1).details).toEqual([
      "Describe, DescribeConfigs, Alter and AlterConfigs on the cluster",
      "Read, Write and Create on topic _ballast_state",
    ]);
    const lacking = [
      "Alter and AlterConfigs on the cluster",
      "Write and Create on topic _ballast_state",
      "AlterConfigs on topic orders",
    ];
    expect(JSON.parse((await reader(`${rebalance} --dry-run --format json`)).stdout)).toMatchObject({
      result: "planned",
      warnings: expect.arrayContaining([expect.objectContaining({ code: "MISSING_ACLS", details: lacking })]),
    });
    expect(JSON.parse((await reader(`${rebalance} --format json`)).stdout).errors).toMatchObject([
      { details: lacking },
    ]);
    const plan = scratchFile("plan.json", {
      version: 1,
      partitions: [{ topic: "orders", partition: 0, replicas: [2] }],
    });
    expect(await reader(`${REASSIGN} --execute --throttle 1MB --reassignment-json-file ${plan}`)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/Alter and AlterConfigs on the cluster\s+AlterConfigs on topic orders/),
    });
    expect(await everything()).toEqual(before);

    const expectNothingLost = await lab.underTraffic("orders", 3);
    await succeeds(whole(`${rebalance} --throttle 20kB --wait-timeout 2s`), 3);
    await succeeds(whole(`${REBALANCE} --cancel`));
    await succeeds(withStateFile(`${rebalance} --state-file ${scratchFile("state")}`));
    await succeeds(whole(`${REASSIGN} --execute --wait --reassignment-json-file ${plan}`));
    await expectNothingLost();
  });

  test("the service fills a broker with the ACLs that the manual lists, and names any that is missing", async () => {
    await createTopic(lab.kafka, "orders", [[1], [1], [1], [2], [2], [2]]);
    await fill(lab.kafka, "orders", 6, 1);
    await commitOffset(lab.kafka, "orders", "readers");
    const offsets = (await lab.partitions()).filter(({ topic }) => topic === "__consumer_offsets");
    await lab.wire.reassign(offsets.map(({ topic, partition }) => ({ topic, partition, replicas: [1, 2] })));
    await eventually(async () => (await lab.heldBy(3)).length === 0);
    const acls = documentedServiceAcls();
    const [creations, others] = [true, false].map((is) => acls.filter((acl) => acl.startsWith("Create") === is));
    const [whole, ...lacking] = await connectionsWith(acls, ...acls.map((one) => acls.filter((acl) => acl !== one)));
    const serve = (connection: string[], ...more: string[]) => {
      const args = [...connection, ..."--listen 0 --uneven-for 10s --override enable=true".split(" "), ...more];
      const service = watchService(startCommand(args, { name: "kafka-balancer" }));
      onTestFinished(() => void service.child.kill("SIGKILL"));
      return service;
    };
    const expectNamed = async (acl: string) => {
      const [operation, type, name] = acl.split(" ");
      const service = serve(lacking[acls.indexOf(acl)], "--exclude-topics", ".*");
      const resource = { cluster: "the cluster", group: "every group" }[type] ?? `topic ${name.replace("*", "orders")}`;
      const naming = new RegExp(`\\b${operation}\\b[\\w ,]* on ${resource}`);
      await eventually(() => expect(service.output.stdout, acl).toMatch(naming), 30_000).finally(() =>
        service.child.kill(),
      );
      await service.finished;
    };
    // Each of these makes the topics that come before its own.
    for (const acl of creations) await expectNamed(acl);
    await Promise.all(others.map(expectNamed));

    await lab.kafka.tool("topics", "--delete", "--topic", "_ballast_.*");
    await eventually(async () => (await lab.heldBy(3)).length === 0);
    const expectNothingLost = await lab.underTraffic("orders", 6);
    const service = serve(whole);
    await service.said("filling of broker 3 has ended: finished");
    const samples = lab.wire.openLog("_ballast_broker_samples");
    const { nextOffset } = await samples.read(0);
    await eventually(async () => (await samples.read(nextOffset)).records.length > 0);
    expect(service.events().filter(({ level }) => level !== "info")).toEqual([]);
    expectNoSecrets(service.output.stdout, issuer.tokens);
    await expectNothingLost();
  });

  // Last, since it leaves brokers down.
  test("a broker is retired with those ACLs, but a topic that they hide never makes one look empty", async () => {
    await createTopic(lab.kafka, "orders", [[1], [3]]);
    await createTopic(lab.kafka, "payroll", [[2]]);
    await lab.wire.createTopic({
      name: "_ballast_state",
      replicas: [1, 2, 3],
      configs: { "min.insync.replicas": "2" },
    });
    const acls = documentedAcls("`--delete`");
    const only = (topic: string) => acls.map((acl) => acl.replace("topic *", `topic ${topic}`));
    const [whole, narrow, withState, denied] = await usersWith(
      acls,
      only("orders"),
      [...new Set([...only("orders"), ...only("_ballast_state")])],
      [...acls, "Describe topic pay DENY PREFIXED"],
    );
    const expectNotEmpty = async (status: string, refusal: string, user = narrow) => {
      expect(await user(`${REMOVE} --broker-id 2 --describe --check`)).toMatchObject({
        code: 2,
        stdout: expect.stringContaining(status),
      });
      expect(await user(`${REMOVE} --broker-id 2 --delete`)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(refusal),
      });
    };
    await expectNotEmpty("ACLs hide: payroll", "ACLs hide 1 topic that broker 2 may hold");
    const plan = scratchFile("plan.json", { partitions: [{ topic: "payroll", partition: 0, replicas: [1] }] });
    expect((await narrow(`${REBALANCE} --rebalance --plan ${plan}`)).stderr).toContain(
      "Describe, DescribeConfigs and AlterConfigs on topic payroll",
    );
    expect((await narrow(`${REMOVE} --broker-id 3 --delete`)).stderr).toContain("AlterConfigs on topic _ballast_state");
    expect((await narrow(`${REMOVE} --broker-id 3 --delete --shutdown-command true`)).stderr).toContain(
      "broker 3 could not be shown to be empty once stopped",
    );

    const expectNothingLost = await lab.underTraffic("orders", 2);
    await succeeds(whole(`${REMOVE} --broker-id 3 --delete --output ${plan}`, ...lab.stopping(3)));
    await eventually(async () => (await lab.wire.isRegistered(3)) === false);
    const { records } = await lab.wire.openLog("_ballast_state").read(0);
    expectNoSecrets(readFileSync(plan, "utf8") + JSON.stringify(records), issuer.tokens);
    await expectNothingLost();

    // The removal gave broker 2 the only copy, which would be a refusal of its own.
    await lab.wire.reassign([{ topic: "orders", partition: 1, replicas: [1] }]);
    await eventually(async () => !(await lab.heldBy(2)).includes("orders-1"));
    await lab.kafka.kill(2, "SIGTERM");
    // What shows of a dead broker is moved, and that is a replica of the state.
    await expectNotEmpty("ACLs hide: *", "ACLs may hide topics on broker 2. Only the log directories", withState);
    expect(await denied(`${REMOVE} --broker-id 2 --delete`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("pay*"),
    });
    expect(await lab.wire.isRegistered(2)).toBe(true);
    // Down as well, but the removal saw it empty.
    await succeeds(narrow(`${REMOVE} --broker-id 3 --describe --check`));
  });
});
