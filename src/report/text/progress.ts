import type { Progress } from "../../model/operation/progress.ts";
import { formatBytes, formatDuration, formatRate } from "../../model/units.ts";
import { counted, formatCount, listed } from "../../model/words.ts";
import { bar, printable } from "./style.ts";

/** For a log, and for `--describe`. */
export function progressLine(progress: Progress): string {
  const { partitionsDone, partitionsTotal, waitingFor } = progress;
  const partitions = `${formatCount(partitionsDone)} of ${counted(partitionsTotal, "partition")} ${doneWord(progress)}`;
  const line = [`${percentOf(progress)}%`, partitions, ...amountsOf(progress)].join(", ");
  return printable(waitingFor ? `${line}; waiting: ${waitingFor}` : line);
}

/** ": orders-0, orders-3 and 7 more", or nothing where no name is known. */
export function movingNames({ movingNames: names = [], partitionsMoving }: Progress): string {
  const more = partitionsMoving > names.length ? [`${formatCount(partitionsMoving - names.length)} more`] : [];
  return names.length > 0 ? `: ${listed([...names, ...more], Infinity)}` : "";
}

/** For a terminal, where it is redrawn in place, and so must not wrap. */
export function progressBar(progress: Progress, columns: number): string {
  const figures = [
    `${percentOf(progress)}%`,
    `${progress.partitionsDone}/${progress.partitionsTotal} ${doneWord(progress)}`,
    ...amountsOf(progress),
  ].join("  ");
  const width = Math.min(30, columns - figures.length - 2);
  return (width >= 5 ? `${bar(percentOf(progress) / 100, width)} ${figures}` : figures).slice(0, columns - 1);
}

export function percentOf({ bytesCopied, bytesTotal, partitionsDone, partitionsTotal }: Progress): number {
  if (partitionsDone === partitionsTotal) return 100;
  return Math.min(99, Math.floor(100 * (bytesTotal > 0 ? bytesCopied / bytesTotal : partitionsDone / partitionsTotal)));
}

function doneWord({ catchingUp }: Progress): string {
  return catchingUp ? "in sync" : "moved";
}

function amountsOf({ bytesCopied, bytesTotal, bytesPerSec, remainingMs }: Progress): string[] {
  if (bytesTotal === 0) return [];
  return [
    `${formatBytes(bytesCopied)} of ${formatBytes(bytesTotal)}`,
    ...(bytesPerSec === undefined ? [] : [formatRate(bytesPerSec)]),
    ...(remainingMs === undefined ? [] : [`${formatDuration(remainingMs)} left`]),
  ];
}
