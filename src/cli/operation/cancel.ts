import { type CancelRequest, cancelOperation } from "../../operations/lifecycle/cancel.ts";
import { refillAfter } from "../../operations/lifecycle/refill.ts";
import { cancellationJson } from "../../report/json/operations.ts";
import { cancellationLines, refillLine } from "../../report/text/outcome.ts";
import type { Invocation } from "../runtime/console.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { withCluster } from "../runtime/with-cluster.ts";

/** `--cancel`, in any command. */
export function cancel(invocation: Invocation, request: Omit<CancelRequest, "dryRun">): Promise<ExitCode> {
  const { dryRun = false } = invocation.flags;
  return withCluster(invocation, async (connected) => {
    connected.guardChanges();
    const cancellation = await cancelOperation(connected.env, { ...request, dryRun });
    const refill = cancellation.finished || dryRun ? await refillAfter(connected.env, cancellation) : undefined;
    invocation.console.resultLines(
      { ...cancellationJson(cancellation, dryRun), ...(refill && { to_be_filled: refill.brokerIds }) },
      [...cancellationLines(cancellation, dryRun), ...(refill ? [refillLine(refill, dryRun)] : [])],
    );
    return cancellation.finished || dryRun ? EXIT.done : connected.stoppedCode();
  });
}
