import * as z from "zod";
import type { BrokerId } from "../../../model/cluster/partition.ts";
import { groupBy, unique, without } from "../../../model/collections.ts";
import type { Origin } from "../../../model/operation/history.ts";
import { LONGEST_REASON } from "../../../model/operation/history.ts";
import type { Json } from "../../../report/json/findings.ts";
import { HttpRefusal } from "../refusal.ts";
import { brokerIdSchema, found, type RestCall, type Route, reading } from "./call.ts";

/** Keeping new replicas off brokers. */

interface Exclusion {
  readonly brokerId: BrokerId;
  readonly reason: string;
}

const PATH = "/broker-replica-exclusions";
const KIND = "KafkaBrokerReplicaExclusion";
const ALTERED = "KafkaAlterBrokerReplicaExclusion";
const NO_REASON = "asked for over HTTP";

const batchBody = z.strictObject({
  data: z
    .array(
      z.strictObject({
        broker_id: brokerIdSchema,
        reason: z.string().max(LONGEST_REASON, `must have at most ${LONGEST_REASON} characters`).nullish(),
      }),
    )
    .min(1),
});

export const EXCLUSION_ROUTES: readonly Route[] = [
  reading(PATH, (call) =>
    call.list(
      KIND,
      call.view.exclusions.map((exclusion) => exclusionJson(call, KIND, exclusion)),
    ),
  ),
  reading(`${PATH}/:broker`, (call) => {
    const exclusion = call.view.exclusions.find(({ brokerId }) => brokerId === call.brokerId());
    return exclusionJson(call, KIND, found(exclusion, notExcluded(call.brokerId())));
  }),
  {
    method: "post",
    path: `${PATH}\\:create`,
    async answer(call) {
      const asked = exclusionsIn(call);
      const byReason = groupBy(asked, ({ reason }) => reason);
      // Each reason is a request of its own, so a mistyped id must be found before the first.
      for (const { brokerId } of byReason.size > 1 ? asked : [])
        found(
          call.view.brokers.find(({ id }) => id === brokerId),
          `The cluster has no broker ${brokerId}. Nothing has changed.`,
        );
      for (const [reason, alike] of byReason) await call.balancer.exclude(idsOf(alike), reason, originOf(call, alike));
      return { status: 201, body: alteredJson(call, "SET", asked) };
    },
  },
  {
    method: "post",
    path: `${PATH}\\:delete`,
    async answer(call) {
      const asked = exclusionsIn(call);
      const absent = asked.filter(({ brokerId }) => !idsOf(call.view.exclusions).includes(brokerId));
      if (absent.length > 0)
        return {
          status: 404,
          body: alteredJson(call, "DELETE", absent, (id) => `${notExcluded(id)} Nothing has changed.`),
        };
      await call.balancer.include(idsOf(asked), originOf(call, asked));
      return { status: 200, body: alteredJson(call, "DELETE", asked) };
    },
  },
];

function exclusionsIn(call: RestCall): Exclusion[] {
  const { data } = call.body(batchBody, '{"data":[{"broker_id":1,"reason":"new disks"}]}');
  const asked = data.map(({ broker_id, reason }) => ({
    brokerId: broker_id,
    reason: reason || call.origin().reason || NO_REASON,
  }));
  if (new Set(idsOf(asked)).size < asked.length) throw new HttpRefusal(400, "A broker is named twice.");
  return asked;
}

function originOf(call: RestCall, asked: readonly Exclusion[]): Origin {
  const reasons = without(unique(asked.map(({ reason }) => reason)), [NO_REASON]);
  return { ...call.origin(), reason: reasons.join("; ").slice(0, LONGEST_REASON) || undefined };
}

function idsOf(exclusions: readonly Exclusion[]): BrokerId[] {
  return exclusions.map(({ brokerId }) => brokerId);
}

function notExcluded(id: BrokerId): string {
  return `Broker ${id} has no replica exclusion.`;
}

function exclusionJson(call: RestCall, kind: string, { brokerId: id, reason }: Exclusion): Json {
  return call.resource(kind, `${PATH}/${id}`, `${PATH}=${id}`, {
    broker_id: id,
    reason,
    broker: call.link(`/brokers/${id}`),
  });
}

function alteredJson(
  call: RestCall,
  exclusion: "SET" | "DELETE",
  items: readonly Exclusion[],
  failureOf?: (id: BrokerId) => string,
): Json {
  return call.list(
    ALTERED,
    items.map((item) => ({
      ...exclusionJson(call, ALTERED, item),
      exclusion,
      error_code: failureOf ? 404 : null,
      error_message: failureOf?.(item.brokerId) ?? null,
    })),
  );
}
