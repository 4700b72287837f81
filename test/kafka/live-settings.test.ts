import { expect, test } from "vitest";
import { DEFAULT_BROKER } from "../../src/model/config/entities.ts";
import { eventually } from "../support/clients.ts";
import { useConfigsLab } from "../support/configs-lab.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";

const ENABLE = "confluent.balancer.enable";
const THROTTLE = "confluent.balancer.throttle.bytes.per.second";
const NAMES = "confluent.balancer.exclude.topic.names";
const ALTER = "--entity-type brokers --entity-default --alter";
const ORDINARY = "log.retention.ms";

describeOnKafka("the balancer's settings in kafka-configs", CURRENT_CLUSTER, (lab) => {
  const configs = useConfigsLab(lab);
  const described = async () =>
    Object.fromEntries(
      (await configs.json("--describe --broker-defaults")).entities[0].configs
        .filter(({ key }) => key === ORDINARY || key.startsWith("confluent"))
        .map(({ key, value }) => [key, value]),
    );

  test("they are checked first, kept off the brokers, described, applied and planned with", async () => {
    for (const [args, reason] of [
      [`${ALTER} --add-config ${ORDINARY}=1,confluent.balancer.enabel=true`, `Did you mean ${ENABLE}?`],
      [`${ALTER} --add-config ${ORDINARY}=1,confluent.balanser.enable=true`, `Did you mean ${ENABLE}?`],
      [`${ALTER} --add-config ${ORDINARY}=1,${ENABLE}=yes`, "choose from true, false"],
      [`${ALTER} --add-config ${ORDINARY}=soon,${ENABLE}=true`, "Invalid value soon"],
      [`--alter --broker 1 --add-config ${ENABLE}=true`, "holds for the whole cluster"],
      [`--bootstrap-controller CONTROLLER ${ALTER} --add-config ${ENABLE}=true`, "a controller cannot reach"],
    ])
      expect(await configs.run(args), args).toMatchObject({ code: 1, stderr: expect.stringContaining(reason) });
    const mixed = `${ALTER} --add-config ${ORDINARY}=9000000,${THROTTLE}=50MB,${NAMES}=[a,b]`;
    expect((await configs.must(`${mixed} --dry-run`)).stdout).toContain(
      `+ ${THROTTLE}: unset -> 50000000 (47.7 MiB/s)`,
    );
    expect([await described(), (await lab.wire.describeTopics(["_ballast_state"])).partitions]).toEqual([{}, []]);

    expect((await configs.must(mixed)).stdout).toBe("Completed updating default config for brokers in the cluster.\n");
    expect(await described()).toEqual({ [ORDINARY]: "9000000", [THROTTLE]: "50000000", [NAMES]: "a,b" });
    expect(await configs.changed()).toEqual({ [`the default broker ${ORDINARY}`]: "9000000" });
    expect((await configs.must("--describe --entity-type brokers")).stdout).toContain(
      `  ${NAMES}=a,b sensitive=false synonyms={DYNAMIC_DEFAULT_BROKER_CONFIG:${NAMES}=a,b}\n`,
    );
    const { stdout } = await lab.run("--broker-id 1 --delete --dry-run --format json");
    expect(JSON.parse(stdout).throttle_bytes_per_sec).toBe(50_000_000);

    const declared = { brokers: { "<default>": { [ENABLE]: true, [THROTTLE]: "50MB", [NAMES]: null } } };
    const apply = `--apply ${scratchFile("configs.json", declared)}`;
    const { code, changes } = await configs.json(`${apply} --check`);
    expect([code, ...changes.map(({ key, action }) => `${action} ${key}`)]).toEqual([
      2,
      `add ${ENABLE}`,
      `delete ${NAMES}`,
    ]);
    expect((await configs.must(apply)).stderr).toContain("none is in charge");
    await configs.must(`${apply} --check`);

    // As Apache's script would set it.
    await configs.admin.alter([{ entity: DEFAULT_BROKER, values: new Map([[ENABLE, "false"]]) }], "write");
    await eventually(async () => (await configs.run("--describe --broker-defaults")).stderr.includes("Another tool"));
    const file = scratchFile("live.properties", `${NAMES} = c, d\r\n`);
    await configs.must(`${ALTER} --add-config-file ${file} --delete-config ${ENABLE},${THROTTLE},${ORDINARY}`);
    expect([await described(), await configs.changed()]).toEqual([{ [NAMES]: "c,d" }, {}]);
  });
});
