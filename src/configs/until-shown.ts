import { pollUntil } from "../model/clock.ts";
import { type Change, isPending } from "../model/config/change.ts";
import { type Edit, entityId } from "../model/config/entities.ts";
import { changesOf, editsFor, readCurrent } from "./changes.ts";
import type { ConfigsContext } from "./context.ts";
import { ifReadable } from "./optional-reads.ts";

const READ_BACK_POLLING = { everyMs: 10, withinMs: 3000 };

/** Brokers learn of a change a moment after the controller. The next line of a script must not read the old value. */
export async function untilShown({ clock, reporter }: ConfigsContext, isShown: () => Promise<boolean>): Promise<void> {
  if (await pollUntil(clock, READ_BACK_POLLING, async () => (await ifReadable(isShown())) ?? true)) return;
  reporter.warn({
    code: "NOT_SHOWN_YET",
    message: "Kafka has accepted the change, but a broker does not show it yet.",
    next: "Check with --describe. If it stays so, that broker's log says why.",
  });
}

/** A value that is neither the old one nor ours counts too: Kafka has respelt it, or someone else was quicker. */
export function untilChangesShow(
  place: ConfigsContext,
  changes: readonly Change[],
  edits: readonly Edit[],
): Promise<void> {
  const nameOf = ({ entity, key }: Change): string => entityId(entity) + key;
  const valueInForce = ({ before, inherited }: Change): string | null | undefined => before ?? inherited?.value;
  // A log level is changed before the broker answers.
  let awaited = changes.filter((change) => isPending(change) && change.entity.type !== "broker-loggers");
  const oldValues = new Map(awaited.map((change) => [nameOf(change), valueInForce(change)]));
  return untilShown(place, async () => {
    const rest = editsFor(awaited, edits);
    const current = await readCurrent(
      place.admin,
      rest.map(({ entity }) => entity),
    );
    // For a moment, a broker calls a key its own and still shows the inherited value.
    awaited = changesOf(rest, current).filter(
      (now) => isPending(now) && (now.action !== "change" || valueInForce(now) === oldValues.get(nameOf(now))),
    );
    return awaited.length === 0;
  });
}
