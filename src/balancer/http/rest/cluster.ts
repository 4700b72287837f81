import type { Broker } from "../../../model/cluster/snapshot.ts";
import type { Json } from "../../../report/json/findings.ts";
import { findingSentence } from "../refusal.ts";
import { errorFields, found, type RestCall, type Route, reading } from "./call.ts";

/** The cluster, its brokers and the balancer's status. */

/** Confluent's schema has no null for a time. */
const NEVER = new Date(0).toISOString();

export const CLUSTER_LIST: Route = reading("/", (call) => call.list("KafkaCluster", [clusterJson(call)]));

export const CLUSTER_ROUTES: readonly Route[] = [
  reading("", clusterJson),
  reading("/brokers", (call) =>
    call.list(
      "KafkaBroker",
      call.view.brokers.filter(({ live }) => live).map((broker) => brokerJson(call, broker)),
    ),
  ),
  reading("/brokers/:broker", (call) => {
    const broker = call.view.brokers.find(({ id, live }) => live && id === call.brokerId());
    return brokerJson(call, found(broker, `Broker ${call.brokerId()} is down, or does not exist.`));
  }),
  reading("/balancer", (call) =>
    call.resource("KafkaBalancerStatus", "/balancer", "/balancer", {
      status: call.view.status,
      ...errorFields(call.view.error && findingSentence(call.view.error)),
      any_uneven_load: call.link("/balancer/any-uneven-load"),
      broker_tasks: call.link("/brokers/-/tasks"),
    }),
  ),
  reading("/balancer/any-uneven-load", (call) => {
    const { unevenLoad, previousUnevenLoad } = call.view;
    return call.resource("KafkaAnyUnevenLoad", "/balancer/any-uneven-load", "/any-uneven-load", {
      status: unevenLoad.status,
      previous_status: previousUnevenLoad?.status ?? "UNKNOWN",
      status_updated_at: unevenLoad.updatedAt ?? NEVER,
      previous_status_updated_at: previousUnevenLoad?.updatedAt ?? NEVER,
      ...errorFields(unevenLoad.error ?? previousUnevenLoad?.error),
      broker_tasks: call.link("/brokers/-/tasks"),
    });
  }),
];

function clusterJson(call: RestCall): Json {
  return call.resource("KafkaCluster", "", "", {
    brokers: call.link("/brokers"),
    broker_configs: call.link("/broker-configs"),
    // We do not serve these, but a client that is generated from Confluent's schema refuses an answer without them.
    acls: call.link("/acls"),
    topics: call.link("/topics"),
    consumer_groups: call.link("/consumer-groups"),
    partition_reassignments: call.link("/topics/-/partitions/-/reassignment"),
  });
}

function brokerJson(call: RestCall, { id, rack }: Broker): Json {
  return call.resource("KafkaBroker", `/brokers/${id}`, `/broker=${id}`, {
    broker_id: id,
    rack: rack ?? null,
    configs: call.link(`/brokers/${id}/configs`),
    partition_replicas: call.link(`/brokers/${id}/partition-replicas`),
  });
}
