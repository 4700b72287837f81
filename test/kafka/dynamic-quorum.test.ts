import { expect, test } from "vitest";
import { createTopic, eventually } from "../support/clients.ts";
import { runCommand } from "../support/command.ts";
import { CURRENT_KAFKA } from "../support/kafka-jars.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";

const DYNAMIC = { version: CURRENT_KAFKA, brokers: [1, 2, 3, 4], combined: [1, 2, 3, 4], dynamicQuorum: true };

describeOnKafka("four combined nodes in a dynamic quorum", DYNAMIC, (lab) => {
  async function status() {
    const args = ["status", "--bootstrap-server", lab.kafka.bootstrap, "--check", "--format", "json"];
    const { code, stdout } = await runCommand(args, { name: "kafka-ballast" });
    return { code, ...JSON.parse(stdout) };
  }

  test("the active controller is retired with its vote, and no second one", async () => {
    const { leaderId } = await lab.wire.describeQuorum();
    const [a, b, c] = DYNAMIC.brokers.filter((id) => id !== leaderId);
    await createTopic(lab.kafka, "orders", [
      [leaderId, a, b],
      [c, leaderId, a],
    ]);
    const expectNothingLost = await lab.underTraffic("orders", 2);
    expect((await status()).controller_quorum).toMatchObject({ voters: [1, 2, 3, 4], dynamic: true });

    const retire = (id: number) =>
      lab.run(`--broker-id ${id} --delete --remove-voter --allow-fewer-racks`, ...lab.stopping(id));
    const { code, stderr } = await retire(leaderId);
    expect(code, stderr).toBe(0);
    expect(stderr).toMatch(/no longer votes.*Running the shutdown command/s);
    await lab.kafka.exitOf(leaderId);
    await expectNothingLost();

    await eventually(async () =>
      expect(await status()).toMatchObject({ code: 0, controller_quorum: { voters: [a, b, c], behind: [] } }),
    );
    expect(await retire(a)).toMatchObject({ code: 1, stderr: expect.stringContaining("would have 2 voters") });
  });
});
