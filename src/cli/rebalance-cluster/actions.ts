import { without } from "../../model/collections.ts";
import {
  type Action,
  type Actions,
  BROKER_FACTS,
  CLUSTER,
  CLUSTER_OR_FILE,
  CONNECTION,
  COPYING,
  HABITUAL,
  IN_DRY_RUN,
  LEVELLING,
  MEASURING,
  PLANNED,
  SETTINGS,
} from "../flags/actions.ts";
import { steeringActions } from "../operation/steering.ts";

const BUDGETS = ["--fill", "--max-bytes", "--max-moves"];
const IGNORED = [...HABITUAL, ...BUDGETS];
/** The others would leave the operator believing in a limit that does not apply. */
const IGNORED_IN_MAINTENANCE = without(HABITUAL, [
  "--goals",
  "--topics",
  "--exclude-topics",
  "--throttle",
  "--max-throttle",
]);

const SURVEY = [...CLUSTER_OR_FILE, ...BROKER_FACTS, ...SETTINGS];
const REBALANCE = [
  ...SURVEY,
  "--placement",
  "--copy-within-rack",
  ...PLANNED,
  "--plan",
  ...LEVELLING,
  ...COPYING,
  ...BUDGETS,
];

function maintenance(...uses: string[]): Action {
  return { uses: [...SURVEY, ...PLANNED, "--plan", ...uses], ignores: IGNORED_IN_MAINTENANCE };
}

function exclusion(): Action {
  const onFile = ["--racks with --snapshot", "--disable-rack-aware with --snapshot"];
  return {
    uses: [...CLUSTER_OR_FILE, ...onFile, ...SETTINGS, "--dry-run", "--check", "--wait-timeout", "--reason"],
    ignores: IGNORED_IN_MAINTENANCE,
  };
}

export const ACTIONS: Actions = {
  "--report": {
    uses: [...SURVEY, ...LEVELLING, "--placement", ...MEASURING, "--check", "--add-brokers"],
    ignores: IGNORED,
  },
  "--rebalance-dry-run": { uses: [...REBALANCE, "--add-brokers"], ignores: IGNORED },
  "--rebalance": { uses: REBALANCE, ignores: IGNORED },
  "--export-snapshot": {
    uses: [
      ...CLUSTER_OR_FILE,
      "--racks",
      "--disable-rack-aware with --snapshot",
      "--disk-size",
      "--placement",
      ...MEASURING,
    ],
    ignores: IGNORED,
  },
  "--set-placement": {
    uses: [
      ...CLUSTER_OR_FILE,
      "--racks",
      "--disable-rack-aware with --snapshot",
      ...SETTINGS,
      "--dry-run",
      "--check",
      ...IN_DRY_RUN,
      "--reason",
    ],
    ignores: ["--command-config", ...BROKER_FACTS, "--yes", "--wait-timeout"],
  },
  "--describe": { uses: CLUSTER, ignores: [...IGNORED, "--plan"] },
  "--status": { uses: [...CONNECTION, "--check"], ignores: [...IGNORED, "--plan"] },
  "--demote": maintenance("--tolerance", "--back-within"),
  "--restore": maintenance("--dead-after"),
  "--recover": maintenance("--dead-after", "--throttle"),
  "--exclude": exclusion(),
  "--include": exclusion(),
  ...steeringActions([], IGNORED),
};
