import { STATE_TOPIC } from "../model/cluster/partition.ts";
import { configName } from "../model/config/keys.ts";
import { OperatorError } from "../model/errors.ts";
import { operationPhrase } from "../model/operation/kinds.ts";
import { runningOperation } from "./fold.ts";
import { exclusionsOf } from "./marks.ts";
import type { State } from "./records.ts";

/** The state topic has been deleted under a running process, whose memory is now the only record of what it held. */
export class StateLost extends OperatorError {
  constructor(state: State) {
    const running = runningOperation(state);
    // One line for each kind, since a long list of details is cut short.
    const line = (label: string, items: readonly string[]): string[] =>
      items.length > 0 ? [`${label}: ${items.join("; ")}`] : [];
    const settings = Object.entries(state.settings).map(([key, value]) => `${key}=${value}`);
    const exclusions = exclusionsOf(state).map(({ brokerId, reason }) => `broker ${brokerId} (${reason})`);
    const demoted = state.demoted.map((id) => `broker ${id}`);
    const configs = Object.values(state.undo).map(
      (undo) => `${configName(undo)}, which was ${undo.before ?? "not set"}`,
    );
    const held = [
      ...line("live settings", settings),
      ...line("excluded", exclusions),
      ...line("demoted", demoted),
      ...line("unfinished", running ? [`the ${operationPhrase(running.spec)}`] : []),
      ...line("to put back", configs),
    ];
    const restore =
      "The next operation, or --cancel, takes over the throttles. Lift any cordon that is no longer wanted with kafka-configs, and set again what is listed and still wanted. Only then start";
    super({
      code: "STATE_LOST",
      message: `Topic ${STATE_TOPIC} has been deleted or replaced, so this process changes nothing more.`,
      details: held,
      next: `${held.length > 0 ? restore : "It held no live setting, exclusion or operation. Start"} this process again.`,
    });
  }
}
