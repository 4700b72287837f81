import type { WriteOptions } from "../../../src/model/cluster/cluster.ts";
import type { BrokerId } from "../../../src/model/cluster/partition.ts";
import { unique, without } from "../../../src/model/collections.ts";
import { type ConfigChange, type ConfigRef, type ConfigResource, configName } from "../../../src/model/config/keys.ts";
import { splitList } from "../../../src/model/config/settings.ts";

const LONGEST_VALUE_BYTES = 32_767;

type Versions = { atMs: number; value: string | null }[];

interface Timeline {
  nowMs(): number;
  /** Up to when a broker has applied the controller's changes. */
  appliedUpToMs(id?: BrokerId): number;
}

/** Dynamic configs as the controller has them, and as brokers have applied them a moment later. */
export class ConfigStore {
  private readonly history = {
    topic: new Map<string, Map<string, Versions>>(),
    broker: new Map<string, Map<string, Versions>>(),
  };

  constructor(private readonly timeline: Timeline) {}

  /** False if Kafka would refuse the result. */
  alter({ resource, key, operation, value }: ConfigChange, { validateOnly = false }: WriteOptions = {}): boolean {
    const [present, items] = [splitList(this.stored({ resource, key }) ?? ""), splitList(value ?? "")];
    const next = {
      set: value,
      delete: null,
      append: unique([...present, ...items]).join(),
      subtract: without(present, items).join(),
    }[operation];
    const mixesWildcard = key.endsWith(".throttled.replicas") && next !== "*" && next?.includes("*");
    if (mixesWildcard || (next?.length ?? 0) > LONGEST_VALUE_BYTES) return false;
    if (validateOnly) return true;
    const keys = this.history[resource.type].get(resource.name) ?? new Map<string, Versions>();
    keys.set(key, [...(keys.get(key) ?? []).slice(-99), { atMs: this.timeline.nowMs(), value: next }]);
    this.history[resource.type].set(resource.name, keys);
    return true;
  }

  stored(ref: ConfigRef): string | null {
    return this.versionsOf(ref)?.at(-1)?.value ?? null;
  }

  applied(ref: ConfigRef, id?: BrokerId): string | null {
    const upToMs = this.timeline.appliedUpToMs(id);
    return this.versionsOf(ref)?.findLast(({ atMs }) => atMs <= upToMs)?.value ?? null;
  }

  refsOf(resource: ConfigResource): ConfigRef[] {
    return [...(this.history[resource.type].get(resource.name)?.keys() ?? [])].map((key) => ({ resource, key }));
  }

  /** Every stored value, by config name. */
  all(): Record<string, string | null> {
    const refs = (["topic", "broker"] as const).flatMap((type) =>
      [...this.history[type].keys()].flatMap((name) => this.refsOf({ type, name })),
    );
    return Object.fromEntries(
      refs.flatMap((ref) => (this.stored(ref) === null ? [] : [[configName(ref), this.stored(ref)]])),
    );
  }

  private versionsOf({ resource, key }: ConfigRef): Versions | undefined {
    return this.history[resource.type].get(resource.name)?.get(key);
  }
}
