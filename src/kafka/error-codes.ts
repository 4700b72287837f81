import { ClusterError } from "../model/errors.ts";

/** The protocol errors that our requests can meet. kafkajs's own table stops at 88. */
export const CODE = {
  UNKNOWN_SERVER_ERROR: -1,
  NONE: 0,
  OFFSET_OUT_OF_RANGE: 1,
  UNKNOWN_TOPIC_OR_PARTITION: 3,
  LEADER_NOT_AVAILABLE: 5,
  NOT_LEADER_OR_FOLLOWER: 6,
  REQUEST_TIMED_OUT: 7,
  BROKER_NOT_AVAILABLE: 8,
  REPLICA_NOT_AVAILABLE: 9,
  MESSAGE_TOO_LARGE: 10,
  NETWORK_EXCEPTION: 13,
  COORDINATOR_LOAD_IN_PROGRESS: 14,
  COORDINATOR_NOT_AVAILABLE: 15,
  INVALID_TOPIC_EXCEPTION: 17,
  NOT_ENOUGH_REPLICAS: 19,
  NOT_ENOUGH_REPLICAS_AFTER_APPEND: 20,
  TOPIC_AUTHORIZATION_FAILED: 29,
  GROUP_AUTHORIZATION_FAILED: 30,
  CLUSTER_AUTHORIZATION_FAILED: 31,
  UNSUPPORTED_VERSION: 35,
  TOPIC_ALREADY_EXISTS: 36,
  INVALID_REPLICATION_FACTOR: 38,
  INVALID_REPLICA_ASSIGNMENT: 39,
  INVALID_CONFIG: 40,
  NOT_CONTROLLER: 41,
  INVALID_REQUEST: 42,
  POLICY_VIOLATION: 44,
  KAFKA_STORAGE_ERROR: 56,
  LISTENER_NOT_FOUND: 72,
  FENCED_LEADER_EPOCH: 74,
  UNKNOWN_LEADER_EPOCH: 75,
  OFFSET_NOT_AVAILABLE: 78,
  PREFERRED_LEADER_NOT_AVAILABLE: 80,
  ELIGIBLE_LEADERS_NOT_AVAILABLE: 83,
  ELECTION_NOT_NEEDED: 84,
  NO_REASSIGNMENT_IN_PROGRESS: 85,
  INVALID_RECORD: 87,
  THROTTLING_QUOTA_EXCEEDED: 89,
  UNKNOWN_TOPIC_ID: 100,
  BROKER_ID_NOT_REGISTERED: 102,
} as const;

const RETRIABLE: ReadonlySet<number> = new Set([
  CODE.UNKNOWN_TOPIC_OR_PARTITION,
  CODE.LEADER_NOT_AVAILABLE,
  CODE.NOT_LEADER_OR_FOLLOWER,
  CODE.REQUEST_TIMED_OUT,
  CODE.BROKER_NOT_AVAILABLE,
  CODE.REPLICA_NOT_AVAILABLE,
  CODE.NETWORK_EXCEPTION,
  CODE.COORDINATOR_LOAD_IN_PROGRESS,
  CODE.COORDINATOR_NOT_AVAILABLE,
  CODE.NOT_ENOUGH_REPLICAS,
  CODE.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
  CODE.NOT_CONTROLLER,
  CODE.KAFKA_STORAGE_ERROR,
  CODE.LISTENER_NOT_FOUND,
  CODE.FENCED_LEADER_EPOCH,
  CODE.UNKNOWN_LEADER_EPOCH,
  CODE.OFFSET_NOT_AVAILABLE,
  CODE.PREFERRED_LEADER_NOT_AVAILABLE,
  CODE.ELIGIBLE_LEADERS_NOT_AVAILABLE,
  CODE.THROTTLING_QUOTA_EXCEEDED,
  CODE.UNKNOWN_TOPIC_ID,
]);

export interface Outcome {
  readonly errorCode: number;
  readonly errorMessage?: string | null;
}

/** What a request was for, and the ACL that it needs, in words. */
export interface Attempt {
  readonly action: string;
  readonly acl: string;
}

export function protocolError({ errorCode, errorMessage }: Outcome, { action, acl }: Attempt): ClusterError {
  const code = Object.entries(CODE).find(([, number]) => number === errorCode)?.[0] ?? `KAFKA_ERROR_${errorCode}`;
  if (errorCode === CODE.TOPIC_AUTHORIZATION_FAILED || errorCode === CODE.CLUSTER_AUTHORIZATION_FAILED) {
    // Kafka's own text here is a dump of the request.
    return new ClusterError(
      { code, message: `This user is not allowed to ${action}.`, next: `Grant the ACL: ${acl}.` },
      { retriable: false },
    );
  }
  const retriable = RETRIABLE.has(errorCode);
  return new ClusterError(
    {
      code,
      message: `Kafka could not ${action}: ${errorMessage ? `${errorMessage.replace(/\.$/, "")} (${code})` : code}.`,
      next: retriable
        ? "This usually passes. Check that the brokers and controllers are up, and try again."
        : undefined,
    },
    { retriable },
  );
}

export function check(outcome: Outcome, attempt: Attempt, ...harmless: number[]): void {
  if (outcome.errorCode !== CODE.NONE && !harmless.includes(outcome.errorCode)) throw protocolError(outcome, attempt);
}

/** The answer to a request that named exactly one thing. */
export function sole<T>(answers: readonly T[]): T {
  if (answers[0] !== undefined) return answers[0];
  throw new ClusterError({ code: "BAD_RESPONSE", message: "A broker sent an empty answer." }, { retriable: true });
}
