import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const CURRENT_KAFKA = "4.4.0";
export const OLDER_KAFKA = "3.9.1";

const cacheOf = (version: string) =>
  join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kafka-ballast", version);

/** KAFKA_HOME stands in for the version whose first two numbers it shares. */
function installedLibs(version: string) {
  const home = process.env.KAFKA_HOME && join(process.env.KAFKA_HOME, "libs");
  const line = `kafka-clients-${version.split(".").slice(0, 2).join(".")}.`;
  if (home && existsSync(home) && readdirSync(home).some((jar) => jar.startsWith(line))) return home;
  return existsSync(cacheOf(version)) ? cacheOf(version) : undefined;
}

let printedVersion: string | undefined;

function javaVersion() {
  printedVersion ??= spawnSync("java", ["-version"], { encoding: "utf8" }).stderr ?? "";
  return printedVersion;
}

/** Where class-archive.ts puts its archive, which serves only one JVM and one class path. */
export function classArchiveOf(version: string) {
  const hash = createHash("sha256").update(javaVersion() + kafkaClassPath(version));
  return join(`${cacheOf(version)}-classes`, `${hash.digest("hex").slice(0, 16)}.jsa`);
}

/** Flags for a JVM that starts quickly and need not run fast. */
export function quickJvm(version: string) {
  const archive = classArchiveOf(version);
  const sharing = existsSync(archive) ? [`-XX:SharedArchiveFile=${archive}`] : [];
  return ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", ...sharing];
}

/** Why this version cannot run here, if it cannot. */
export function missingForKafka(version: string) {
  const java = /version "(\d+)/.exec(javaVersion());
  if (!java || Number(java[1]) < 17) return "Java 17 or newer was not found";
  if (installedLibs(version) || spawnSync("mvn", ["--version"]).status === 0) return undefined;
  return `Maven was not found, and KAFKA_HOME does not hold Kafka ${version}`;
}

/** The JMX exporter's Java agent, fetched from Maven Central on first use. */
export function jmxExporterJar(version = "1.0.1") {
  const jar = join(cacheOf("jmx-exporter"), `jmx_prometheus_javaagent-${version}.jar`);
  const artifact = `-Dartifact=io.prometheus.jmx:jmx_prometheus_javaagent:${version}`;
  const args = ["-q", "-B", "dependency:copy", artifact, `-DoutputDirectory=${cacheOf("jmx-exporter")}`];
  if (!existsSync(jar)) execFileSync("mvn", args, { stdio: ["ignore", 2, 2] });
  return jar;
}

/** The class path of a Kafka version, fetched from Maven Central on first use. */
export function kafkaClassPath(version: string) {
  if (!installedLibs(version)) {
    console.error(`Fetching Apache Kafka ${version} with Maven, into ${cacheOf(version)}`);
    mkdirSync(join(cacheOf(version), ".."), { recursive: true });
    const partial = mkdtempSync(`${cacheOf(version)}-partial-`);
    const pom = fileURLToPath(new URL("pom.xml", import.meta.url));
    const properties = {
      "kafka.version": version,
      outputDirectory: partial,
      excludeArtifactIds: "slf4j-reload4j",
      markersDirectory: partial,
    };
    const definitions = Object.entries(properties).map(([key, value]) => `-D${key}=${value}`);
    execFileSync("mvn", ["-q", "-B", "-f", pom, "dependency:copy-dependencies", ...definitions], {
      stdio: ["ignore", 2, 2],
    });
    renameSync(partial, cacheOf(version));
  }
  return join(installedLibs(version), "*");
}
