import { applyProposal, propose } from "../../configs/apply.ts";
import type { ConfigsContext } from "../../configs/context.ts";
import { readApplyFile } from "../../formats/apply-file.ts";
import { type Change, isPending } from "../../model/config/change.ts";
import { CORDON_KEY, LIST_KEYS, LOG_DIR_RATE_KEY, RATE_KEYS } from "../../model/config/keys.ts";
import { OperatorError } from "../../model/errors.ts";
import { counted } from "../../model/words.ts";
import { differenceJson } from "../../report/json/configs.ts";
import { differenceLines } from "../../report/text/configs.ts";
import { clusterLabel } from "../../report/text/style.ts";
import { scriptLines } from "../drop-in/script.ts";
import { connectionOf } from "../runtime/connection.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import type { ConfigsInvocation } from "./flags.ts";

const KEYS_OF_MOVES: readonly string[] = [...RATE_KEYS, LOG_DIR_RATE_KEY, ...LIST_KEYS, CORDON_KEY];

export async function applyFile(invocation: ConfigsInvocation, place: ConfigsContext, path: string): Promise<ExitCode> {
  const { flags, console } = invocation;
  const { edits: declared, declaresQuotas } = await readApplyFile(path);
  if (flags.prune && !declaresQuotas)
    throw new OperatorError({
      code: "USAGE",
      message: "The file has no quotas section, so --prune would remove every quota in the cluster.",
      next: "If that is meant, write quotas: [] in the file.",
    });
  const readsOnly = Boolean(flags.check || flags.dryRun);
  const proposal = await propose(place, {
    declared,
    prune: flags.prune ?? false,
    checkOnly: flags.check ?? false,
    inUse: (changes) => inUse(invocation, changes),
  });
  const { changes, leftAlone } = proposal.difference;
  const cluster = clusterLabel(undefined, console);
  const shown = scriptLines([
    ...(cluster ? [`Apply ${path} to cluster ${cluster}`] : []),
    ...differenceLines(proposal.difference),
  ]);
  console.result(differenceJson(proposal.difference), () => shown);

  const pending = changes.filter(isPending).length;
  const hidden = changes.length - pending;
  const end = (result: string, line: string, exitCode: ExitCode = EXIT.done): ExitCode => {
    console.resultLines({ result }, [line]);
    return exitCode;
  };
  const uncompared = hidden > 0 ? `; ${counted(hidden, "hidden value")} could not be compared` : "";
  if (pending === 0 && (readsOnly || hidden === 0))
    return end("unchanged", `${leftAlone.length > 0 ? "Otherwise the" : "The"} cluster matches the file${uncompared}.`);
  if (readsOnly)
    return end(
      "planned",
      `${counted(pending, "change")} pending${uncompared}. Nothing has changed.`,
      flags.check ? EXIT.pending : EXIT.done,
    );
  if (!flags.yes) await console.confirm(`Make ${counted(changes.length, "change")}?`, () => shown);
  await applyProposal(place, proposal);
  return end("done", `Made ${counted(changes.length, "change")}.`);
}

/** The reassignments and the state are read, and the code for that loaded, only if a move could be concerned. */
async function inUse(invocation: ConfigsInvocation, changes: readonly Change[]): Promise<Change[]> {
  if (!changes.some(({ key }) => KEYS_OF_MOVES.includes(key))) return [];
  const { changesInUse } = await import("../../operations/read/configs-in-use.ts");
  const { context } = invocation;
  const cluster = await context.connect(await connectionOf(invocation));
  return changesInUse(cluster, context.clock, changes).finally(() => cluster.close());
}
