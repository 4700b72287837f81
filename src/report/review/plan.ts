import { partitionName } from "../../model/cluster/partition.ts";
import { ANY_DIR } from "../../model/cluster/reassignment.ts";
import { groupBy, sameOrder, sum } from "../../model/collections.ts";
import {
  type Balance,
  bytesCopiedBy,
  copiedTo,
  isElection,
  type Move,
  type PlanSummary,
} from "../../model/operation/plan.ts";
import { formatBytes } from "../../model/units.ts";
import { counted, formatCount } from "../../model/words.ts";
import { goalRows, missingData, uncounted } from "../text/balance.ts";
import { excessPercent, isEmptyPlan, planFacts, planTitle } from "../text/plan.ts";
import { loadSections } from "./loads.ts";
import { dirSections } from "./log-dirs.ts";
import type { Fact, Section, Subject } from "./review.ts";

const MOST_TOPICS = 50;
const MOST_MOVES = 100;

export function planSubject(summary: PlanSummary, action?: string): Subject {
  const { moves, brokers, balance, clusterId, maintenance } = summary;
  const title = action === undefined ? planTitle(summary) : [action, clusterId ?? []].flat().join(" on cluster ");
  const facts: Fact[] = isEmptyPlan(summary)
    ? [["Moves", "nothing to move"]]
    : planFacts(summary, { withBound: false });
  if (maintenance) {
    const reordered = moves.filter(({ from, replicas }) => !sameOrder(from, replicas));
    const lists = reordered.length > 0 ? [moveSection(reordered, false)] : [];
    return { title, facts, sections: [...loadSections(brokers, ["leaders"]), ...lists] };
  }
  const isSized = summary.unsizedMoves < moves.length;
  return {
    title,
    facts: moves.length === 0 ? facts : facts.toSpliced(2, 0, ["Lower bound", lowerBound(summary, isSized)]),
    sections: [
      ...(balance?.levels.length ? [goalSection(balance)] : []),
      ...loadSections(brokers, ["bytes", "replicas", "leaders", "inBytesPerSec", "outBytesPerSec"]),
      ...dirSections(summary.dirs ?? [], true),
      ...(moves.length > 0 ? [topicSection(moves, isSized), moveSection(moves, isSized)] : []),
    ],
  };
}

function lowerBound({ variant, bytesToCopy, leastBytes, moves }: PlanSummary, isSized: boolean): string {
  if (!isSized && moves.some((move) => copiedTo(move).length > 0)) return "unknown";
  if (variant) return `${formatBytes(bytesToCopy)}: the layout is given, and cannot be reached with less`;
  if (bytesToCopy === leastBytes) return `${formatBytes(leastBytes)}: this plan copies the least possible`;
  if (leastBytes === 0) return "none above zero is proven for this plan";
  return `${formatBytes(leastBytes)}: no plan that does as much can copy less, and this one is within ${excessPercent(bytesToCopy, leastBytes)}% of that`;
}

function goalSection(balance: Balance): Section {
  const rows = goalRows(balance).map((cells) => ({ cells, weight: 0 }));
  const titles = ["Goal", ">Brokers outside the band", ">Furthest from fair share"];
  return {
    heading: "Goals",
    note: [uncounted(balance), missingData(balance)].filter(Boolean).join(" ") || undefined,
    table: { titles, rows, noun: "goal", chosenAs: "first", mostRows: rows.length },
  };
}

function topicSection(moves: readonly Move[], isSized: boolean): Section {
  const rows = [...groupBy(moves, ({ topic }) => topic)].map(([name, members]) => {
    const [copies, bytes] = [sum(members, (move) => copiedTo(move).length), sum(members, bytesCopiedBy)];
    const leaders = members.filter(changesLeader).length;
    return {
      cells: [
        { name },
        ...[members.length, copies, leaders].map(formatCount),
        ...(isSized ? [formatBytes(bytes)] : []),
      ],
      weight: bytes + members.length,
    };
  });
  const titles = ["Topic", ">Partitions", ">Replicas to copy", ">Leaders to change", ...(isSized ? [">To copy"] : [])];
  return {
    heading: "Topics",
    table: { titles, rows, noun: "topic", chosenAs: "most affected", mostRows: MOST_TOPICS },
  };
}

function moveSection(moves: readonly Move[], isSized: boolean): Section {
  const described = moves.map((move) => ({
    name: partitionName(move),
    columns: [
      replicaList(move.from, move.fromDirs),
      replicaList(move.replicas, move.logDirs),
      ...(isSized ? [formatBytes(bytesCopiedBy(move))] : []),
    ],
    weight: bytesCopiedBy(move),
    hasPaths: (move.logDirs ?? move.fromDirs) !== undefined,
  }));
  // A path is the cluster's text, as a name is.
  const rows = described.map(({ name, columns, hasPaths, weight }) => ({
    cells: [{ name }, ...columns.map((text, at) => (hasPaths && at < 2 ? { name: text } : text))],
    weight,
  }));
  const isCut = moves.length > MOST_MOVES;
  const lines = (isCut ? described : []).map(({ name, columns: [from, to, bytes = ""] }) =>
    `${name}  [${from}] → [${to}]  ${bytes}`.trimEnd(),
  );
  return {
    heading: "Moves",
    note: `The first replica is the preferred leader.${moves.some(isElection) ? " Where the list stays, that replica is only elected." : ""}${isCut ? " The plan file (--output) has every move." : ""}`,
    table: {
      titles: ["Partition", "Replicas before", "Replicas after", ...(isSized ? [">To copy"] : [])],
      rows,
      noun: "move",
      chosenAs: isSized ? "largest" : "first",
      mostRows: MOST_MOVES,
    },
    listing: isCut ? { title: `All ${counted(moves.length, "move")}`, lines } : undefined,
  };
}

function replicaList(ids: readonly number[], dirs: readonly string[] = []): string {
  return ids.map((id, at) => ((dirs[at] ?? ANY_DIR) === ANY_DIR ? id : `${id}:${dirs[at]}`)).join(", ");
}

function changesLeader(move: Move): boolean {
  return move.from[0] !== move.replicas[0] || isElection(move);
}
