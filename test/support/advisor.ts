import { advisor } from "../../src/cli/advisor/command.ts";
import { captureOutput } from "./captured-output.ts";
import { VirtualClock } from "./simulation/virtual-clock.ts";

/** The real command in this process, where it needs no cluster. */
export async function advise(args: string, ...verbatim: string[]) {
  const { output, streams } = captureOutput();
  const code = await advisor.run("kafka-advisor", [...args.split(" ").filter(Boolean), ...verbatim], {
    ...streams,
    clock: new VirtualClock(),
  });
  return { code, ...output };
}

/** The JSON document, with its findings by id too. */
export function resultOf({ code, stdout }: { code: number; stdout: string }) {
  const document = JSON.parse(stdout);
  const findings = document.findings ?? [];
  return {
    ...document,
    ...Object.fromEntries(findings.map((finding) => [finding.id, finding])),
    code,
    ids: findings.map(({ id }) => id),
  };
}
