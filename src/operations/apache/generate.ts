import { checkBrokerFacts, withBrokerFacts } from "../../model/cluster/broker-facts.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { withGivenPlacement } from "../../plan/findings/placement.ts";
import { retryBriefly } from "../environment.ts";
import type { MoveRequest } from "../lifecycle/request.ts";
import { Disks } from "../read/log-dirs.ts";
import { scanCluster } from "../read/scan.ts";
import { snapshotOf } from "../read/snapshot.ts";
import { describeVisible, type Session, warnOfRunningOperation } from "./session.ts";

/** The cluster for `--generate`: no broker is being removed, and the directory of each replica matters. */
export async function snapshotForGenerate(
  session: Session,
  { planning, facts }: MoveRequest,
  named: readonly string[],
  needsConfigs?: (topic: string) => boolean,
): Promise<{ snapshot: Snapshot; disks: Disks }> {
  const { env, log } = session;
  const states = log ? [log.state] : [];
  if (named.length > 0) await describeVisible(env.cluster, named);
  warnOfRunningOperation(session, "may yet move these topics");
  let tries = 0;
  return retryBriefly(env, async () => {
    const scan = await scanCluster(env.cluster, [], states, tries++ === 0 ? session.membership : undefined);
    const snapshot = await snapshotOf(env.cluster, scan, states, planning, needsConfigs);
    checkBrokerFacts(
      facts,
      snapshot.brokers.map(({ id }) => id),
    );
    return { snapshot: withGivenPlacement(withBrokerFacts(snapshot, facts), planning), disks: new Disks(scan.logDirs) };
  });
}
