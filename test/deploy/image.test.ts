import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { buildImage, canBuildImage } from "./image.ts";

test.runIf(canBuildImage())(
  "the image is not root, has nothing that its user can write, and runs read-only",
  async () => {
    const { config, root, start } = buildImage();
    expect(config).toMatchObject({ User: "65532:65532", Entrypoint: ["/usr/local/bin/kafka-ballast"] });
    const writable = "! -type l ( -perm /022 -o ! -uid 0 )".split(" ");
    expect(execFileSync("find", [root, ...writable], { encoding: "utf8" })).toBe("");
    expect(await start(["kafka-configs", "--version"]).finished).toMatchObject({
      code: 0,
      stdout: `${manifest.version}\n`,
    });
    // Not even root can write, so the other tests' runs are on a read-only file system too.
    expect((await start(["kafka-ballast", "link", "/usr"], { user: "0" }).finished).stderr).toMatch(/read-only/i);
  },
);
