import { createPrivateKey, X509Certificate } from "node:crypto";
import { lookup } from "node:dns/promises";
import { BlockList } from "node:net";
import type { Command } from "commander";
import { READ_TOKEN_VARIABLE, TOKEN_VARIABLE } from "../../balancer/http/access.ts";
import { type HttpOptions, type HttpServer, serveHttp } from "../../balancer/http/server.ts";
import { SETTINGS_LIMIT_BYTES } from "../../formats/text/properties.ts";
import { badFile, nameOf, readText, type Source } from "../../formats/text/text-file.ts";
import { type Address, formatAddress } from "../../model/cluster/connection.ts";
import { OperatorError } from "../../model/errors.ts";
import type { Balancer } from "../../model/operation/balancer.ts";
import type { Reporter } from "../../model/operation/progress.ts";
import { InvalidValue } from "../../model/units.ts";
import { valueFlag } from "../flags/parse.ts";
import type { HttpFlags } from "../runtime/context.ts";

const DEFAULT_ADDRESS: Address = { host: "127.0.0.1", port: 8090 };
const SHORTEST_TOKEN = 16;
const MAKE_A_TOKEN = "openssl rand -hex 24 makes one.";

export function addHttpFlags(command: Command): Command {
  const path = (text: string): string => text;
  return command
    .optionsGroup("Status page, metrics and REST API:")
    .addOption(
      valueFlag("--listen <host:port>", `where to serve them (${formatAddress(DEFAULT_ADDRESS)})`, parseListen),
    )
    .addOption(valueFlag("--tls-cert <file>", "serve HTTPS with this PEM certificate chain", path))
    .addOption(valueFlag("--tls-key <file>", "its PEM private key", path))
    .addOption(
      valueFlag(
        "--token-file <file>",
        `the token that changes need, and beyond loopback reading too; or set ${TOKEN_VARIABLE}`,
        path,
      ),
    )
    .addOption(
      valueFlag(
        "--read-token-file <file>",
        `a token that only reads, as for Prometheus; or set ${READ_TOKEN_VARIABLE}`,
        path,
      ),
    );
}

export async function listen(balancer: Balancer, flags: HttpFlags, reporter: Reporter): Promise<HttpServer> {
  return serveHttp(balancer, await httpOptionsOf(flags, process.env, reporter), reporter);
}

/** Takes the tokens out of `environment`, so that no shutdown command inherits them. */
export async function httpOptionsOf(
  flags: HttpFlags,
  environment: NodeJS.ProcessEnv,
  reporter: Reporter,
): Promise<HttpOptions> {
  const given = flags.listen ?? DEFAULT_ADDRESS;
  const token = await tokenOf("--token-file", flags.tokenFile, TOKEN_VARIABLE, environment);
  const readToken = await tokenOf("--read-token-file", flags.readTokenFile, READ_TOKEN_VARIABLE, environment);
  if (token !== undefined && token === readToken)
    throw usage("The read-only token is the same as the one that allows changes.", `Give it its own; ${MAKE_A_TOKEN}`);
  const tls = await readTls(flags);
  // The address that is judged is the one that is listened on.
  const { address: host, family } = await lookup(given.host).catch(() => {
    throw usage(`--listen: cannot resolve ${given.host}.`, "Give one of this machine's IP addresses.");
  });
  const loopback = new BlockList();
  loopback.addSubnet("127.0.0.0", 8);
  loopback.addAddress("::1", "ipv6");
  const isLoopback = loopback.check(host, family === 6 ? "ipv6" : "ipv4");
  if (!isLoopback && (token ?? readToken) === undefined)
    throw usage(
      `Other machines can reach ${formatAddress(given)}, so it needs a token.`,
      `Add --token-file FILE, or set ${TOKEN_VARIABLE}; ${MAKE_A_TOKEN} For reading alone, add --read-token-file FILE.`,
    );
  if (!isLoopback && !tls)
    reporter.warn({
      code: "TOKEN_IN_CLEAR",
      message: "Without HTTPS, the token crosses the network in the clear.",
      next: "Add --tls-cert and --tls-key, unless something else encrypts the traffic.",
    });
  return { address: { host, port: given.port }, isLoopback, token, readToken, tls };
}

/** A port alone is on loopback. */
function parseListen(text: string): Address {
  const [, ipv6, name, digits] = /^(?:(?:\[([\w:.%]+)\]|([\w.-]+)):)?(\d{1,5})$/.exec(text.trim()) ?? [];
  if (!(Number(digits) <= 65_535))
    throw new InvalidValue("write HOST:PORT, such as 127.0.0.1:8090, or 0.0.0.0:8090 for every interface");
  return { host: ipv6 ?? name ?? DEFAULT_ADDRESS.host, port: Number(digits) };
}

async function tokenOf(
  flag: string,
  path: string | undefined,
  variable: string,
  environment: NodeJS.ProcessEnv,
): Promise<string | undefined> {
  const inherited = environment[variable];
  delete environment[variable];
  const source = path === undefined ? undefined : { flag, path };
  const token = (source ? await readSecret(source) : inherited)?.trim();
  if (token === undefined || (token.length >= SHORTEST_TOKEN && /^[!-~]+$/.test(token))) return token;
  throw usage(
    `${source ? nameOf(source) : variable} must hold only a token: ${SHORTEST_TOKEN} or more ASCII characters, with no space.`,
    MAKE_A_TOKEN,
  );
}

/** By a slip, what is given as the path may be the secret itself, so a path that leads nowhere is not repeated. */
function readSecret(source: Source): Promise<string> {
  return readText(source, SETTINGS_LIMIT_BYTES).catch((error: Error) => {
    if (!["ENOENT", "ENAMETOOLONG"].includes((error.cause as NodeJS.ErrnoException | undefined)?.code ?? ""))
      throw error;
    throw usage(`The file that ${source.flag} names does not exist.`, "Give the path of a file, not what is in it.");
  });
}

async function readTls({ tlsCert, tlsKey }: HttpFlags): Promise<HttpOptions["tls"]> {
  if (tlsCert === undefined && tlsKey === undefined) return undefined;
  if (tlsCert === undefined || tlsKey === undefined)
    throw usage("--tls-cert and --tls-key go together.", "Give both; they may name the same file.");
  const [certSource, keySource] = [
    { flag: "--tls-cert", path: tlsCert },
    { flag: "--tls-key", path: tlsKey },
  ];
  const [cert, key] = [await readText(certSource, SETTINGS_LIMIT_BYTES), await readSecret(keySource)];
  const certificate = parsed(certSource, "it holds no PEM certificate", () => new X509Certificate(cert));
  const problem = key.includes("ENCRYPTED") ? "its key has a password" : "it holds no PEM private key";
  if (!certificate.checkPrivateKey(parsed(keySource, problem, () => createPrivateKey({ key, passphrase: "" }))))
    throw badFile(keySource, `it is not the key of the first certificate in ${tlsCert}`);
  return { cert, key };
}

function parsed<T>(source: Source, problem: string, parse: () => T): T {
  try {
    return parse();
  } catch {
    throw badFile(source, problem, `Give ${source.flag} a PEM file with no password; openssl converts other forms.`);
  }
}

function usage(message: string, next: string): OperatorError {
  return new OperatorError({ code: "USAGE", message, next });
}
