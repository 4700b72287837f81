import type { DirChange, DirLoad } from "../../model/cluster/log-dirs.ts";
import { formatBytes } from "../../model/units.ts";
import { formatCount } from "../../model/words.ts";
import { dirRemark, fullnessOf } from "../text/log-dirs.ts";
import type { Bar, Section } from "./review.ts";

const MOST_DIRS = 100;

/** The log directories of brokers that have several: as they are, or with `planned` before and after. */
export function dirSections(dirs: readonly DirChange[], planned: boolean): Section[] {
  if (dirs.length === 0) return [];
  const mostBytes = Math.max(1, ...dirs.flatMap(({ before, after }) => [before.bytes, after.bytes]));
  const barOf = (dir: DirChange, load: DirLoad): Bar | string => {
    const fullness = fullnessOf(dir, load);
    const label = `${formatBytes(load.bytes)}${fullness === undefined ? "" : `, ${Math.round(100 * fullness)}% full`}`;
    return dir.state === "offline" ? "" : { fraction: Math.min(1, fullness ?? load.bytes / mostBytes), label };
  };
  const rows = dirs.map((dir) => {
    const { brokerId, path, state, before, after } = dir;
    const flagged = state === "offline" || after.pastLimit || !after.nearBand;
    const loads = planned ? [before, after] : [before];
    return {
      cells: [
        String(brokerId),
        { name: path },
        ...loads.map((load) => barOf(dir, load)),
        state === "offline" ? "" : loads.map(({ replicas }) => formatCount(replicas)).join(" → "),
        dirRemark(dir, after),
      ],
      weight: Number(flagged) + Math.abs(after.bytes - before.bytes) / mostBytes,
      flagged,
    };
  });
  const titles = ["Broker", "Directory", ...(planned ? ["Before", "After"] : ["Data"]), ">Replicas", "State"];
  return [
    {
      heading: "Log directories",
      table: { titles, rows, noun: "disk", chosenAs: "most notable", mostRows: MOST_DIRS },
    },
  ];
}
