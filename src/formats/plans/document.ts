import type { Finding } from "../../model/errors.ts";
import { type FoundJson, findJson, onlyJson } from "../text/json-in-text.ts";
import { readPaste } from "../text/terminal-text.ts";
import { badFile, nameOf, type Source } from "../text/text-file.ts";

const CURRENT_HEADING = "Current partition replica assignment";
const PROPOSED_HEADING = "Proposed partition reassignment configuration";
const ROLLBACK_ADVICE = "Save this to use as the --reassignment-json-file option";

/** The JSON of a plain file, the proposal in the output of `--generate`, or the rollback in that of `--execute`. */
export async function readPlanDocument(source: Source): Promise<{ document: unknown; warnings: Finding[] }> {
  const found = findJson(source, await readPaste(source), "partition");
  const isRollback = ({ after }: FoundJson): boolean => after.includes(ROLLBACK_ADVICE);
  const isCurrent = ({ before }: FoundJson): boolean =>
    before.lastIndexOf(CURRENT_HEADING) > before.lastIndexOf(PROPOSED_HEADING);
  const plans = found.filter((json) => isRollback(json) || !isCurrent(json));
  if (plans.length === 0) {
    throw badFile(
      source,
      `line ${found[0]?.line} is the current assignment, and no proposal follows it`,
      "Save the whole output of --generate. To go back to that assignment, keep only its JSON.",
    );
  }
  const { value, line } = onlyJson(source, plans, "the plan");
  const rollback = {
    code: "ROLLBACK_PLAN",
    message: `${nameOf(source)} is the output of --execute. Line ${line} is the layout from before that move, so this plan rolls it back.`,
  };
  return { document: value, warnings: plans.some(isRollback) ? [rollback] : [] };
}
