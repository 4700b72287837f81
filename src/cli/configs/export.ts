import type { ConfigsContext } from "../../configs/context.ts";
import { exportState } from "../../configs/export.ts";
import { formatApplyFile } from "../../formats/apply-file.ts";
import { STDIN, writeText } from "../../formats/text/text-file.ts";
import { counted } from "../../model/words.ts";
import { refuseOverwritingInput } from "../flags/overwriting.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { inUse } from "./apply.ts";
import type { ConfigsInvocation } from "./flags.ts";
import { settingsAsConfigs } from "./stores.ts";

export async function exportFile(invocation: ConfigsInvocation, place: ConfigsContext): Promise<ExitCode> {
  const { flags, console } = invocation;
  const path = typeof flags.export === "string" && flags.export !== STDIN ? flags.export : undefined;
  refuseOverwritingInput("--export", path, { ...flags, wait: true });
  const state = await exportState(place, {
    settings: () => settingsAsConfigs(invocation, place.admin),
    inUse: (changes) => inUse(invocation, changes),
  });
  const { text, json, warnings } = await formatApplyFile(state);
  for (const finding of warnings) console.warn(finding);
  if (path !== undefined) await writeText({ flag: "--export", path }, text);
  console.result({ result: "exported", state: json }, () => (path === undefined ? text : ""));
  if (path !== undefined)
    console.note(`Wrote ${counted(state.topics.length, "topic")}, the configs and the quotas to ${path}.`);
  return EXIT.done;
}
