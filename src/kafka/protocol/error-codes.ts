import { ClusterError, type KafkaException } from "../../model/errors.ts";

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
  UNSUPPORTED_SASL_MECHANISM: 33,
  ILLEGAL_SASL_STATE: 34,
  UNSUPPORTED_VERSION: 35,
  TOPIC_ALREADY_EXISTS: 36,
  INVALID_PARTITIONS: 37,
  INVALID_REPLICATION_FACTOR: 38,
  INVALID_REPLICA_ASSIGNMENT: 39,
  INVALID_CONFIG: 40,
  NOT_CONTROLLER: 41,
  FETCH_SESSION_ID_NOT_FOUND: 70,
  INVALID_FETCH_SESSION_EPOCH: 71,
  INVALID_REQUEST: 42,
  POLICY_VIOLATION: 44,
  SECURITY_DISABLED: 54,
  KAFKA_STORAGE_ERROR: 56,
  LOG_DIR_NOT_FOUND: 57,
  REASSIGNMENT_IN_PROGRESS: 60,
  GROUP_ID_NOT_FOUND: 69,
  LISTENER_NOT_FOUND: 72,
  TOPIC_DELETION_DISABLED: 73,
  FENCED_LEADER_EPOCH: 74,
  UNKNOWN_LEADER_EPOCH: 75,
  OFFSET_NOT_AVAILABLE: 78,
  PREFERRED_LEADER_NOT_AVAILABLE: 80,
  ELIGIBLE_LEADERS_NOT_AVAILABLE: 83,
  ELECTION_NOT_NEEDED: 84,
  NO_REASSIGNMENT_IN_PROGRESS: 85,
  INVALID_RECORD: 87,
  THROTTLING_QUOTA_EXCEEDED: 89,
  RESOURCE_NOT_FOUND: 91,
  DUPLICATE_RESOURCE: 92,
  UNACCEPTABLE_CREDENTIAL: 93,
  UNKNOWN_TOPIC_ID: 100,
  BROKER_ID_NOT_REGISTERED: 102,
  MISMATCHED_ENDPOINT_TYPE: 114,
  UNSUPPORTED_ENDPOINT_TYPE: 115,
  VOTER_NOT_FOUND: 127,
  CONTROLLER_ID_NOT_REGISTERED: 136,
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

/** Where Java's class is not the code's name in camel case. */
const EXCEPTION_NAMES: Readonly<Record<number, string>> = {
  [CODE.UNKNOWN_SERVER_ERROR]: "UnknownServer",
  [CODE.REQUEST_TIMED_OUT]: "Timeout",
  [CODE.MESSAGE_TOO_LARGE]: "RecordTooLarge",
  [CODE.TOPIC_AUTHORIZATION_FAILED]: "TopicAuthorization",
  [CODE.GROUP_AUTHORIZATION_FAILED]: "GroupAuthorization",
  [CODE.CLUSTER_AUTHORIZATION_FAILED]: "ClusterAuthorization",
  [CODE.TOPIC_ALREADY_EXISTS]: "TopicExists",
  [CODE.INVALID_CONFIG]: "InvalidConfiguration",
  [CODE.KAFKA_STORAGE_ERROR]: "KafkaStorage",
};

/** What Java's client says where a broker sends a code alone. */
const DEFAULT_MESSAGES: Readonly<Record<number, string>> = {
  [CODE.UNKNOWN_SERVER_ERROR]: "The server experienced an unexpected error when processing the request.",
  [CODE.UNKNOWN_TOPIC_OR_PARTITION]: "This server does not host this topic-partition.",
  [CODE.REQUEST_TIMED_OUT]: "The request timed out.",
  [CODE.INVALID_TOPIC_EXCEPTION]: "The request attempted to perform an operation on an invalid topic.",
  [CODE.TOPIC_AUTHORIZATION_FAILED]: "Topic authorization failed.",
  [CODE.GROUP_AUTHORIZATION_FAILED]: "Group authorization failed.",
  [CODE.CLUSTER_AUTHORIZATION_FAILED]: "Cluster authorization failed.",
  [CODE.UNSUPPORTED_VERSION]: "The version of API is not supported.",
  [CODE.INVALID_CONFIG]: "Configuration is invalid.",
  [CODE.POLICY_VIOLATION]: "Request parameters do not satisfy the configured policy.",
  [CODE.TOPIC_DELETION_DISABLED]: "Topic deletion is disabled.",
  [CODE.PREFERRED_LEADER_NOT_AVAILABLE]: "The preferred leader was not available.",
  [CODE.ELIGIBLE_LEADERS_NOT_AVAILABLE]: "Eligible topic partition leaders are not available.",
  [CODE.THROTTLING_QUOTA_EXCEEDED]: "The throttling quota has been exceeded.",
  [CODE.LOG_DIR_NOT_FOUND]: "The user-specified log directory is not found in the broker config.",
};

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
  const exception = exceptionOf(code, { errorCode, errorMessage });
  if (code.endsWith("AUTHORIZATION_FAILED")) {
    // Kafka's own text here is a dump of the request.
    return new ClusterError(
      { code, message: `This user is not allowed to ${action}.`, next: `Grant the ACL: ${acl}.` },
      { retriable: false, exception },
    );
  }
  const retriable = RETRIABLE.has(errorCode);
  return new ClusterError(
    {
      code,
      message: `Kafka could not ${action}: ${errorMessage ? `${errorMessage.replace(/\.$/, "")} (${code})` : code}.`,
      next: retriable
        ? "This is usually temporary. Check that the brokers and controllers are up, and try again."
        : undefined,
    },
    { retriable, exception },
  );
}

function exceptionOf(code: string, { errorCode, errorMessage }: Outcome): KafkaException {
  const words = code.toLowerCase().replace(/_exception$/, "");
  const name = EXCEPTION_NAMES[errorCode] ?? words.replace(/(?:^|_)(.)/g, (_, first: string) => first.toUpperCase());
  return {
    name: `org.apache.kafka.common.errors.${name}Exception`,
    message: errorMessage || (DEFAULT_MESSAGES[errorCode] ?? code),
  };
}

export function check(outcome: Outcome, attempt: Attempt, ...harmless: number[]): void {
  if (outcome.errorCode !== CODE.NONE && !harmless.includes(outcome.errorCode)) throw protocolError(outcome, attempt);
}

/** The answer to a request that named exactly one thing. */
export function sole<T>(answers: readonly T[]): T {
  if (answers[0] !== undefined) return answers[0];
  throw new ClusterError({ code: "BAD_RESPONSE", message: "A broker sent an empty answer." }, { retriable: true });
}
