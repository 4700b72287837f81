import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { scratchFile } from "./scratch.ts";

/** Makes this the contexts file of the current test and of the commands that it starts. Returns its directory. */
export function useContexts(text: string, beside: Record<string, string> = {}) {
  const home = scratchFile("config");
  const dir = join(home, "kafka-ballast");
  mkdirSync(dir, { recursive: true });
  for (const [name, content] of Object.entries({ "contexts.yaml": text, ...beside }))
    writeFileSync(join(dir, name), content);
  vi.stubEnv("XDG_CONFIG_HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  return dir;
}
