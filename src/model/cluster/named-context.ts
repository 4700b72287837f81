export const CONTEXT_VARIABLE = "KAFKA_BALLAST_CONTEXT";

/** How a run that uses a context speaks of its cluster. */
export interface ContextInUse {
  /** Undefined where a flag may have led to another cluster than the context's. */
  readonly name?: string;
  /** The flags that take another of our commands to the same cluster, as shell words. */
  readonly flags: string;
}

const TOOLS =
  "remove-brokers|rebalance-cluster|rolling-restart|reassign-partitions|configs|topics|leader-election|log-dirs|balancer|advisor";
/** A command that is named with a flag or a subcommand is one to type. */
const COMMAND = new RegExp(
  String.raw`(?<![\w./-])(?:kafka-(?:ballast )?(?:${TOOLS})(?= --)|kafka-ballast (?:status|history|top)\b)(?! --(?:bootstrap-|context|snapshot|help))`,
  "g",
);

/** Has each command of ours that the text names reach the same cluster. One that names a cluster already stays as it is. */
export function withContextFlags(text: string, context: ContextInUse | undefined): string {
  return context ? text.replace(COMMAND, (command) => `${command} ${context.flags}`) : text;
}

export function isOurCommand(tool: string): boolean {
  return `${tool} --`.search(COMMAND) === 0;
}
