import type { Clock } from "../model/clock.ts";
import { unique, without } from "../model/collections.ts";
import { type ConfigChange, type ConfigRef, type ConfigResource, configName } from "../model/configs.ts";
import { splitList } from "../model/settings.ts";

/** Dynamic configs as the controller has them, and as brokers have applied them a moment later. */
export class ConfigStore {
  private readonly history = new Map<string, { ref: ConfigRef; versions: { atMs: number; value: string | null }[] }>();

  constructor(
    private readonly clock: Clock,
    private readonly lagMs: number,
  ) {}

  alter({ resource, key, operation, value }: ConfigChange): void {
    const ref = { resource, key };
    const [present, items] = [splitList(this.stored(ref) ?? ""), splitList(value ?? "")];
    const next = {
      set: value,
      delete: null,
      append: unique([...present, ...items]).join(),
      subtract: without(present, items).join(),
    }[operation];
    const entry = this.history.get(configName(ref)) ?? { ref, versions: [] };
    entry.versions.push({ atMs: this.clock.monotonicMs(), value: next });
    this.history.set(configName(ref), entry);
  }

  stored(ref: ConfigRef): string | null {
    return this.history.get(configName(ref))?.versions.at(-1)?.value ?? null;
  }

  applied(ref: ConfigRef): string | null {
    const appliedUpToMs = this.clock.monotonicMs() - this.lagMs;
    return this.history.get(configName(ref))?.versions.findLast(({ atMs }) => atMs <= appliedUpToMs)?.value ?? null;
  }

  refsOf({ type, name }: ConfigResource): ConfigRef[] {
    return [...this.history.values()]
      .map(({ ref }) => ref)
      .filter(({ resource }) => resource.type === type && resource.name === name);
  }

  /** Every stored value, by config name. */
  all(): Record<string, string | null> {
    return Object.fromEntries(
      [...this.history].flatMap(([name, { ref }]) => (this.stored(ref) === null ? [] : [[name, this.stored(ref)]])),
    );
  }
}
