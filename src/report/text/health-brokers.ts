import { groupBy, unique } from "../../model/collections.ts";
import type { BrokerHealth } from "../../model/health.ts";
import { formatBytes } from "../../model/units.ts";
import { formatCount } from "../../model/words.ts";
import { bar, paragraph, printable, type Style } from "./style.ts";
import { renderTable } from "./table.ts";

/** The brokers of `kafka-ballast status`: each of a few, or else each rack and the brokers that stand out. */

const MOST_BROKERS = 12;
const MOST_RACKS = 6;
const MOST_NOT_UP = 5;
/** Of all the other columns, with an id of six digits. */
const WIDTH_BESIDE_RACK = 65;
const NARROWEST_RACK = 8;

const percent = (fraction: number): string => `${Math.round(100 * fraction)}%`;

export function renderBrokers(brokers: readonly BrokerHealth[], style: Style, showsAll: boolean): string {
  if (showsAll || brokers.length <= MOST_BROKERS) return brokerTable(brokers, style);
  const up = brokers.filter(({ state }) => state === "up");
  const most = (load: (broker: BrokerHealth) => number): BrokerHealth[] =>
    up.toSorted((a, b) => load(b) - load(a)).slice(0, 1);
  const notable = unique([
    ...brokers.filter(({ state }) => state !== "up").slice(0, MOST_NOT_UP),
    ...most(({ diskLoad, replicaBytes }) => diskLoad ?? replicaBytes ?? 0),
    ...most(({ replicas }) => replicas),
    ...most(({ leaders }) => leaders),
  ]);
  const note = `These ${up.length < brokers.length ? "are not up, or " : ""}have the most disk, replicas or leaders. --all-brokers lists all ${brokers.length}.`;
  return `${rackTable(brokers, style)}\n${brokerTable(notable, style)}${paragraph(note, style)}`;
}

function brokerTable(brokers: readonly BrokerHealth[], style: Style): string {
  const rows = brokers.map(({ id, rack, state, diskLoad, replicaBytes, replicas, leaders }) => [
    String(id),
    rackCell(rack, style),
    state === "up" ? state : style.paint.red(state),
    diskLoad === undefined ? "-" : `${bar(diskLoad, 8)} ${percent(diskLoad).padStart(4)}`,
    replicaBytes === undefined ? "-" : formatBytes(replicaBytes),
    formatCount(replicas),
    formatCount(leaders),
  ]);
  return renderTable(["broker", "rack", "state", "disk", ">stored", ">replicas", ">leaders"], rows, style);
}

/** The ranges are over the brokers that are up. */
function rackTable(brokers: readonly BrokerHealth[], style: Style): string {
  const byRack = [...groupBy(brokers, ({ rack }) => rack)].sort(([a = ""], [b = ""]) => (a < b ? -1 : 1));
  const groups = byRack.length <= MOST_RACKS ? byRack : [["all", brokers] as const];
  const rows = groups.map(([rack, members]) => {
    const up = members.filter(({ state }) => state === "up");
    const range = (
      field: "diskLoad" | "replicaBytes" | "replicas" | "leaders",
      format: (value: number) => string,
    ): string => {
      const values = up.flatMap((broker) => broker[field] ?? []);
      return values.length > 0 ? unique([Math.min(...values), Math.max(...values)].map(format)).join(" to ") : "";
    };
    return [
      rackCell(rack, style),
      `${up.length} of ${members.length}`,
      range("diskLoad", percent) || range("replicaBytes", formatBytes) || "-",
      range("replicas", formatCount) || "-",
      range("leaders", formatCount) || "-",
    ];
  });
  return renderTable(["rack", ">up", ">disk", ">replicas", ">leaders"], rows, style);
}

/** A long name keeps its end, which is where zones differ. */
function rackCell(rack: string | undefined, { columns = Number.POSITIVE_INFINITY }: Style): string {
  const [name, width] = [printable(rack ?? "-"), Math.max(NARROWEST_RACK, columns - WIDTH_BESIDE_RACK)];
  return name.length <= width ? name : `…${name.slice(1 - width)}`;
}
