import loadHighs from "highs";
import { range } from "./random.ts";

const highs = await loadHighs();

/**
 * The least cost of any layout within the given bands, by HiGHS, sharing no code with the planner. Racks must be of
 * one size and no smaller than the rule needs. Undefined if there is no such layout.
 */
export function leastCost({ brokers, partitions }, { costOf, bands, integral, gap = 0, mostMoves = 1e9 }) {
  const name = (p: number, { id }) => `x${p}_${id}`;
  const terms = (pairs) => pairs.map(([weight, variable]) => `+ ${weight} ${variable}`).join(" ");
  const between = (pairs, low, high) => [`${terms(pairs)} >= ${low}`, `${terms(pairs)} <= ${high}`];
  const racks = [...new Set(brokers.map(({ rack }) => rack))].map((rack) =>
    brokers.filter((broker) => broker.rack === rack),
  );

  const constraints = [
    ...partitions.flatMap(({ replicas: { length } }, p) => [
      `${terms(brokers.map((broker) => [1, name(p, broker)]))} = ${length}`,
      ...racks.flatMap((rack) =>
        between(
          rack.map((broker) => [1, name(p, broker)]),
          Math.floor(length / racks.length),
          Math.ceil(length / racks.length),
        ),
      ),
    ]),
    ...bands.flatMap(({ loadOf, around }) => {
      const share =
        partitions.reduce((sum, partition) => sum + loadOf(partition) * partition.replicas.length, 0) / brokers.length;
      return brokers.flatMap((broker) =>
        between(
          partitions.map((partition, p) => [loadOf(partition), name(p, broker)]),
          ...around(share),
        ),
      );
    }),
  ];
  const cells = range(partitions.length).flatMap((p) =>
    brokers.map((broker) => [partitions[p].replicas.includes(broker.id) ? 0 : costOf(partitions[p]), name(p, broker)]),
  );
  const copies = partitions.flatMap(({ replicas }, p) =>
    brokers.filter(({ id }) => !replicas.includes(id)).map((broker) => [1, name(p, broker)]),
  );
  constraints.push(`${terms(copies)} <= ${mostMoves}`);
  const variables = cells.map(([, variable]) => variable);
  const domain = integral
    ? ["Binary", ...variables]
    : ["Bounds", ...variables.map((variable) => `0 <= ${variable} <= 1`)];
  const model = [
    "Minimize",
    ` cost: ${terms(cells)}`,
    "Subject To",
    ...constraints.map((line, row) => ` c${row}: ${line}`),
    ...domain,
    "End",
  ];
  const { Status, ObjectiveValue } = highs.solve(model.join("\n"), { mip_rel_gap: gap });
  return Status === "Optimal" ? ObjectiveValue : undefined;
}

export const COUNT_BAND = { loadOf: () => 1, around: (share: number) => [Math.floor(share), Math.ceil(share)] };
export const tenPercentBand = (loadOf) => ({ loadOf, around: (share: number) => [0.9 * share, 1.1 * share] });
