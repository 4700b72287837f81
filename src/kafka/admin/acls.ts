import type { Acl, AclOperation, TopicPattern } from "../../model/cluster/acl.ts";
import { unique } from "../../model/collections.ts";
import type { Router } from "../connection/router.ts";
import { describeAcls, metadata } from "../protocol/admin-apis.ts";
import { CODE, protocolError } from "../protocol/error-codes.ts";

const BIT: Readonly<Record<AclOperation, number>> = {
  Read: 3,
  Write: 4,
  Create: 5,
  Delete: 6,
  Alter: 7,
  Describe: 8,
  DescribeConfigs: 10,
  AlterConfigs: 11,
};
const OPERATIONS_SINCE_VERSION = 8;
const NOT_REPORTED = -(2 ** 31);
const [ANY, TOPIC, PREFIXED] = [1, 2, 4];

/** From the authorized operations of Metadata (KIP-430), which ask the broker's own authorizer, whichever it is. */
export function missingAcls(router: Router, wanted: readonly Acl[]): Promise<Acl[]> {
  return router.anyBroker(async (link) => {
    if ((link.versionOf(metadata) ?? 0) < OPERATIONS_SINCE_VERSION) return [];
    const { clusterOperations, topics } = await link.send(metadata, {
      topics: unique(wanted.flatMap(({ topic }) => topic ?? [])).map((name) => ({ id: undefined, name })),
      allowAutoTopicCreation: false,
      includeClusterOperations: true,
      includeTopicOperations: true,
    });
    const granted = new Map<string | undefined, number>([
      [undefined, clusterOperations],
      ...topics.map(
        ({ name, errorCode, topicOperations }) =>
          [name, errorCode === CODE.TOPIC_AUTHORIZATION_FAILED ? 0 : topicOperations] as const,
      ),
    ]);
    return wanted.filter(({ operation, topic }) => {
      const bits = granted.get(topic) ?? NOT_REPORTED;
      return bits !== NOT_REPORTED && (bits & (1 << BIT[operation])) === 0;
    });
  });
}

export function describeAclTopics(router: Router): Promise<TopicPattern[] | undefined> {
  return router.anyBroker(async (link) => {
    if (link.versionOf(describeAcls) === undefined) return undefined;
    const response = await link.send(describeAcls, {
      resourceType: TOPIC,
      resourceName: null,
      patternType: ANY,
      principal: null,
      host: null,
      operation: ANY,
      permissionType: ANY,
    });
    if (response.errorCode === CODE.SECURITY_DISABLED) return [];
    if (response.errorCode === CODE.NONE)
      return response.resources.map(({ resourceName, patternType }) => ({
        name: resourceName,
        isPrefix: patternType === PREFIXED,
      }));
    const error = protocolError(response, { action: "list the ACLs", acl: "Describe on the cluster" });
    if (error.retriable) throw error;
    return undefined;
  });
}
