import { execFileSync, spawn } from "node:child_process";
import { symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createTopic, fill } from "../support/clients.ts";
import { outcomeOf, runCommand } from "../support/command.ts";
import { range } from "../support/random.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";

describeOnKafka("a machine without Java", CURRENT_CLUSTER, (lab) => {
  test("runs a scale-out and a decommission that were written for Apache's scripts", async () => {
    const PATH = scratchFile("bin");
    expect((await runCommand(["link", PATH], { name: "kafka-ballast" })).code).toBe(0);
    symlinkSync(process.execPath, join(PATH, "node"));
    for (const name of ["grep", "head", "tail", "sleep"])
      symlinkSync(execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).trim(), join(PATH, name));
    const env = { PATH, BOOTSTRAP: lab.kafka.bootstrap, RUNBOOKS: resolve("test/fixtures/runbooks") };
    const shell = (...args: string[]) => {
      const { child, finished } = outcomeOf(spawn("/bin/sh", args, { cwd: dirname(PATH), env }));
      onTestFinished(() => void child.kill("SIGKILL"));
      return finished;
    };
    const holders = async () => {
      const partitions = await lab.partitions();
      expect(partitions.filter(({ leader, replicas }) => leader !== replicas[0])).toEqual([]);
      return [
        ...new Set(partitions.filter(({ topic }) => topic === "orders").flatMap(({ replicas }) => replicas)),
      ].sort();
    };
    expect((await shell("-c", "command -v java")).stdout).toBe("");
    await createTopic(
      lab.kafka,
      "orders",
      range(6).map((p) => [1 + (p % 3), 1 + ((p + 1) % 3)]),
    );
    await fill(lab.kafka, "orders", 6, MIB / 8);
    const expectNothingLost = await lab.underTraffic("orders", 6);

    const scaled = await shell(join(env.RUNBOOKS, "scale-out.sh"));
    expect(scaled, scaled.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining("Created topic canary.") });
    expect([await holders(), (await lab.partitions()).length]).toEqual([[1, 2, 3, 4, 5], 15]);
    const drained = await shell(join(env.RUNBOOKS, "decommission.sh"));
    expect(drained, drained.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining("Broker 5 is empty.") });
    expect([await holders(), await lab.configs()]).toEqual([[1, 2, 3, 4], {}]);
    await expectNothingLost();

    // The reader has gone before the first line is written.
    const piped = await shell(
      "-c",
      '{ kafka-topics.sh --bootstrap-server "$BOOTSTRAP" --describe; echo $? >&2; } | head -n 0',
    );
    expect(piped.stderr).toBe("0\n");
  });
});
