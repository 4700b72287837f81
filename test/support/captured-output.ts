import { Chalk } from "chalk";

/** The streams of a command that runs in this process, and all that it has written to them. */
export function captureOutput(columns?: number) {
  const output = { stdout: "", stderr: "" };
  const stream = (name: "stdout" | "stderr") => ({
    paint: new Chalk({ level: 0 }),
    columns,
    write(text: string) {
      output[name] += text;
    },
  });
  return { output, streams: { stdout: stream("stdout"), stderr: stream("stderr") } };
}
