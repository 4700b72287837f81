// With arguments, this is `vitest run`. Without, it runs the main suite, and with `--slow` the slow one. The real-broker
// tests mostly wait, and the simulation and the planner's searches, which cannot be late, use the processor meanwhile.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants, setPriority } from "node:os";

const running = new Set();
let stopped = false;

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => {
    stopped = true;
    for (const child of running) child.kill("SIGTERM");
  });
}

async function vitest(args, { inBackground = false } = {}) {
  if (stopped) return { passed: false };
  const startedAtMs = performance.now();
  const stdio = inBackground ? ["ignore", "pipe", "pipe"] : "inherit";
  const child = spawn(process.execPath, ["node_modules/vitest/vitest.mjs", "run", ...args], { stdio });
  running.add(child);
  const output = [];
  if (inBackground) {
    setPriority(child.pid, constants.priority.PRIORITY_LOW);
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => output.push(chunk));
  }
  const [code] = await once(child, "close");
  running.delete(child);
  return { passed: code === 0, output: Buffer.concat(output), durationMs: performance.now() - startedAtMs };
}

function inMinutes(durationMs) {
  const seconds = Math.round(durationMs / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

async function runSuite(suite) {
  process.env.TEST_SUITE = suite;
  const first = suite === "main" && { "unit and pages": await vitest(["--project", "unit", "--project", "pages"]) };
  const [simulation, kafka] = await Promise.all([
    vitest(["--project", "simulation", "--project", "planner"], { inBackground: true }),
    vitest(["--project", "kafka"]),
  ]);
  if (stopped) return false;
  process.stdout.write(simulation.output);
  const results = Object.entries({ ...first, "simulation and planner": simulation, kafka });
  for (const [name, { passed, durationMs }] of results)
    console.log(`${name}: ${passed ? "passed" : "FAILED"} in ${inMinutes(durationMs)}`);
  console.log(`all, with the last two side by side: ${inMinutes(performance.now())}`);
  return results.every(([, { passed }]) => passed);
}

const args = process.argv.slice(2);
const suite = { "": "main", "--slow": "slow" }[args.join(" ")];
process.exitCode = (suite ? await runSuite(suite) : (await vitest(args)).passed) ? 0 : 1;
