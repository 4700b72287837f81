import type { Address } from "../../model/cluster/connection.ts";
import type { QuorumReplica, QuorumState } from "../../model/cluster/quorum.ts";
import type { Router } from "../connection/router.ts";
import * as apis from "../protocol/admin-apis.ts";
import { CODE, check, sole } from "../protocol/error-codes.ts";

/** The controller quorum. Brokers forward these requests to its leader. */

export function describeQuorum(router: Router): Promise<QuorumState> {
  const attempt = { action: "describe the controller quorum", acl: "Describe on the cluster" };
  return router.anyBroker(async (link) => {
    if (link.versionOf(apis.describeQuorum) === undefined) return { voters: [], observers: [] };
    const response = await link.send(apis.describeQuorum, {
      topics: [{ name: "__cluster_metadata", partitions: [{ index: 0 }] }],
    });
    check(response, attempt);
    const quorum = sole(sole(response.topics).partitions);
    check(quorum, attempt);
    const addressOf = (id: number): Address | undefined => {
      const listener = response.nodes.find((node) => node.id === id)?.listeners[0];
      return listener && { host: listener.host, port: listener.port & 0xffff };
    };
    const replicasOf = (members: typeof quorum.voters): QuorumReplica[] =>
      members.map(({ id, directoryId, lastFetchMs, lastCaughtUpMs }) => ({
        id,
        address: addressOf(id),
        directoryId,
        lastHeardMs: lastFetchMs,
        lastCaughtUpMs,
      }));
    return {
      leaderId: quorum.leaderId,
      leaderEpoch: quorum.leaderEpoch,
      voters: replicasOf(quorum.voters),
      observers: replicasOf(quorum.observers),
    };
  });
}

export function removeVoter(router: Router, { id, directoryId }: QuorumReplica): Promise<void> {
  const attempt = { action: `remove voter ${id} from the controller quorum`, acl: "Alter on the cluster" };
  return router.anyBroker(async (link) => {
    // The directory id is unique, so no other cluster's voter can be hit.
    const response = await link.send(apis.removeRaftVoter, { clusterId: null, voterId: id, directoryId });
    check(response, attempt, CODE.VOTER_NOT_FOUND);
  });
}

export function unregisterController(router: Router, id: number): Promise<void> {
  const attempt = { action: `unregister controller ${id}`, acl: "Alter on the cluster" };
  return router.anyBroker(async (link) =>
    check(await link.send(apis.unregisterController, { controllerId: id }), attempt, CODE.CONTROLLER_ID_NOT_REGISTERED),
  );
}
