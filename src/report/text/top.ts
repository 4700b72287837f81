import { partitionName } from "../../model/cluster/partition.ts";
import { type Ranking, totalOf } from "../../model/ranking.ts";
import { formatBytes, formatDuration, formatRate } from "../../model/units.ts";
import { counted, formatCount } from "../../model/words.ts";
import { bar, labelled, paragraph, printable, type Style } from "./style.ts";
import { renderTable } from "./table.ts";

const BAR_WIDTH = { least: 6, most: 20 };
/** What the columns besides the name and the bar may take. */
const OTHER_COLUMNS = 50;
/** From here on, one partition limits its topic. */
const NOTABLE_SKEW = 2;

export function renderRanking(ranking: Ranking, style: Style): string {
  const { of, by, rows } = ranking;
  // Rows of zeros would only push the others off the screen.
  const limit = Math.min(ranking.limit, rows.filter(({ amount }) => amount > 0).length || Infinity);
  const heading = paragraph(titleOf(labelled(ranking, style)), style);
  if (rows.length === 0) return `${heading}There are none.\n`;
  const format = by === "size" ? formatBytes : formatRate;
  const total = totalOf(rows);
  const { titles, cells } = columnsOf({ ...ranking, limit }, style);
  const longest = cells.reduce((most, [name = ""]) => Math.max(most, name.length), 0);
  const width = Math.max(BAR_WIDTH.least, Math.min(BAR_WIDTH.most, (style.columns ?? 80) - OTHER_COLUMNS - longest));
  const table = renderTable(
    [of.slice(0, -1), "", `>${by.replace("-", " ")}`, ">share", ...titles],
    cells.map(([name = "", ...rest], at) => {
      const amount = rows[at]?.amount ?? 0;
      const share = total > 0 ? `${Math.round((100 * amount) / total)}%` : "-";
      return [name, bar(amount / (rows[0]?.amount || 1), width), format(amount), share, ...rest];
    }),
    style,
  );
  const rest = rows.slice(limit);
  const more =
    rest.length > 0
      ? ` Not shown: ${formatCount(rest.length)} with ${format(totalOf(rest))}${totalOf(rest) > 0 ? " (--limit)" : ""}.`
      : "";
  const skew = {
    topics: " Skew is a topic's heaviest partition over its mean one.",
    partitions: " Skew is a partition over its topic's mean one.",
    clients: "",
    users: "",
  }[of];
  const summary = `In all: ${format(total)} in ${counted(rows.length, of.slice(0, -1))}.${more}`;
  return `${heading}\n${table}\n${paragraph(summary, style)}${skew && paragraph(skew.trim(), style)}`;
}

function titleOf({ of, by, broker, clusterId, peakOfMs, meanOfMs }: Ranking): string {
  const where = `${broker === undefined ? "" : `on broker ${broker} `}of ${clusterId ? `cluster ${clusterId}` : "the cluster"}`;
  const subject = `${of.charAt(0).toUpperCase()}${of.slice(1)} ${where}`;
  if (by === "size") return `${subject}, by size${broker === undefined ? " of one replica" : ""}`;
  const isOfReplicas = by === "bytes-in" && broker !== undefined && (of === "topics" || of === "partitions");
  const what =
    by === "bytes-out" ? "bytes out to consumers" : `bytes in${isOfReplicas ? " as leader or follower" : ""}`;
  const when = peakOfMs
    ? `, each at its peak in ${formatDuration(peakOfMs)}`
    : meanOfMs
      ? `, over ${formatDuration(meanOfMs)}`
      : "";
  return `${subject}, by ${what}${when}`;
}

/** Each row's name, and the cells that follow its share. */
function columnsOf(ranking: Ranking, { paint }: Style): { titles: string[]; cells: string[][] } {
  const { limit } = ranking;
  const skewCell = (skew: number | undefined): string => {
    if (skew === undefined) return "-";
    return skew >= NOTABLE_SKEW ? paint.yellow(`${skew.toFixed(1)}x`) : `${skew.toFixed(1)}x`;
  };
  if (ranking.of === "topics") {
    const cells = ranking.rows
      .slice(0, limit)
      .map(({ topic, partitions, skew, heaviest }) => [
        printable(topic),
        formatCount(partitions.length),
        skewCell(skew),
        String(heaviest ?? "-"),
      ]);
    return { titles: [">partitions", ">skew", ">heaviest"], cells };
  }
  if (ranking.of === "partitions") {
    const cells = ranking.rows
      .slice(0, limit)
      .map(({ partition, skew }) => [
        printable(partitionName(partition)),
        skewCell(skew),
        String(partition.leader ?? "none"),
        partition.replicas.join(),
      ]);
    return { titles: [">skew", ">leader", "replicas"], cells };
  }
  return { titles: [], cells: ranking.rows.slice(0, limit).map(({ name }) => [printable(name ?? "(not named)")]) };
}
