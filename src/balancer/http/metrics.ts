import type * as Prometheus from "prom-client";
import { groupBy } from "../../model/collections.ts";
import type { Balancer, BalancerView } from "../../model/operation/balancer.ts";
import { BALANCER_STATUSES, UNEVEN_LOAD_STATUSES } from "../../model/operation/balancer.ts";
import type { GoalLevels, Leaders } from "../../model/operation/plan.ts";
import { type Reading, readingsOf } from "../../report/readings.ts";

type Value = number | boolean | undefined;
type Sample = readonly [labels: Record<string, string | number>, value: Value];

interface Metric {
  readonly help: string;
  readonly labels?: readonly string[];
  /** What is not known has no sample. */
  read(view: BalancerView): Value | Sample[];
}

const oneOf = (help: string, statuses: readonly string[], pick: (view: BalancerView) => string): Metric => ({
  help,
  labels: ["status"],
  read: (view) => statuses.map((status) => [{ status }, status === pick(view)]),
});

const byGoal = (help: string, pick: (broker: GoalLevels["brokers"][number]) => Value): Metric => ({
  help,
  labels: ["broker", "goal"],
  read: ({ balance }) =>
    (balance?.levels ?? []).flatMap(({ goal, brokers }) =>
      brokers.map((broker): Sample => [{ broker: broker.id, goal }, pick(broker)]),
    ),
});

/** Of every broker, whether or not it has a share. */
const loads = (help: string, pick: (reading: Reading) => Value): Metric => ({
  help,
  labels: ["broker", "goal"],
  read: ({ balance, brokers }) =>
    (balance?.levels ?? []).flatMap((levels) =>
      readingsOf(levels, brokers).map((reading): Sample => [{ broker: reading.id, goal: levels.goal }, pick(reading)]),
    ),
});

const leaders = (help: string, field: Exclude<keyof Leaders, "id">): Metric => ({
  help,
  labels: ["broker"],
  read: ({ balance }) => (balance?.leaders ?? []).map((row) => [{ broker: row.id }, row[field]]),
});

const secondsOf = (ms: number | undefined): Value => (ms === undefined ? undefined : ms / 1000);

const METRICS: Readonly<Record<string, Metric>> = {
  status: oneOf("1 for the status that the balancer has.", BALANCER_STATUSES, ({ status }) => status),
  uneven_load_status: oneOf(
    "1 for the status of ordinary balancing.",
    UNEVEN_LOAD_STATUSES,
    ({ unevenLoad }) => unevenLoad.status,
  ),
  leader: { help: "1 in the process that leads, 0 in a standby.", read: ({ leads }) => leads },
  dry_run: { help: "1 under --dry-run.", read: ({ dryRun }) => dryRun },
  last_check_timestamp_seconds: {
    help: "When the cluster was last looked at.",
    read: ({ checkedAt }) => (checkedAt !== undefined ? secondsOf(Date.parse(checkedAt)) : undefined),
  },
  last_check_duration_seconds: { help: "How long that took.", read: ({ checkMs }) => secondsOf(checkMs) },
  findings: {
    help: "Things that the balancer sees and will not act on.",
    labels: ["code"],
    read: ({ findings }) => [...groupBy(findings, ({ code }) => code)].map(([code, all]) => [{ code }, all.length]),
  },
  broker_up: {
    help: "1 for a live broker.",
    labels: ["broker", "rack"],
    read: ({ brokers }) => brokers.map(({ id, rack = "", live }) => [{ broker: id, rack }, live]),
  },
  broker_excluded: {
    help: "1 for a broker that takes no new replicas.",
    labels: ["broker"],
    read: ({ brokers }) => brokers.map(({ id, excluded, cordoned }) => [{ broker: id }, Boolean(excluded || cordoned)]),
  },
  broker_demoted: {
    help: "1 for a broker that is demoted for maintenance.",
    labels: ["broker"],
    read: ({ brokers, demoted }) =>
      brokers.map(({ id }) => [{ broker: id }, demoted.some(({ brokerId }) => brokerId === id)]),
  },
  broker_due_back_timestamp_seconds: {
    help: "When a broker that was demoted with --back-within is due back.",
    labels: ["broker"],
    read: ({ demoted }) => demoted.map(({ brokerId, backByMs }) => [{ broker: brokerId }, secondsOf(backByMs)]),
  },
  broker_load: loads("A count, bytes or bytes a second, by goal. Leaders count as preferred.", ({ load }) => load),
  broker_actual_load: loads("For leaders and network-out, the load of what it leads now.", ({ actual }) => actual),
  broker_fair_share: byGoal("The load in the most even layout.", ({ share }) => share),
  broker_in_band: byGoal("1 where the load is near enough to the fair share.", ({ before }) => before.nearBand),
  broker_preferred_leaders: leaders("The partitions whose first replica it is.", "preferred"),
  broker_actual_leaders: leaders("The partitions that it leads.", "actual"),
  broker_displaced_leaders: leaders("The partitions that prefer it, and that it could lead and does not.", "displaced"),
  offline_partitions: { help: "Partitions without a leader.", read: ({ balance }) => balance?.offlinePartitions },
  under_min_isr_partitions: {
    help: "Partitions with a leader and fewer replicas in sync than min.insync.replicas.",
    read: ({ partitions }) => partitions?.underMinIsr,
  },
  under_replicated_partitions: {
    help: "Partitions with a leader and a replica out of sync. One that a move is still copying does not count.",
    read: ({ partitions }) => partitions?.underReplicated,
  },
  operation_running: { help: "1 while an operation runs.", read: ({ running }) => running !== undefined },
  operation_paused: { help: "1 while it is paused.", read: ({ running }) => running?.paused },
  operation_bytes: { help: "What it copies in all.", read: ({ running }) => running?.progress?.bytesTotal },
  operation_copied_bytes: { help: "What it has copied.", read: ({ running }) => running?.progress?.bytesCopied },
  operation_partitions: { help: "What it moves in all.", read: ({ running }) => running?.progress?.partitionsTotal },
  operation_moved_partitions: { help: "What it has moved.", read: ({ running }) => running?.progress?.partitionsDone },
  operation_remaining_seconds: {
    help: "How long it has left at its present rate.",
    read: ({ running }) => secondsOf(running?.progress?.remainingMs),
  },
  operation_throttle_bytes_per_second: {
    help: "Its throttle on each broker.",
    read: ({ running }) => running?.throttleBytesPerSec,
  },
  last_task_failed: {
    help: "1 if the latest task of this kind failed.",
    labels: ["kind"],
    read: ({ tasks }) =>
      [...groupBy(tasks, ({ kind }) => kind)].map(([kind, [latest]]) => [{ kind }, latest?.phase === "failed"]),
  },
};

/** Read at each scrape. prom-client's default metrics are left out: their timer would keep an idle process awake. */
export function metricsOf({ Counter, Gauge, Registry }: typeof Prometheus, balancer: Balancer): Prometheus.Registry {
  const registry = new Registry();
  const gauge = (name: string, { help, labels = [], read }: Metric): unknown =>
    new Gauge({
      name,
      help,
      labelNames: labels,
      registers: [registry],
      collect() {
        const samples = read(balancer.view());
        this.reset();
        // A gauge without labels is reset to a sample of 0.
        this.remove({});
        for (const [labelValues, value] of Array.isArray(samples) ? samples : [[{}, samples] as const])
          if (value !== undefined) this.set(labelValues, Number(value));
      },
    });
  for (const [name, metric] of Object.entries(METRICS)) gauge(`kafka_balancer_${name}`, metric);
  gauge("process_resident_memory_bytes", { help: "Resident memory.", read: () => process.memoryUsage.rss() });
  gauge("process_start_time_seconds", { help: "When it started.", read: () => secondsOf(performance.timeOrigin) });
  new Counter({
    name: "process_cpu_seconds_total",
    help: "User and system CPU time.",
    registers: [registry],
    collect() {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  });
  return registry;
}
