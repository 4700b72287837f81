import { liveIds, throwIfRejected } from "../model/cluster.ts";
import { unique, without } from "../model/collections.ts";
import { brokerResource, CORDON_KEY, changeTo, configName, ownValue } from "../model/configs.ts";
import { ClusterError } from "../model/errors.ts";
import type { BrokerId } from "../model/partition.ts";
import { runningOperation } from "../state/fold.ts";
import type { Journal } from "../state/lease.ts";
import type { Environment } from "./environment.ts";

const EVERY_DIRECTORY = "*";
const READ_BACK_TRIES = 150;
const READ_BACK_PAUSE_MS = 30;

/**
 * Makes the live brokers' cordons match the exclusions on record. That covers setting one, lifting it, and clearing
 * one that an id has inherited from a broker that was stopped while cordoned.
 */
export async function syncCordons(env: Environment, journal: Journal): Promise<void> {
  const { state } = journal;
  const operation = runningOperation(state);
  // A broker that is down cannot be uncordoned, so that is done just before it is stopped.
  const stopping = operation?.phase === "stopping" ? operation.brokerIds : [];
  const wanted = (await env.cluster.canCordon()) ? without(state.excluded, stopping) : [];
  const ours = Object.values(state.undo).filter(({ key }) => key === CORDON_KEY);
  const live = liveIds(await env.cluster.describeBrokers());

  for (const id of unique([...wanted, ...ours.map(({ resource }) => Number(resource.name))]).filter((id) =>
    live.includes(id),
  )) {
    const ref = { resource: brokerResource(id), key: CORDON_KEY };
    const undo = state.undo[configName(ref)];
    const current = await readCordon(env, id);
    if (wanted.includes(id)) {
      if (current === EVERY_DIRECTORY) continue;
      await journal.write({
        type: "intent",
        started: [],
        saved: [undo ?? { ...ref, before: current, ours: [EVERY_DIRECTORY] }],
        settled: [],
      });
      await writeCordon(env, journal, id, EVERY_DIRECTORY);
    } else if (undo) {
      if (current === EVERY_DIRECTORY || current === undo.before) await writeCordon(env, journal, id, undo.before);
      await journal.write({ type: "intent", started: [], saved: [], settled: [configName(ref)] });
    }
  }
}

async function readCordon({ cluster }: Environment, id: BrokerId): Promise<string | null> {
  const [described] = await cluster.describeConfigs(id, [brokerResource(id)], [CORDON_KEY]);
  return ownValue(described?.entries ?? [], CORDON_KEY);
}

async function writeCordon(env: Environment, journal: Journal, id: BrokerId, value: string | null): Promise<void> {
  journal.confirm();
  throwIfRejected(await env.cluster.alterConfigs([changeTo({ resource: brokerResource(id), key: CORDON_KEY }, value)]));
  for (let tries = 0; tries < READ_BACK_TRIES; tries++) {
    if ((await readCordon(env, id)) === value) return;
    await env.clock.sleep(READ_BACK_PAUSE_MS);
  }
  throw new ClusterError(
    { code: "CONFIG_NOT_APPLIED", message: `Broker ${id} has not applied ${CORDON_KEY} yet.` },
    { retriable: true },
  );
}
