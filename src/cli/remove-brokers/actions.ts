import {
  type Actions,
  BROKER_FACTS,
  CLUSTER,
  CLUSTER_OR_FILE,
  COPYING,
  HABITUAL,
  PLANNED,
  SETTINGS,
} from "../flags/actions.ts";
import { steeringActions } from "../operation/steering.ts";

const SUBJECTS = ["--broker-id", "--broker-ids", "--log-dir"];
const IGNORED = [...HABITUAL, "--allow-fewer-racks", "--skip-offline", "--no-shutdown"];
/** A script may run the line of its --delete with another action. */
const IGNORED_BY_OTHERS = [
  ...IGNORED,
  ...["--rebalance", "--shutdown-command", "--shutdown-timeout", "--remove-voter"].map(
    (flag) => `${flag} without --log-dir`,
  ),
];

export const ACTIONS: Actions = {
  "--delete": {
    uses: [
      ...[...CLUSTER_OR_FILE, ...SUBJECTS, ...BROKER_FACTS, ...SETTINGS, ...PLANNED, "--plan", ...COPYING],
      ...[
        "--goals",
        "--tolerance",
        "--topics with --rebalance",
        "--topics with --plan",
        "--topics with --log-dir",
        "--exclude-topics",
      ],
      ...["--allow-fewer-racks", "--skip-offline", "--placement", "--copy-within-rack"],
      ...["--rebalance", "--replace-with", "--shutdown-command", "--no-shutdown"].map(
        (flag) => `${flag} without --log-dir`,
      ),
      "--remove-voter without --log-dir without --no-shutdown",
      "--shutdown-timeout without --log-dir with --shutdown-command",
    ],
    ignores: [...IGNORED, "--shutdown-timeout without --log-dir"],
    advice: { "--shutdown-command": "Leave it out: --log-dir only empties the directory, and never stops its broker." },
  },
  "--describe": { uses: [...CLUSTER, ...SUBJECTS, "--check"], ignores: [...IGNORED_BY_OTHERS, "--plan"] },
  ...steeringActions(SUBJECTS, IGNORED_BY_OTHERS),
};
