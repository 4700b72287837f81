import { dirName } from "../../model/cluster/log-dirs.ts";
import { partitionName } from "../../model/cluster/partition.ts";
import { type Finding, withDetails } from "../../model/errors.ts";
import type { Move } from "../../model/operation/plan.ts";
import type { Observation, Run, Tracked } from "../run.ts";
import { tooLargeToFinish } from "./disk-room.ts";
import { starvingOthers } from "./starvation.ts";

/** Marks the moves in flight that would fill a disk, or that keep others from finishing, and says so. */
export function preempt(
  run: Pick<Run, "starved" | "window" | "queue">,
  seen: Observation,
  nowMs: number,
): { window: readonly Tracked[]; warnings: Finding[] } {
  const { window } = run;
  if (seen.aim !== "finish" && seen.aim !== "pause") return { window, warnings: [] };
  const [filling, starving] = [tooLargeToFinish(window, seen), new Set(starvingOthers(run, seen, nowMs))];
  return {
    window: window.map((tracked) =>
      filling.has(tracked) || starving.has(tracked) ? { ...tracked, preempted: true } : tracked,
    ),
    warnings: withDetails(
      {
        code: "DISK_FILLING",
        message: "Other writes are using up the room that these moves need, so they are cancelled and queued again:",
        details: [...filling].map(([{ move }, dir]) => `${partitionName(move)} to ${dirName(dir)}`),
      },
      {
        code: "MOVES_STARVED",
        message: "Writes to the partitions in flight use up the throttle, so these are cancelled and queued again:",
        details: [...starving].map(({ move }) => partitionName(move)),
        next: "The others can then finish. A higher --throttle lets more go at once.",
      },
    ),
  };
}

/** As it goes back in the queue: at its true size, so that it is admitted only once that fits, and with its true sender. */
export function requeued({ move, sizeBytes = move.sizeBytes, preempted }: Tracked, seen: Observation): Move {
  const leader = seen.partitions.get(partitionName(move))?.leader ?? -1;
  return { ...move, sizeBytes, ...(preempted && move.from.includes(leader) && { source: leader, handsOver: false }) };
}
