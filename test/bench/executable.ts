import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { binPath } from "../support/command.ts";
import { range } from "../support/random.ts";
import { median } from "./planning.ts";
import { startTable } from "./table.ts";

const RUNS = 31;
const EXECUTABLE = "build/kafka-ballast";
const LINES = {
  "configs --version": "configs --version",
  "a removal's plan from YAML": "remove-brokers --snapshot docs/examples/cluster.yaml --broker-id 4 --delete",
};

/** The target: the single executable starts no slower than the package's commands. */
export function benchExecutable() {
  execFileSync(process.execPath, ["scripts/executable/build.mjs"]);
  const mib = Math.round(statSync(EXECUTABLE).size / 1024 ** 2);
  const row = startTable(`The single executable, ${mib} MiB`, ["Command", "Package", "Executable", "Target met"]);
  for (const [title, line] of Object.entries(LINES)) {
    const timeOf = (program: string) => {
      const startMs = performance.now();
      execFileSync(program, line.split(" "), { stdio: "ignore", env: { PATH: process.env.PATH } });
      return performance.now() - startMs;
    };
    const turns = range(RUNS).map(() => [binPath("kafka-ballast"), EXECUTABLE].map(timeOf));
    const [packaged, single] = [0, 1].map((side) => median(turns.map((turn) => turn[side])));
    row(title, `${Math.round(packaged)} ms`, `${Math.round(single)} ms`, single <= packaged ? "yes" : "NO");
  }
}
