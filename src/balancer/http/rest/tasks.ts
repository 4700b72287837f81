import * as z from "zod";
import type { BrokerId } from "../../../model/cluster/partition.ts";
import { unique } from "../../../model/collections.ts";
import type { BalancerView, Task } from "../../../model/operation/balancer.ts";
import type { BrokerRemoval } from "../../../model/operation/operation.ts";
import type { Json } from "../../../report/json/findings.ts";
import { type TaskStatus, taskStatusOf } from "../../../report/task-status.ts";
import { HttpRefusal } from "../refusal.ts";
import { brokerIdSchema, errorFields, found, type RestCall, type Route, reading } from "./call.ts";

/** Removing brokers, and following their removal or filling. */

const TASK_TYPES = ["add-broker", "remove-broker"] as const;
const EVERY_BROKER = "-";
const CANCELLED = "The task was cancelled.";

/** The latest of its type for one broker. */
interface BrokerTask {
  readonly type: (typeof TASK_TYPES)[number];
  readonly removal: BrokerRemoval;
  readonly createdAt: string;
}

const removalBody = z.strictObject({ broker_ids: z.array(brokerIdSchema).min(1) });

export const TASK_ROUTES: readonly Route[] = [
  {
    method: "delete",
    path: "/brokers/:broker",
    query: ["should_shutdown"],
    async answer(call) {
      const [body] = await remove(call, [call.brokerId()]);
      return { status: 202, body };
    },
  },
  {
    method: "post",
    path: "/brokers\\:delete",
    query: ["should_shutdown"],
    async answer(call) {
      const ids = unique(call.body(removalBody, '{"broker_ids":[1,2]}').broker_ids);
      return { status: 202, body: call.list("KafkaBrokerRemoval", await remove(call, ids)) };
    },
  },
  reading("/brokers/:broker/tasks{/:type}", readTasks),
  reading("/remove-broker-tasks", (call) =>
    call.list(
      "KafkaRemoveBrokerTask",
      call.view.removals.map((removal) => deprecatedJson(call, removal)),
    ),
  ),
  reading("/remove-broker-tasks/:broker", (call) => {
    const removal = call.view.removals.find(({ brokerId }) => brokerId === call.brokerId());
    return deprecatedJson(call, found(removal, `Broker ${call.brokerId()} has no removal on record.`));
  }),
];

async function remove(call: RestCall, ids: readonly BrokerId[]): Promise<Json[]> {
  const given = String(call.request.query.should_shutdown ?? true).toLowerCase();
  if (given !== "true" && given !== "false") throw new HttpRefusal(400, "should_shutdown must be true or false.");
  await call.balancer.removeBrokers(ids, { shutDown: given === "true" }, call.origin());
  return ids.map((id) =>
    call.resource("KafkaBrokerRemoval", `/brokers/${id}`, `/broker=${id}`, {
      broker_id: id,
      broker_task: call.link(`/brokers/${id}/tasks/remove-broker`),
      broker: call.link(`/brokers/${id}`),
    }),
  );
}

function readTasks(call: RestCall): Json {
  const id = call.parameter("broker") === EVERY_BROKER ? undefined : call.brokerId();
  const asked = call.parameter("type");
  if (asked !== undefined && !TASK_TYPES.some((type) => type === asked))
    throw new HttpRefusal(400, `${asked} is not a task type; choose from ${TASK_TYPES.join(", ")}.`);
  const tasks = brokerTasks(call.view)
    .filter(({ type, removal }) => type === (asked ?? type) && removal.brokerId === (id ?? removal.brokerId))
    .map((task) => taskJson(call, task));
  if (id === undefined || asked === undefined) return call.list("KafkaBrokerTask", tasks);
  return found(tasks[0], `Broker ${id} has no ${asked} task on record.`);
}

function brokerTasks({ tasks, removals }: BalancerView): BrokerTask[] {
  const latest = (kinds: readonly Task["kind"][]): Map<BrokerId, Task> =>
    new Map(
      tasks
        .filter(({ kind }) => kinds.includes(kind))
        .toReversed()
        .flatMap((task) => task.brokerIds.map((id) => [id, task] as const)),
    );
  const begun = latest(["remove", "heal"]);
  return [
    // A filling goes through the phases of a removal that stops nothing.
    ...[...latest(["fill"])].map(
      ([brokerId, { phase, error, createdAt, updatedAt }]): BrokerTask => ({
        type: "add-broker",
        removal: { brokerId, phase, error, updatedAt, emptied: false, shutdown: "none" },
        createdAt,
      }),
    ),
    ...removals.map(
      (removal): BrokerTask => ({
        type: "remove-broker",
        removal,
        createdAt: begun.get(removal.brokerId)?.createdAt ?? removal.updatedAt,
      }),
    ),
  ].sort((a, b) => a.removal.brokerId - b.removal.brokerId);
}

function taskJson(call: RestCall, { type, removal, createdAt }: BrokerTask): Json {
  const id = removal.brokerId;
  const status = taskStatusOf(removal);
  return call.resource("KafkaBrokerTask", `/brokers/${id}/tasks/${type}`, `/broker=${id}/task=${type}`, {
    broker_id: id,
    task_type: type,
    // The API has no word for a cancelled task, and a script that waits must see an end.
    task_status: status.task === "CANCELED" ? "FAILED" : status.task,
    ...(type === "remove-broker"
      ? { shutdown_scheduled: status.shutdownScheduled, sub_task_statuses: subTasks(status) }
      : { sub_task_statuses: { partition_reassignment_status: status.reassignment } }),
    created_at: createdAt,
    updated_at: removal.updatedAt,
    ...failureOf(removal),
    broker: call.link(`/brokers/${id}`),
  });
}

function deprecatedJson(call: RestCall, removal: BrokerRemoval): Json {
  const id = removal.brokerId;
  const status = taskStatusOf(removal);
  const respell = (word: string): string => ({ COMPLETED: "COMPLETE", ERROR: "FAILED" })[word] ?? word;
  return call.resource("KafkaRemoveBrokerTask", `/remove-broker-tasks/${id}`, `/remove-broker-task=${id}`, {
    broker_id: id,
    shutdown_scheduled: status.shutdownScheduled,
    ...subTasks(status, respell),
    ...failureOf(removal),
    broker: call.link(`/brokers/${id}`),
  });
}

function subTasks({ exclusion, reassignment, shutdown }: TaskStatus, spell = (word: string): string => word): Json {
  return {
    broker_replica_exclusion_status: exclusion,
    partition_reassignment_status: spell(reassignment),
    broker_shutdown_status: spell(shutdown),
  };
}

function failureOf({ phase, error }: BrokerRemoval): Json {
  return errorFields(error ?? (phase === "cancelled" ? CANCELLED : undefined));
}
