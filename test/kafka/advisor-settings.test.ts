import { expect, test } from "vitest";
import { CURRENT_KAFKA } from "../support/kafka-jars.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";

/** This is about a setting that only a restart can change, so it has a node of its own. */
const WITHOUT_AUTO_CREATION = {
  version: CURRENT_KAFKA,
  brokers: [1],
  combined: [1],
  properties: () => ({ "auto.create.topics.enable": "false" }),
};

describeOnKafka("the advisor", WITHOUT_AUTO_CREATION, (lab) => {
  test("says nothing of automatic topic creation once it is off", async () => {
    const { stdout } = await lab.run("kafka-advisor --cluster --format json");
    const found = JSON.parse(stdout).findings.map(({ id }) => id);
    expect(found).toContain("NO_AUTHORIZER");
    expect(found).not.toContain("AUTO_TOPIC_CREATION");
  });
});
