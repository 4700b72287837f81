// Lays out build/image, which is the whole file system of the container image: the executable and what it links to.
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const ROOT = "build/image";
const EXECUTABLE = "build/kafka-ballast";
const DOCS = "/usr/share/doc";

function inImage(path) {
  mkdirSync(dirname(join(ROOT, path)), { recursive: true });
  return join(ROOT, path);
}

process.umask(0o022);
rmSync(ROOT, { recursive: true, force: true });
copyFileSync(EXECUTABLE, inImage("/usr/local/bin/kafka-ballast"));
copyFileSync("build/THIRD-PARTY-LICENSES.txt", inImage(`${DOCS}/kafka-ballast/THIRD-PARTY-LICENSES.txt`));

const linked = execFileSync("ldd", [EXECUTABLE], { encoding: "utf8" }).match(/\/\S+(?= \()/g);
// Before 2.34, glibc loads these to look a host up.
const libcDir = dirname(linked.find((path) => path.includes("/libc.")) ?? "/");
const resolvers = ["libnss_files.so.2", "libnss_dns.so.2", "libresolv.so.2"].map((name) => join(libcDir, name));
const licences = ["libc6", "libstdc++6"].map((name) => `${DOCS}/${name}/copyright`);
for (const path of [...linked, ...[...resolvers, ...licences].filter(existsSync)]) copyFileSync(path, inImage(path));

writeFileSync(inImage("/etc/passwd"), "ballast:x:65532:65532::/:/sbin/nologin\n");
writeFileSync(inImage("/etc/group"), "ballast:x:65532:\n");
writeFileSync(inImage("/etc/nsswitch.conf"), "hosts: files dns\n");
