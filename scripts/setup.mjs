// Installs when the lock file is newer than what is installed, then builds, so that one command works on a fresh clone.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const changedAtMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (command) => execSync(command, { stdio: "inherit" });

try {
  if (changedAtMs("node_modules/.package-lock.json") < changedAtMs("package-lock.json")) run("npm ci --include=dev");
  run("npm run --silent build");
} catch (error) {
  process.exitCode = error.status ?? 1;
}
