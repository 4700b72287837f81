import { type Actions, BROKER_FACTS, CONNECTION, IN_DRY_RUN, SETTINGS } from "../flags/actions.ts";

const PLAN_FILE = "--reassignment-json-file";
/** Only our executor, and its dry run on a snapshot, read these. */
const FOR_THE_EXECUTOR = [
  ...[...BROKER_FACTS, ...SETTINGS, "--log-dirs", "--state-file", "--yes", "--placement", "--copy-within-rack"],
  ...["--max-throttle", "--max-moves-per-broker", "--dead-after", "--wait-timeout", "--reason"],
].flatMap((flag) => [`${flag} with --wait`, `${flag} with --snapshot`, `${flag} with --add-brokers`]);

export const ACTIONS = {
  "--generate": {
    uses: [
      ...[...CONNECTION, "--snapshot", "--log-dirs", ...BROKER_FACTS, ...SETTINGS, "--goals", "--tolerance"],
      ...["--topics-to-move-json-file", "--topics", "--exclude-topics", "--broker-list", "--replication-factor"],
      ...["--placement", "--output", "--add-brokers"],
    ],
    ignores: ["--command-config", "--dry-run"],
  },
  "--execute": {
    uses: [
      ...[...CONNECTION, "--snapshot", PLAN_FILE, "--throttle", "--replica-alter-log-dirs-throttle"],
      ...["--additional without --wait", "--timeout without --wait", "--disallow-replication-factor-change"],
      ...["--dry-run", "--output", "--rollback-file", "--accept-data-loss", "--wait", ...FOR_THE_EXECUTOR],
      ...IN_DRY_RUN,
    ],
    ignores: ["--command-config", "--additional", "--timeout", "--yes"],
  },
  "--verify": {
    uses: [
      ...[...CONNECTION, PLAN_FILE, "--check", "--wait", "--wait-timeout with --wait"],
      ...["--preserve-throttles", "--elect-leaders", "--dry-run"].map((flag) => `${flag} without --check`),
    ],
    ignores: ["--preserve-throttles", "--elect-leaders", "--dry-run"],
  },
  "--cancel": {
    uses: [
      ...[...CONNECTION, "--bootstrap-controller", PLAN_FILE, "--all"],
      ...["--preserve-throttles", "--timeout", "--dry-run", "--accept-data-loss"],
    ],
  },
  "--list": { uses: [...CONNECTION, "--bootstrap-controller"] },
  "--list-throttles": { uses: [...CONNECTION, "--check"] },
  "--clear-throttles": { uses: [...CONNECTION, "--dry-run"] },
} satisfies Actions;
