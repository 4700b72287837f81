import { execFileSync, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { outcomeOf } from "../support/command.ts";
import { scratchFile } from "../support/scratch.ts";

/** buildah has no flag for it. The mount is seen only by what this runs. */
const READ_ONLY = ["--mount", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"'];

/** Builds the Containerfile from build/image, in storage that ends with the test. It pulls nothing, and needs root. */
export function buildImage() {
  const dir = scratchFile("storage");
  const storage = ["--root", join(dir, "root"), "--runroot", join(dir, "run"), "--storage-driver", "vfs"];
  const buildah = (line: string) =>
    execFileSync("buildah", [...storage, ...line.split(" ")], { encoding: "utf8", stdio: "pipe" }).trim();
  buildah("build --isolation chroot --pull-never --build-context files=build/image --tag kafka-ballast .");
  const { config } = JSON.parse(buildah("inspect --type image kafka-ballast")).OCIv1;

  function start(command: string[], { env = [] as string[], user = config.User } = {}) {
    const container = buildah("from --pull-never kafka-ballast");
    const root = buildah(`mount ${container}`);
    // buildah mounts a file of its own there.
    writeFileSync(join(root, "run/.containerenv"), "");
    const flags = ["--isolation", "chroot", "--user", user, ...env.flatMap((pair) => ["--env", pair])];
    const args = [...READ_ONLY, root, "buildah", ...storage, "run", ...flags, container, "--", ...command];
    const child = spawn("unshare", args, { stdio: ["ignore", "pipe", "pipe"] });
    const outcome = outcomeOf(child);
    onTestFinished(async () => {
      child.kill("SIGTERM");
      await outcome.finished;
    });
    return outcome;
  }
  return { config, start };
}
