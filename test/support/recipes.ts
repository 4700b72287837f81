import { CURRENT_KAFKA, OLDER_KAFKA } from "./kafka-jars.ts";
import { SMALL_FETCHES } from "./shared-kafka.ts";

const fiveBrokers = (version: string) => ({ version, brokers: [1, 2, 3, 4, 5], properties: () => SMALL_FETCHES });

export const CURRENT_CLUSTER = fiveBrokers(CURRENT_KAFKA);
export const OLDER_CLUSTER = fiveBrokers(OLDER_KAFKA);
