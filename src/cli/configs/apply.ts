import { applyProposal, propose } from "../../configs/apply.ts";
import type { ConfigsContext } from "../../configs/context.ts";
import { readApplyFile } from "../../formats/apply-file.ts";
import { formatAddress } from "../../model/cluster/connection.ts";
import { groupBy } from "../../model/collections.ts";
import { type Change, FACTOR_KEY, isPending } from "../../model/config/change.ts";
import { isResource } from "../../model/config/entities.ts";
import { CORDON_KEY, LIST_KEYS, LOG_DIR_RATE_KEY, RATE_KEYS } from "../../model/config/keys.ts";
import { OperatorError } from "../../model/errors.ts";
import { shellWord } from "../../model/shell.ts";
import { counted } from "../../model/words.ts";
import { differenceJson } from "../../report/json/configs.ts";
import { differenceLines } from "../../report/text/configs.ts";
import { clusterLabel } from "../../report/text/style.ts";
import { onCluster, scriptLines } from "../drop-in/script.ts";
import { contextNameOf } from "../runtime/connection.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import type { ConfigsInvocation } from "./flags.ts";

const KEYS_OF_MOVES: readonly string[] = [...RATE_KEYS, LOG_DIR_RATE_KEY, ...LIST_KEYS, CORDON_KEY];

export async function applyFile(invocation: ConfigsInvocation, place: ConfigsContext, path: string): Promise<ExitCode> {
  const { flags, console } = invocation;
  const { edits: declared, topics, declaresQuotas } = await readApplyFile(path);
  if (flags.prune && !declaresQuotas)
    throw new OperatorError({
      code: "USAGE",
      message: "The file has no quotas section, so --prune would remove every quota in the cluster.",
      next: "If that is meant, write quotas: [] in the file.",
    });
  const readsOnly = Boolean(flags.check || flags.dryRun);
  const proposal = await propose(place, {
    declared,
    topics,
    prune: flags.prune ?? false,
    checkOnly: flags.check ?? false,
    inUse: (changes) => inUse(invocation, changes),
  });
  const { changes, leftAlone, unmet } = proposal.difference;
  const commands = factorCommands(invocation, unmet);
  const cluster = clusterLabel(undefined, console);
  const shown = scriptLines([
    ...(cluster ? [`Apply ${path} to cluster ${cluster}`] : []),
    ...differenceLines(proposal.difference, commands),
  ]);
  console.result({ ...differenceJson(proposal.difference), commands }, () => shown);

  const pending = changes.filter(isPending).length;
  const hidden = changes.length - pending;
  const end = (result: string, line: string, exitCode: ExitCode = EXIT.done): ExitCode => {
    console.resultLines({ result }, [line]);
    return exitCode;
  };
  const uncompared = hidden > 0 ? `; ${counted(hidden, "hidden value")} could not be compared` : "";
  const remaining =
    unmet.length > 0 ? ` The cluster differs in ${counted(unmet.length, "way")} that --apply does not change.` : "";
  if (pending === 0 && unmet.length > 0 && (readsOnly || hidden === 0))
    return end("differs", `Nothing has changed${uncompared}.${remaining}`, flags.check ? EXIT.pending : EXIT.done);
  if (pending === 0 && (readsOnly || hidden === 0))
    return end("unchanged", `${leftAlone.length > 0 ? "Otherwise the" : "The"} cluster matches the file${uncompared}.`);
  if (readsOnly)
    return end(
      "planned",
      `${counted(pending, "change")} pending${uncompared}. Nothing has changed.${remaining}`,
      flags.check ? EXIT.pending : EXIT.done,
    );
  if (!flags.yes) await console.confirm(`Make ${counted(changes.length, "change")}?`, () => shown);
  await applyProposal(place, proposal);
  return end("done", `Made ${counted(changes.length, "change")}.${remaining}`);
}

/** For each declared factor that topics lack, the command that plans it. */
function factorCommands({ flags }: ConfigsInvocation, unmet: readonly Change[]): string[] {
  const connection = Object.entries({
    "--context": contextNameOf(flags),
    "--bootstrap-server": flags.bootstrapServer?.map(formatAddress).join(),
    "--command-config": flags.commandConfig,
  }).flatMap(([flag, value]) => (value === undefined ? [] : [flag, value]));
  const differing = unmet.filter(({ key }) => key === FACTOR_KEY);
  return [...groupBy(differing, ({ after }) => after ?? "")].map(([factor, alike]) => {
    // --topics takes regular expressions, in which a dot would match other topics too.
    const names = alike
      .flatMap(({ entity }) => (isResource(entity) ? entity.name : []))
      .join()
      .replaceAll(".", "\\.");
    const plan = ["--generate", "--topics", names, "--replication-factor", factor, "--output", `factor-${factor}.json`];
    return ["kafka-reassign-partitions", ...connection, ...plan].map(shellWord).join(" ");
  });
}

/** The reassignments and the state are read, and the code for that loaded, only if a move could be concerned. */
export async function inUse(invocation: ConfigsInvocation, changes: readonly Change[]): Promise<Change[]> {
  if (!changes.some(({ key }) => KEYS_OF_MOVES.includes(key))) return [];
  const { changesInUse } = await import("../../operations/read/configs-in-use.ts");
  return onCluster(invocation, (cluster) => changesInUse(cluster, invocation.context.clock, changes));
}
