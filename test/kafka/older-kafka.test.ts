import { testConfigsOnOlderKafka } from "../support/configs-path.ts";
import { testMainPath } from "../support/main-path.ts";
import { testContractOn } from "../support/real-contract.ts";
import { testTakingTurns } from "../support/reassign-twins.ts";
import { OLDER_CLUSTER } from "../support/recipes.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";

describeOnKafka("the main path", OLDER_CLUSTER, (lab) => testMainPath(lab, { cordons: false }));
describeOnKafka("kafka-reassign-partitions beside Apache's", OLDER_CLUSTER, testTakingTurns);
describeOnKafka("kafka-configs beside Apache's", OLDER_CLUSTER, testConfigsOnOlderKafka);
describeOnKafka("the contract of a cluster", OLDER_CLUSTER, (lab) => testContractOn(lab, 3));
