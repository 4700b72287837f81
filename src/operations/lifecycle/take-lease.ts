import { formatDuration } from "../../model/units.ts";
import { awaitsItsCommand, runningOperation } from "../../state/fold.ts";
import { CLAIM_AFTER_SILENCE_MS, type Lease, LeaseCandidate } from "../../state/lease.ts";
import type { State } from "../../state/records.ts";
import type { StateLog } from "../../state/state-log.ts";
import { type Environment, retryUntilStopped } from "../environment.ts";

const POLL_MS = 500;
/** A service looks once a second, and most often does what is needed itself. */
const BORROW_AFTER_MS = 2500;

/**
 * Runs `work` under the lease. While another process holds it, follows that one's progress, and takes over if it
 * falls silent. Returns without working once `isNeeded` says no, or when told to stop. A service never lets go by
 * itself, so work that it leaves undone while no operation runs is done with a lease borrowed from it.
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
  let idleSinceMs: number | undefined;
  const followedId = runningOperation(log.state)?.id;
  let heardToOffset = log.state.lastHolderOffset;
  const refresh = async (): Promise<State> => {
    const { operation, lastHolderOffset } = await log.refresh();
    for (const { offset, remark } of (operation?.id === followedId && operation?.remarks) || []) {
      if (offset <= heardToOffset) continue;
      if (typeof remark === "string") env.reporter.note(remark);
      else env.reporter.warn(remark);
    }
    heardToOffset = lastHolderOffset;
    return log.state;
  };
  return retryUntilStopped(env, async () => {
    while (!env.signal.aborted && isNeeded(await refresh())) {
      const won = await candidate.tryClaim();
      if (won) return won;
      const { lease, lastHolderOffset } = log.state;
      const operation = runningOperation(log.state);
      if (lease && lease.holder.id !== first?.holderId) {
        first = { holderId: lease.holder.id, offset: lastHolderOffset };
        const who = `${lease.holder.service ? "the kafka-balancer service, " : ""}process ${lease.holder.pid}`;
        env.reporter.note(
          `Following ${who} on ${lease.holder.host}, which is in charge; taking over if it is silent for ${formatDuration(CLAIM_AFTER_SILENCE_MS)}.`,
        );
      }
      const isIdle = lease?.holder.service && (!operation || awaitsItsCommand(operation)) && !log.state.leaseWanted;
      idleSinceMs = isIdle ? (idleSinceMs ?? env.clock.monotonicMs()) : undefined;
      if (env.clock.monotonicMs() - (idleSinceMs ?? Infinity) >= BORROW_AFTER_MS) await log.request({ type: "borrow" });
      // A dead holder's last figures would pass for live ones, and those of a move for the maintenance's.
      if (operation?.progress && !log.state.next && lastHolderOffset !== first?.offset)
        env.reporter.progress(operation.progress);
      await env.clock.sleep(POLL_MS, env.signal);
    }
    return undefined;
  });
}
