import { formatDuration } from "../model/units.ts";
import { CLAIM_AFTER_SILENCE_MS, type Lease, LeaseCandidate } from "../state/lease.ts";
import type { State } from "../state/records.ts";
import type { StateLog } from "../state/state-log.ts";
import { type Environment, persistently } from "./environment.ts";

const POLL_MS = 500;

/**
 * Runs `work` under the lease. While another process holds it, follows that one's progress, and takes over if it
 * falls silent. Returns without working once `isNeeded` says no, or when told to stop.
 */
export async function underLease(
  env: Environment,
  log: StateLog,
  isNeeded: (state: State) => boolean,
  work: (lease: Lease) => Promise<void>,
): Promise<void> {
  const lease = await awaitLease(env, log, isNeeded);
  if (!lease) return;
  try {
    if (isNeeded(lease.state)) await work(lease);
  } finally {
    await lease.release();
  }
}

function awaitLease(env: Environment, log: StateLog, isNeeded: (state: State) => boolean): Promise<Lease | undefined> {
  const candidate = new LeaseCandidate(log, env.clock, env.self);
  let first: { holderId: string; offset: number } | undefined;
  return persistently(env, async () => {
    while (!env.signal.aborted && isNeeded(await log.refresh())) {
      const won = await candidate.tryClaim();
      if (won) return won;
      const { lease, lastHolderOffset, operation } = log.state;
      if (lease && lease.holder.id !== first?.holderId) {
        first = { holderId: lease.holder.id, offset: lastHolderOffset };
        env.reporter.note(
          `Following process ${lease.holder.pid} on ${lease.holder.host}, which is in charge; taking over if it is silent for ${formatDuration(CLAIM_AFTER_SILENCE_MS)}.`,
        );
      }
      // A dead holder's last figures would pass for live ones.
      if (operation?.progress && lastHolderOffset !== first?.offset) env.reporter.progress(operation.progress);
      await env.clock.sleep(POLL_MS, env.signal);
    }
    return undefined;
  });
}
