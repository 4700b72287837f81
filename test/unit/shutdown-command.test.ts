import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { shellShutdown } from "../../src/cli/runtime/shutdown-command.ts";
import { eventually } from "../support/clients.ts";
import { scratchFile } from "../support/scratch.ts";

test("a host name reaches the command as text in its environment, and is never run", async () => {
  const [seen, trap] = [scratchFile("seen"), scratchFile("trap")];
  const host = `$(touch ${trap}); touch ${trap}`;
  const shutdown = shellShutdown(`printf %s "$BALLAST_BROKER_IDS $BALLAST_BROKER_HOSTS" > ${seen}`, 1000);
  expect(
    await shutdown.stop(
      [
        { id: 4, host },
        { id: 5, host: "b" },
      ],
      new AbortController().signal,
    ),
  ).toBeUndefined();
  expect([readFileSync(seen, "utf8"), existsSync(trap)]).toEqual([`4,5 ${host},b`, false]);
});

test("ending the command ends what it has started", async () => {
  const [ready, ended] = [scratchFile("ready"), scratchFile("ended")];
  const timeout = new AbortController();
  const stopped = shellShutdown(
    `sh -c 'trap "touch ${ended}; exit" TERM; touch ${ready}; sleep 30 & wait'; true`,
    1000,
  ).stop([], timeout.signal);
  await eventually(() => existsSync(ready));
  timeout.abort();
  expect(await stopped).toBe("was ended");
  await eventually(() => existsSync(ended), 10_000);
});
