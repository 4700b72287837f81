import { type CancelRequest, cancelOperation } from "../operations/cancel.ts";
import { cancellationJson } from "../report/json.ts";
import { cancellationLines } from "../report/outcome-text.ts";
import { EXIT, type ExitCode, type Invocation } from "./context.ts";
import { withCluster } from "./with-cluster.ts";

/** `--cancel`, in any command. */
export function cancel(invocation: Invocation, request: Omit<CancelRequest, "dryRun">): Promise<ExitCode> {
  const { dryRun = false } = invocation.flags;
  return withCluster(invocation, async (connected) => {
    connected.guardChanges();
    const cancellation = await cancelOperation(connected.env, { ...request, dryRun });
    invocation.console.resultLines(cancellationJson(cancellation, dryRun), cancellationLines(cancellation, dryRun));
    return cancellation.finished || dryRun ? EXIT.done : connected.stoppedCode();
  });
}
