import { compareText } from "../model/config/entities.ts";
import type { KafkaNode, RestartUnit } from "../model/operation/restart.ts";

/**
 * The steps of a rolling restart. Controllers come first, one to a step, and the active one last among them, so that
 * the quorum changes its leader only once. By rack, each takes along the brokers of its rack that do not vote.
 */
export function restartSteps(nodes: readonly KafkaNode[], by: RestartUnit): KafkaNode[][] {
  const rank = ({ controller }: KafkaNode): number => (controller === "standby" ? 0 : controller ? 1 : 2);
  const byRack = (a: KafkaNode, b: KafkaNode): number => (by === "rack" ? compareText(a.rack ?? "", b.rack ?? "") : 0);
  const left = new Set(nodes.toSorted((a, b) => rank(a) - rank(b) || byRack(a, b) || a.id - b.id));
  const steps: KafkaNode[][] = [];
  for (const first of left) {
    const joins = ({ rack, controller }: KafkaNode): boolean =>
      by === "rack" && rack !== undefined && rack === first.rack && !controller;
    const step = [...left].filter((node) => node === first || joins(node));
    for (const node of step) left.delete(node);
    steps.push(step);
  }
  return steps;
}
