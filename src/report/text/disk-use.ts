import type { LogDir } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { replicaBytesIn } from "../../model/cluster/volumes.ts";
import { formatBytes } from "../../model/units.ts";
import { formatCount } from "../../model/words.ts";
import { printable, type Style } from "./style.ts";
import { renderTable } from "./table.ts";

/** `kafka-log-dirs --format text`. The last figures are of the whole volume, whatever else is on it. */
export function diskUseTable(dirsByBroker: ReadonlyMap<BrokerId, readonly LogDir[]>, style: Style): string {
  const rows = [...dirsByBroker].flatMap(([id, dirs]) =>
    dirs.map((dir) => {
      const { path, offline, cordoned, volume, replicas } = dir;
      const arriving = replicas.filter(({ future }) => future).length;
      const held = offline ? ["-", "-"] : [formatCount(replicas.length - arriving), formatBytes(replicaBytesIn([dir]))];
      const disk = volume
        ? [
            formatBytes(volume.totalBytes),
            formatBytes(volume.usableBytes),
            `${Math.round(100 * (1 - volume.usableBytes / volume.totalBytes))}%`,
          ]
        : ["-", "-", "-"];
      const remarks = [
        offline && "offline",
        cordoned && "cordoned",
        arriving > 0 && `${formatCount(arriving)} arriving`,
      ];
      return [String(id), printable(path), ...held, ...disk, remarks.filter(Boolean).join(", ")];
    }),
  );
  return renderTable([">broker", "log directory", ">replicas", ">size", ">disk", ">free", ">used", ""], rows, style);
}
