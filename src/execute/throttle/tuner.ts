import type { Clock } from "../../model/clock.ts";
import type { Cluster } from "../../model/cluster/cluster.ts";
import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { without } from "../../model/collections.ts";
import { addedBy } from "../../model/operation/plan.ts";
import type { Reporter } from "../../model/operation/progress.ts";
import { formatRate } from "../../model/units.ts";
import type { Journal } from "../../state/lease.ts";
import type { Observation, Run } from "../run.ts";

/** Longer than the 11 s over which Kafka meters a throttle, so that each rate has taken effect before it is judged. */
const JUDGE_EVERY_MS = 15_000;
/** Small, since Kafka drops a follower from the ISR only after 30 s, by when two more steps have been taken. */
const RISE_FACTOR = 1.25;
const BACK_OFF_FACTOR = 0.5;
/** A rate at which replicas fell behind is tried again only after this long. */
const HOLD_AFTER_LAG_MS = 120_000;
/** On record, so that the next driver does not take them for replicas that lagged before we began. */
const LAGGARDS_KEPT = 100;

/** `--throttle auto`: raises the rate while the cluster's in-sync replicas keep up, and halves it when they do not. */
export class ThrottleTuner {
  private judgedAtMs = -Infinity;
  private laggedAtMs = -Infinity;
  /** Replicas that have been out of sync since the first observation, and so are not our doing. */
  private exempt: ReadonlySet<string> | undefined;

  constructor(private readonly tools: { cluster: Cluster; journal: Journal; clock: Clock; reporter: Reporter }) {}

  async tune(run: Run, seen: Observation): Promise<void> {
    const { autoThrottle, throttleBytesPerSec } = seen;
    const { journal, clock, reporter } = this.tools;
    const nowMs = clock.monotonicMs();
    if (!autoThrottle || nowMs - this.judgedAtMs < JUDGE_EVERY_MS) return;
    const { exempt } = this;
    const lagging = await this.laggingReplicas(run, seen);
    const blamed = journal.state.operation?.laggards ?? [];
    this.judgedAtMs = nowMs;
    this.exempt = new Set(lagging.filter((replica) => exempt?.has(replica) ?? !blamed.includes(replica)));
    if (!exempt) return;

    const laggards = lagging.filter((replica) => !exempt.has(replica)).slice(0, LAGGARDS_KEPT);
    const [fallen] = laggards;
    if (fallen) this.laggedAtMs = nowMs;
    else if (nowMs - this.laggedAtMs < HOLD_AFTER_LAG_MS) return;
    const bytesPerSec = Math.round(
      fallen
        ? Math.min(throttleBytesPerSec, Math.max(autoThrottle.leastBytesPerSec, throttleBytesPerSec * BACK_OFF_FACTOR))
        : Math.min(autoThrottle.mostBytesPerSec, throttleBytesPerSec * RISE_FACTOR),
    );
    if (bytesPerSec === throttleBytesPerSec) return;
    await journal.write({ type: "tuned", bytesPerSec, laggards });
    reporter.note(
      fallen
        ? `Lowering the throttle to ${formatRate(bytesPerSec)}: ${fallen} has fallen out of sync.`
        : `Raising the throttle to ${formatRate(bytesPerSec)}: replicas are keeping up.`,
    );
  }

  /** Over the whole cluster, since a saturated broker holds up every partition on it. */
  private async laggingReplicas({ window }: Run, { liveBrokers }: Observation): Promise<string[]> {
    const { cluster } = this.tools;
    // On both sides of the topics, so that no replica which is being added meanwhile passes for a lagging one.
    const movingBefore = await cluster.listReassignments();
    const { partitions } = await cluster.describeTopics();
    const moving = byPartitionName([...movingBefore, ...(await cluster.listReassignments())]);
    const ours = byPartitionName(window.map(({ move }) => move));
    return partitions.flatMap((partition) => {
      if (partition.isr.length === partition.replicas.length) return [];
      const name = partitionName(partition);
      // Metadata may still show the new replica of a move that has just ended as catching up.
      const move = ours.get(name);
      const arriving = [...(moving.get(name)?.adding ?? []), ...(move ? addedBy(move) : [])];
      return without(partition.replicas, [...partition.isr, ...arriving])
        .filter((id) => liveBrokers.has(id))
        .map((id) => `${name} on broker ${id}`);
    });
  }
}
