// Makes build/kafka-ballast: a copy of the Node that runs this, with dist/cli and every library inside it.
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { licencesOf } from "../licences.mjs";

const PARTS = "build/parts";
const { dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
/** A test holds these to be just what dist/ loads on demand. */
const LIBRARIES = Object.keys({ ...dependencies, ...peerDependencies });
const ENTRY_POINTS = {
  // It would look for its WebAssembly on disk.
  highs: "./scripts/executable/highs.cjs",
  // Its main file requires its parts in a way that no bundler can follow.
  "jsonc-parser": "jsonc-parser/lib/esm/main.js",
};

const { variables } = process.config;
const usesSharedLibraries = Object.entries(variables).some(
  ([key, value]) => /^node_shared/.test(key) && value === true,
);
if (process.platform === "win32" || !variables.single_executable_application || usesSharedLibraries) {
  console.error(`${process.execPath} cannot be made into one file. Use a Linux or macOS build from nodejs.org.`);
  process.exit(1);
}

rmSync(PARTS, { recursive: true, force: true });
mkdirSync(PARTS, { recursive: true });
const libraries = await Promise.all(LIBRARIES.map(bundleLibrary));
const blob = makeBlob({
  "bundle.js": "dist/cli/bundle.js",
  "bundle.cache": `dist/cli/${process.version}-${process.platform}-${process.arch}.cache`,
  "plan-worker.cjs": "dist/cli/plan-worker.cjs",
  "highs.wasm": "node_modules/highs/build/highs.wasm",
  "start-plan-worker.js": writeLauncher("start-plan-worker.js", 'load("plan-worker.cjs");'),
  ...Object.fromEntries(LIBRARIES.map((name) => [name, `${PARTS}/${name}.js`])),
});
writeExecutable("build/kafka-ballast", blob);
writeLicences(libraries.flatMap(({ metafile }) => Object.keys(metafile.inputs)));
rmSync(PARTS, { recursive: true });
console.log(`Wrote build/kafka-ballast, for ${process.platform} on ${process.arch}, with Node ${process.version}.`);

/** Each is a file of its own, so that a command compiles only what it uses. */
function bundleLibrary(name) {
  return build({
    entryPoints: [ENTRY_POINTS[name] ?? name],
    outfile: `${PARTS}/${name}.js`,
    external: LIBRARIES.filter((other) => other !== name),
    bundle: true,
    platform: "node",
    format: "cjs",
    supported: { "dynamic-import": false },
    metafile: true,
    logLevel: "warning",
  });
}

function writeLauncher(name, lastLine) {
  writeFileSync(join(PARTS, name), `${readFileSync("scripts/executable/launcher.cjs", "utf8")}\n${lastLine}\n`);
  return join(PARTS, name);
}

function makeBlob(assets) {
  const main = writeLauncher("main.js", "runCommand();");
  const [config, output] = [`${PARTS}/sea.json`, `${PARTS}/sea.blob`];
  writeFileSync(config, JSON.stringify({ main, output, assets, disableExperimentalSEAWarning: true }));
  execFileSync(process.execPath, ["--experimental-sea-config", config], { stdio: "pipe" });
  return output;
}

/** Renamed into place, since the last one may be running. */
function writeExecutable(path, blob) {
  const draft = `${PARTS}/executable`;
  const codesign = (...args) => process.platform === "darwin" && execFileSync("codesign", [...args, draft]);
  copyFileSync(process.execPath, draft);
  chmodSync(draft, 0o755);
  codesign("--remove-signature");
  const where = [
    "--sentinel-fuse",
    "NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2",
    "--macho-segment-name",
    "NODE_SEA",
  ];
  // It warns of harmless things on every run, so its output shows only on a failure.
  execFileSync("node_modules/.bin/postject", [draft, "NODE_SEA_BLOB", blob, ...where], {
    stdio: "pipe",
    encoding: "utf8",
  });
  codesign("--sign", "-");
  execFileSync(draft, ["--version"]);
  renameSync(draft, path);
}

function writeLicences(inputs) {
  const nodes = ["LICENSE", "share/doc/nodejs/LICENSE"].map((path) => join(dirname(process.execPath), "..", path));
  const found = nodes.find(existsSync);
  const text = found ? readFileSync(found, "utf8") : "See the file LICENSE in that release of Node.js.";
  const parts = [
    readFileSync("dist/THIRD-PARTY-LICENSES.txt", "utf8"),
    licencesOf(inputs, "The executable contains those, these packages too, and Node.js."),
    `== Node.js ${process.version} (MIT)\n\n${text}`,
  ];
  writeFileSync("build/THIRD-PARTY-LICENSES.txt", parts.join("\n\n"));
}
