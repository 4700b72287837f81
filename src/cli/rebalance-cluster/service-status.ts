import type { ServiceStatus } from "../../model/operation/service.ts";
import { serviceStatusOf, straySettingFindings } from "../../operations/read/service-status.ts";
import { describeStatus } from "../../operations/read/status.ts";
import { balancerStatusJson } from "../../report/json/operations.ts";
import { serviceJson } from "../../report/json/service.ts";
import { renderServiceStatus } from "../../report/text/service.ts";
import { renderBalancerStatus } from "../../report/text/status.ts";
import type { Invocation } from "../runtime/console.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { withCluster } from "../runtime/with-cluster.ts";

/** `kafka-rebalance-cluster --status` and `--describe`. What the service sees and does not act on comes as warnings. */

export function status(invocation: Invocation): Promise<ExitCode> {
  const { flags, console } = invocation;
  return withCluster(invocation, async ({ env }) => {
    const service = await serviceStatusOf(env);
    console.result(serviceJson(service), (style) => renderServiceStatus(service, style));
    const report = service.kind === "running" ? service.report : undefined;
    for (const finding of [...(report?.findings ?? []), ...(await straySettingFindings(env))]) console.warn(finding);
    return flags.check && report?.status !== "ENABLED" ? EXIT.pending : EXIT.done;
  });
}

export function describe(invocation: Invocation): Promise<ExitCode> {
  const { console } = invocation;
  return withCluster(invocation, async ({ env }) => {
    // A service never uses a state file, and whoever does may not be allowed to read the topic.
    const service: ServiceStatus = env.openStateFile ? { kind: "never-run" } : await serviceStatusOf(env);
    const operations = await describeStatus(env, [], { check: false });
    console.result({ ...serviceJson(service), ...balancerStatusJson(operations) }, (style) =>
      renderBalancerStatus(operations, service, style),
    );
    for (const finding of service.kind === "running" ? service.report.findings : []) console.warn(finding);
    return EXIT.done;
  });
}
