import { type Finding, OperatorError } from "./errors.ts";

/** A failure that Apache's script has words for. They are printed as they are; `details` and `next` are ours. */
export class ScriptError extends OperatorError {
  /** Apache's message, which may have several lines. */
  readonly lines: readonly string[];

  constructor(code: string, wording: string | readonly string[], advice: Pick<Finding, "details" | "next"> = {}) {
    const lines = [wording].flat();
    super({ code, message: lines.join(" "), ...advice });
    this.lines = lines;
  }
}

/** Flags that do not go together. It is printed on stderr, above the table of flags. */
export class UsageError extends ScriptError {
  constructor(wording: string) {
    super("USAGE", wording);
  }
}

/** One that Apache's script prints bare, where it puts "Error: " before the others. */
export class TerseError extends ScriptError {}
