import { fold } from "./fold.ts";
import type { Journal } from "./lease.ts";
import type { State } from "./records.ts";

/** For undoing and repairing while the log cannot be written: changes are kept in memory, and no lease is held. */
export function unloggedJournal(known: State): Journal {
  const holder = { id: "", host: "", pid: 0, service: false };
  const state: State = { ...structuredClone(known), lease: { epoch: 0, holder, renewedAt: "", lastChange: 0 } };
  let number = 0;
  return {
    state,
    async write(change) {
      fold(state, { at: "", entry: { type: "change", epoch: 0, number: ++number, change } }, 0);
    },
    confirm: () => undefined,
    publish: () => undefined,
  };
}
