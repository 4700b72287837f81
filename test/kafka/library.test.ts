import { spawn } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { outcomeOf } from "../support/command.ts";
import { consumerFile, LIBRARY_EXAMPLE } from "../support/consumer.ts";
import { loadOrders, ORDERS } from "../support/main-path.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";

describeOnKafka("the library", CURRENT_CLUSTER, (lab) => {
  test("the manual's example drains a broker, and leaves nothing open", async () => {
    await loadOrders(lab, MIB / 4);
    const expectNothingLost = await lab.underTraffic("orders", ORDERS.length);
    const configs = await lab.configs();
    const child = spawn(process.execPath, [consumerFile("drain.mjs", LIBRARY_EXAMPLE), lab.kafka.bootstrap, "4"]);
    onTestFinished(() => void child.kill("SIGKILL"));
    const { code, stdout, stderr } = await outcomeOf(child).finished;
    expect(code, stderr).toBe(0);
    expect(stdout).toMatch(/^4 moves, \d{7} bytes to copy\n(\d done\n)*4 done\nawaiting-shutdown\n$/);
    expect(await lab.heldBy(4)).toEqual([]);
    expect(await lab.configs()).toEqual({ ...configs, "broker 4 cordoned.log.dirs": "*" });
    await expectNothingLost();
  });
});
