import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const fixturePath = (name: string) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));
export const fixtureText = (name: string) => readFileSync(fixturePath(name), "utf8");

/** Each sample of a folder, with what a correct reader concludes from it. */
export const samplesOf = (folder: string) => Object.entries(JSON.parse(fixtureText(`${folder}/expected.json`)));
