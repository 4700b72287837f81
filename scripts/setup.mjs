// Installs what is missing, then builds, so that one command works on a fresh clone. It is npm's `prepare` too.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const { env } = process;
const changedAtMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (command) => execSync(command, { stdio: ["ignore", 2, 2] });

// npm sets this variable in the temporary clone of a git install.
if (env._PACOTE_NO_PREPARE_ && env.npm_config_global === "true" && env.npm_config_install_links !== "true") {
  console.error("Add --install-links: without it, npm links a global git install to a clone that it then deletes.");
  process.exit(1);
}

// As `prepare`, this may be part of an install that has just written the lock file.
const needsInstall =
  env.npm_lifecycle_event === "prepare"
    ? changedAtMs("node_modules/esbuild") === 0
    : changedAtMs("node_modules/.package-lock.json") < changedAtMs("package-lock.json");

try {
  // The flags of the npm that runs us reach this one through the environment.
  if (needsInstall) run("npm ci --include=dev --ignore-scripts --no-global --no-dry-run --prefix .");
  run("npm run --silent --no-global --prefix . build");
} catch (error) {
  process.exitCode = error.status ?? 1;
}
