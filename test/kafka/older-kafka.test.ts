import { test } from "vitest";
import { testConfigsOnOlderKafka } from "../support/configs-path.ts";
import { checkLogDirsContract } from "../support/log-dirs-contract.ts";
import { testMainPath } from "../support/main-path.ts";
import { subjectOf, testContractOn } from "../support/real-contract.ts";
import { testTakingTurns } from "../support/reassign-twins.ts";
import { OLDER_CLUSTER, TWO_DISKS } from "../support/recipes.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";
import { testThrottleAccuracy } from "../support/throttle-accuracy.ts";
import { testTopicTools } from "../support/topic-twins.ts";

describeOnKafka("the main path", OLDER_CLUSTER, (lab) => testMainPath(lab, { cordons: false }));
describeOnKafka("the throttle", OLDER_CLUSTER, testThrottleAccuracy);
describeOnKafka("kafka-reassign-partitions beside Apache's", OLDER_CLUSTER, testTakingTurns);
describeOnKafka("kafka-configs beside Apache's", OLDER_CLUSTER, testConfigsOnOlderKafka);
describeOnKafka("the other three scripts beside Apache's", OLDER_CLUSTER, (lab) => testTopicTools(lab));
describeOnKafka("the contract of a cluster", OLDER_CLUSTER, (lab) => testContractOn(lab, OLDER_CLUSTER));
describeOnKafka("a broker with two log directories", OLDER_CLUSTER, (lab) => {
  test("places, moves and cancels as the executor expects", async () => {
    await lab.kafka.start(TWO_DISKS);
    await checkLogDirsContract(subjectOf(lab), TWO_DISKS);
  });
});
