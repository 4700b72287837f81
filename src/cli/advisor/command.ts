import { failsCheck } from "../../model/advice.ts";
import type { AuditReport } from "../../report/audit.ts";
import { auditJson } from "../../report/audit.ts";
import { auditHtml } from "../../report/review/audit-html.ts";
import { auditMarkdown } from "../../report/review/audit-markdown.ts";
import { auditText } from "../../report/text/audit.ts";
import type { Style } from "../../report/text/style.ts";
import { checkFlags } from "../flags/actions.ts";
import type { Format } from "../flags/common.ts";
import { newCommand, parseArguments } from "../flags/parse.ts";
import { Console } from "../runtime/console.ts";
import { type CommandDefinition, EXIT } from "../runtime/context.ts";
import { ACTIONS, addFlags, type Flags, PLAN_COST_FLAGS, PLANNING_FLAGS } from "./flags.ts";
import type { Run } from "./run.ts";

const EPILOGUE = `
Exit codes:
  0 done; 1 failed; 2 a warning or worse was found (only with --check).

Examples:
  # Audit a cluster, and watch its consumers for half a minute
  kafka-advisor --bootstrap-server localhost:9092 --cluster --sample 30s

  # How many brokers, with 40% more load and one of them lost?
  kafka-advisor --bootstrap-server localhost:9092 --capacity --growth 40%

  # What if a rack went down?
  kafka-advisor --bootstrap-server localhost:9092 --lose zone-a --sample 30s

  # How many partitions?
  kafka-advisor --size-topic --write-rate 100MB --consumer-rate 2MB

  # In CI
  kafka-advisor --client-config producer.properties --client-version 3.7 --check`;

const AUDITS: Record<keyof typeof ACTIONS, (run: Run) => Promise<AuditReport>> = {
  "--cluster": async (run) => (await import("./cluster.ts")).auditCluster(run),
  "--capacity": async (run) => (await import("./what-if.ts")).auditCapacity(run),
  "--lose": async (run) => (await import("./what-if.ts")).auditOutage(run),
  "--size-topic": async (run) => (await import("./size-topic.ts")).auditSize(run),
  "--client-config": async (run) => (await import("./client-config.ts")).auditClient(run),
};

const RENDERERS: Record<Format, (audit: AuditReport, style: Style) => string> = {
  text: auditText,
  json: auditText,
  markdown: auditMarkdown,
  html: auditHtml,
};

export const advisor: CommandDefinition = {
  summary: "Audit a cluster or a client's settings, or size a cluster or a topic. It changes nothing.",
  actions: ACTIONS,
  async run(name, args, context) {
    const command = addFlags(newCommand(name, context).description(this.summary)).addHelpText("after", EPILOGUE);
    const given: { flag: string; words: string[] }[] = [];
    for (const option of command.options) {
      const flag = option.long ?? "";
      command.on(`option:${option.name()}`, (value?: string) =>
        given.push({ flag, words: value === undefined ? [flag] : [flag, value] }),
      );
    }
    const exitCode = parseArguments(command, args);
    if (exitCode !== undefined) return exitCode;

    const { format = "text", ...others } = command.opts() as Omit<Flags, "format"> & { format?: Format };
    const flags: Flags = { ...others, format: format === "json" ? "json" : "text" };
    const repeated = flags.capacity ? [...PLANNING_FLAGS, ...PLAN_COST_FLAGS] : PLANNING_FLAGS;
    const planningWords = given.filter(({ flag }) => repeated.includes(flag)).flatMap(({ words }) => words);
    const console = new Console(context, flags);
    return console.run(async () => {
      const audit = await AUDITS[checkFlags(ACTIONS, command, console)]({ flags, context, console, planningWords });
      console.result(auditJson(audit), (style) => RENDERERS[format](audit, style));
      return flags.check && failsCheck(audit) ? EXIT.pending : EXIT.done;
    });
  },
};
