import { execFile } from "node:child_process";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { createTopic, fill } from "./clients.ts";
import { classArchiveOf, kafkaClassPath } from "./kafka-jars.ts";
import { LocalKafka } from "./local-kafka.ts";

/** Once on each machine, records the classes that a working node loads. Mapping them halves the time of every start. */
export async function archiveClasses(version: string, dir: string) {
  const archive = classArchiveOf(version);
  if (existsSync(archive)) return;
  mkdirSync(dirname(archive), { recursive: true });
  const [list, partial] = [join(dir, "classes.txt"), `${archive}-${process.pid}`];
  const jvm = [`-XX:DumpLoadedClassList=${list}`];
  const kafka = await LocalKafka.start([1], { version, dir: join(dir, "rehearsal"), combined: [1], jvm });
  try {
    await createTopic(kafka, "rehearsal", [[1]]);
    await fill(kafka, "rehearsal", 1, 1);
  } finally {
    await kafka.destroy();
  }
  const dump = [
    "-Xshare:dump",
    "-XX:+UseSerialGC",
    `-XX:SharedClassListFile=${list}`,
    `-XX:SharedArchiveFile=${partial}`,
  ];
  // A JVM that cannot make an archive only starts more slowly.
  await promisify(execFile)("java", [...dump, "-Xlog:disable", "-cp", kafkaClassPath(version)]).then(
    () => renameSync(partial, archive),
    (error) => console.warn(`Brokers start without a class archive: ${error.message}`),
  );
}
