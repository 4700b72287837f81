import { ClusterError } from "../../model/errors.ts";
import { describeControllers, type metadata } from "../protocol/admin-apis.ts";
import { CODE, check } from "../protocol/error-codes.ts";
import type { Link } from "./link.ts";

const CONTROLLER_ENDPOINTS = 2;

/** What stands for Metadata under `--bootstrap-controller`: the controllers in the brokers' place, and no topics. */
export async function controllerMetadata(
  link: Link,
  topics: readonly string[] | null,
): Promise<ReturnType<typeof metadata.decode>> {
  if (topics?.length !== 0) throw needsBrokers("A controller cannot describe topics.");
  if (link.versionOf(describeControllers) === undefined)
    throw needsBrokers("--bootstrap-controller needs Kafka 3.7 or newer.");
  const response = await link.send(describeControllers, {
    includeClusterOperations: false,
    endpointType: CONTROLLER_ENDPOINTS,
  });
  if (response.errorCode === CODE.MISMATCHED_ENDPOINT_TYPE)
    throw needsBrokers("--bootstrap-controller names a broker's listener.");
  check(response, { action: "list the controllers", acl: "Alter on the cluster" });
  return { ...response, topics: [] };
}

function needsBrokers(message: string): ClusterError {
  return new ClusterError(
    { code: "NEEDS_BROKERS", message, next: "Connect to a broker with --bootstrap-server." },
    { retriable: false },
  );
}
