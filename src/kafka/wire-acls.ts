import type { Acl, AclOperation } from "../model/acl.ts";
import { unique } from "../model/collections.ts";
import { metadata } from "./admin-apis.ts";
import { CODE } from "./error-codes.ts";
import type { Router } from "./router.ts";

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

/** From the authorized operations of Metadata (KIP-430), which ask the broker's own authorizer, whichever it is. */
export function missingAcls(router: Router, wanted: readonly Acl[]): Promise<Acl[]> {
  return router.anyBroker(async (link) => {
    if ((link.versionOf(metadata) ?? 0) < OPERATIONS_SINCE_VERSION) return [];
    const { clusterOperations, topics } = await link.send(metadata, {
      topics: unique(wanted.flatMap(({ topic }) => topic ?? [])).map((name) => ({ name })),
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
