import { expect } from "vitest";
import { type ApacheTool, runApache } from "./apache-tools.ts";
import { runCommand } from "./command.ts";
import type { LocalKafka } from "./local-kafka.ts";

/** Java's stack trace, which begins with a line that names a class. We print none. */
export function withoutTrace(text: string) {
  return text.replace(/^(?: at \[Source|(?:[a-z\d]+\.)+[\w$]+Exception\b)[\s\S]*/m, "");
}

/** Apache's script and ours, each given the same arguments. The cluster's brokers are added unless some are named. */
export function twins(kafka: LocalKafka, tool: ApacheTool) {
  const withCluster = (args: string[]) =>
    args.some((word) => word.includes("-bootstrap-")) ? args : ["--bootstrap-server", kafka.bootstrap, ...args];
  const apache = (...args: string[]) => runApache(kafka.version, tool, withCluster(args));
  const ours = (...args: string[]) => runCommand(withCluster(args), { name: `kafka-${tool}` });
  /** For arguments that change nothing: the two run at once. */
  const both = async (...args: string[]) => {
    const [theirs, mine] = await Promise.all([apache(...args), ours(...args)]);
    return { apache: theirs, ours: mine };
  };
  /** Runs both, and expects the same exit code and stdout. */
  const same = async (...args: string[]) => {
    const outcomes = await both(...args);
    expect.soft({ args, code: outcomes.ours.code, stdout: outcomes.ours.stdout }).toEqual({
      args,
      code: outcomes.apache.code,
      stdout: withoutTrace(outcomes.apache.stdout),
    });
    return outcomes;
  };
  return { apache, ours, both, same };
}
