import { type Cluster, targetOf } from "../../model/cluster/cluster.ts";
import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { ascending, groupBy, unique } from "../../model/collections.ts";
import type { TopicSize } from "../../model/config/change.ts";
import { OperatorError, unlessRefused } from "../../model/errors.ts";
import { missingAclsFinding } from "../checks/acls.ts";

/** Of all topics, or the named ones that exist. A move under way counts as made, if this user may list moves. */
export async function readTopicSizes(cluster: Cluster, names?: readonly string[]): Promise<Map<string, TopicSize>> {
  // Listed on both sides of the topics, so that no move which starts or ends meanwhile passes for a wider partition.
  const before = await unlessRefused(cluster.listReassignments());
  const { partitions, deniedTopics } = await cluster.describeTopics(names);
  // Kafka hides a name whether or not such a topic exists, so it must not pass for one to create.
  if (deniedTopics.length > 0)
    throw new OperatorError(missingAclsFinding(deniedTopics.map((topic) => ({ operation: "Describe", topic }))));
  const moving = byPartitionName(before ? [...before, ...(await cluster.listReassignments())] : []);
  return new Map(
    [...groupBy(partitions, ({ topic }) => topic)].map(([topic, members]) => {
      const factors = members.map((state) => {
        const move = moving.get(partitionName(state));
        return (move ? targetOf(move) : state.replicas).length;
      });
      return [topic, { partitionCount: members.length, factors: ascending(unique(factors)) }];
    }),
  );
}
