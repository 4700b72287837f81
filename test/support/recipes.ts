import { CURRENT_KAFKA, OLDER_KAFKA } from "./kafka-jars.ts";
import { SMALL_FETCHES } from "./shared-kafka.ts";

/** A broker that a test may add, with the log directories data and spare. */
export const TWO_DISKS = 9;
/** Another, in the rack of brokers 1 and 4, whose fetches are small enough to show how exact a throttle is. */
export const SMALL_FETCHER = 10;

const fiveBrokers = (version: string) => ({
  version,
  brokers: [1, 2, 3, 4, 5],
  properties: (id: number, dir: string) => ({
    ...(id === SMALL_FETCHER && SMALL_FETCHES),
    ...(id === TWO_DISKS && { "log.dirs": `${dir}/data,${dir}/spare` }),
  }),
});

export const CURRENT_CLUSTER = fiveBrokers(CURRENT_KAFKA);
export const OLDER_CLUSTER = fiveBrokers(OLDER_KAFKA);
