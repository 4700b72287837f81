import { type DirChange, type DirLoad, type DirRef, dirName } from "../../model/cluster/log-dirs.ts";
import { groupBy, sum } from "../../model/collections.ts";
import { operationCommand } from "../../model/operation/kinds.ts";
import { changingDirOn, type PlanSummary } from "../../model/operation/plan.ts";
import { formatBytes } from "../../model/units.ts";
import { dirFlags } from "../../model/words.ts";
import { bar, printable, type Style } from "./style.ts";
import { renderTable } from "./table.ts";

export function dirMoveCount({ moves }: PlanSummary): number {
  return sum(moves, (move) => changingDirOn(move).length);
}

/** For a plan: the directories of each broker where one changes or needs a look. */
export function renderDirChanges(dirs: readonly DirChange[], style: Style): string {
  const shown = [...groupBy(dirs, ({ brokerId }) => brokerId).values()].filter((own) => own.some(isNotable)).flat();
  if (shown.length === 0) return "";
  const hasSizes = shown.some((dir) => (fullnessOf(dir, dir.before) ?? 0) >= 0.05);
  const change = (dir: DirChange, show: (load: DirLoad) => string): string =>
    dir.state === "offline" ? "" : `${show(dir.before)} → ${show(dir.after)}`;
  const rows = shown.map((dir) => [
    String(dir.brokerId),
    printable(dir.path),
    change(dir, ({ bytes }) => formatBytes(bytes)),
    ...(hasSizes ? [dir.diskBytes ? change(dir, (load) => percent(fullnessOf(dir, load))) : ""] : []),
    change(dir, ({ replicas }) => String(replicas)),
    dirRemark(dir, dir.after),
  ]);
  return `\n${renderTable(["broker", "log directory", ">data", ...(hasSizes ? [">disk"] : []), ">replicas", ""], rows, style)}`;
}

/** For `--report`. */
export function renderDirs(dirs: readonly DirChange[], style: Style): string {
  const rows = dirs.map((dir) => {
    const { before } = dir;
    const fullness = fullnessOf(dir, before);
    const figures = [
      fullness === undefined ? "" : `${bar(fullness, 10)} ${percent(fullness).padStart(4)}`,
      formatBytes(before.bytes),
      String(before.replicas),
      percent(before.shareFraction),
    ];
    const row = [
      String(dir.brokerId),
      printable(dir.path),
      ...figures.map((cell) => (dir.state === "offline" ? "" : cell)),
      dirRemark(dir, before),
    ];
    return before.nearBand && !before.pastLimit ? row : row.map((cell) => style.paint.yellow(cell));
  });
  return renderTable(["broker", "log directory", "disk", ">data", ">replicas", ">of share", ""], rows, style);
}

function isNotable({ state, before, after }: DirChange): boolean {
  return state !== "open" || before.bytes !== after.bytes || before.replicas !== after.replicas || after.pastLimit;
}

export function fullnessOf({ diskBytes }: DirChange, { usedBytes }: DirLoad): number | undefined {
  return diskBytes ? usedBytes / diskBytes : undefined;
}

function percent(fraction: number | undefined): string {
  return fraction === undefined ? "" : `${Math.round(100 * fraction)}%`;
}

export function dirRemark({ state, volume }: DirChange, { pastLimit, nearBand, shareFraction = 1 }: DirLoad): string {
  if (state !== "open") return state;
  if (pastLimit) return "too full";
  if (!nearBand) return shareFraction > 1 ? "over" : "under";
  return volume === undefined ? "" : "shared volume";
}

export function emptiedLines(logDir: DirRef, cordoned: boolean): string[] {
  const { brokerId } = logDir;
  const cancel = operationCommand({ kind: "emptying", logDir }, "cancel");
  const empty = `The log directory ${dirName(logDir)} is empty. The broker stays up and registered.`;
  if (!cordoned) {
    return [
      empty,
      `The plans of kafka-ballast will keep replicas out, but this Kafka cannot cordon, and may still place a new topic there. Just before stopping the broker, confirm with ${dirFlags(logDir)} --describe --check.`,
      `Once the disk is replaced or out of log.dirs, or to use it as it is, run ${cancel}.`,
    ];
  }
  return [
    empty,
    `A cordon keeps new replicas out until you run ${cancel}.`,
    `To replace the disk: stop broker ${brokerId}, swap it, start the broker, and then lift the cordon.`,
    "To take it out of log.dirs: lift the cordon first, confirm with --describe --check, and stop the broker at once. If its cordon names a directory that is gone, a broker ignores all its own dynamic configs.",
  ];
}
