import { Tally } from "../../../src/model/collections.ts";

export interface Flow {
  readonly wantedBytes: number;
  /** The budgets that it draws on. */
  readonly pipes: readonly string[];
}

/** Max-min fair shares. Kafka gates a pipe on its total alone, so what one flow cannot use goes to the others. */
export function fairShares<T extends Flow>(flows: readonly T[], budgets: Tally<string>): Map<T, number> {
  const shares = new Map<T, number>();
  for (let open = flows; open.length > 0; open = open.filter((flow) => !shares.has(flow))) {
    const sharers = new Tally<string>();
    for (const { pipes } of open) for (const pipe of pipes) sharers.add(pipe);
    const offers = open.map((flow) => ({
      flow,
      bytes: Math.max(0, Math.min(Infinity, ...flow.pipes.map((pipe) => budgets.of(pipe) / sharers.of(pipe)))),
    }));
    const satisfied = offers.filter(({ flow, bytes }) => flow.wantedBytes <= bytes);
    const leastBytes = offers.reduce((least, { bytes }) => Math.min(least, bytes), Infinity);
    for (const { flow, bytes } of satisfied.length > 0
      ? satisfied
      : offers.filter(({ bytes }) => bytes <= leastBytes)) {
      const share = Math.min(bytes, flow.wantedBytes);
      shares.set(flow, share);
      for (const pipe of flow.pipes) budgets.add(pipe, -share);
    }
  }
  return shares;
}
