import { execFileSync, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { outcomeOf } from "../support/command.ts";
import { scratchFile } from "../support/scratch.ts";
import { has } from "./support.ts";

/** buildah has no --read-only. These hold all of the image's files, and only root may add to the top directory. */
const DIRS = ["etc", "lib", "lib64", "usr"];

export const canBuildImage = () => has("buildah") && process.getuid() === 0;

/** Builds the Containerfile from build/image, in storage that ends with the test. It pulls nothing, and needs root. */
export function buildImage() {
  const dir = scratchFile("storage");
  const storage = ["--root", join(dir, "root"), "--runroot", join(dir, "run"), "--storage-driver", "vfs"];
  const buildah = (line: string) =>
    execFileSync("buildah", [...storage, ...line.split(" ")], { encoding: "utf8", stdio: "pipe" }).trim();
  buildah("build --isolation chroot --pull-never --build-context files=build/image --tag kafka-ballast .");
  const { config } = JSON.parse(buildah("inspect --type image kafka-ballast")).OCIv1;
  const container = buildah("from --pull-never kafka-ballast");
  const root = buildah(`mount ${container}`);

  function start(command: string[], { env = [] as string[], user = config.User } = {}) {
    const flags = [
      ...["--isolation", "chroot", "--user", user, ...env.flatMap((pair) => ["--env", pair])],
      ...DIRS.filter((dir) => existsSync(join(root, dir))).flatMap((dir) => ["--volume", `${root}/${dir}:/${dir}:ro`]),
    ];
    const args = [...storage, "run", ...flags, container, "--", ...command];
    const child = spawn("buildah", args, { stdio: ["ignore", "pipe", "pipe"] });
    const outcome = outcomeOf(child);
    onTestFinished(async () => {
      child.kill("SIGTERM");
      await outcome.finished;
    });
    return outcome;
  }
  return { config, root, start };
}
