import { dirname, resolve } from "node:path";
import { unescape as percentDecoded } from "node:querystring";
import * as z from "zod";
import { OperatorError } from "../model/errors.ts";
import type { Monitoring, PrometheusEndpoint } from "../model/monitoring.ts";
import { listed } from "../model/words.ts";
import { atLineOf } from "./text/document-lines.ts";
import { checkShape, mapOf, mustBe, text, version } from "./text/documents.ts";
import { plainText } from "./text/terminal-text.ts";
import { badFile, readText } from "./text/text-file.ts";
import { parseYaml } from "./text/yaml.ts";

const FLAG = "--prometheus-config";
const LIMIT_BYTES = 1024 ** 2;
const ENV_PREFIX = "KAFKA_BALLAST_PROMETHEUS_";
const PRINTABLE_ASCII = /^[ -~]+$/;
const MATCHER = String.raw`\s*[a-zA-Z_]\w*\s*(=|!=|=~|!~)\s*("([^"\\]|\\.)*"|'([^'\\]|\\.)*')\s*`;

const query = text.regex(/\S/, mustBe("a PromQL expression")).nullish();
const name = z.preprocess((value) => (typeof value === "number" ? String(value) : value), text);

const fileSchema = mapOf({
  version,
  selector: text
    .regex(new RegExp(`^\\s*\\{?${MATCHER}(,${MATCHER})*\\}?\\s*$`), mustBe('label matchers, such as job="kafka"'))
    .nullish(),
  broker_label: text.regex(/^[a-zA-Z_][\w.]*$/, mustBe("the name of a label")).nullish(),
  queries: mapOf({
    bytes_in: query,
    bytes_out: query,
    cpu_used_cores: query,
    cpu_cores: query,
    client_bytes_in: query,
    client_bytes_out: query,
  }).nullish(),
  username: name.nullish(),
  password_file: text.nullish(),
  token_file: text.nullish(),
  tenant: name.refine((value) => PRINTABLE_ASCII.test(value), mustBe("one line of ASCII")).nullish(),
  ca_file: text.nullish(),
});

type File = z.infer<typeof fileSchema>;

/** The URL of `--prometheus`, the file of `--prometheus-config` and the environment's credentials. */
export async function readPrometheusSettings(
  address: string,
  path: string | undefined,
  environment: Readonly<Record<string, string | undefined>>,
): Promise<Pick<Monitoring, "queries" | "selector" | "brokerLabel"> & { endpoint: PrometheusEndpoint }> {
  const url = parseUrl(address);
  if (path?.includes("://"))
    throw new OperatorError({
      code: "USAGE",
      message: `${FLAG} takes a file, not a URL.`,
      next: "Give the URL to --prometheus.",
    });
  const file = path === undefined ? {} : await readFile(path);
  const read = (key: "password_file" | "token_file" | "ca_file"): Promise<string> | undefined =>
    file[key]
      ? readText({ flag: `${key} in ${path}`, path: resolve(dirname(path ?? ""), file[key]) }, LIMIT_BYTES)
      : undefined;
  const inUrl = [url.username, url.password].map((part) => percentDecoded(part));
  [url.username, url.password] = ["", ""];

  const authorization = async (): Promise<string | undefined> => {
    const variable = (key: string): string | undefined => environment[ENV_PREFIX + key] || undefined;
    const username = inUrl[0] || (file.username ?? variable("USERNAME"));
    const password = inUrl[1] || ((await read("password_file"))?.replace(/[\r\n]+$/, "") ?? variable("PASSWORD"));
    const isBasic = inUrl.some(Boolean) || file.password_file;
    const token = isBasic ? undefined : ((await read("token_file")) ?? variable("TOKEN"))?.trim();
    if (token !== undefined) {
      if (PRINTABLE_ASCII.test(token)) return `Bearer ${token.replace(/^Bearer /, "")}`;
      throw badLogin("The token for Prometheus is not one line of ASCII.", `Check token_file or ${ENV_PREFIX}TOKEN.`);
    }
    if (username === undefined && password === undefined) return undefined;
    if (username === undefined)
      throw badLogin("Prometheus has a password but no user.", `Set username in ${FLAG}, or ${ENV_PREFIX}USERNAME.`);
    return `Basic ${Buffer.from(`${username}:${password ?? ""}`).toString("base64")}`;
  };
  const headers = async (): Promise<Record<string, string>> => {
    const value = await authorization();
    return { ...(value && { authorization: value }), ...(file.tenant && { "x-scope-orgid": file.tenant }) };
  };
  // So that a service with a wrong path fails as it starts.
  await headers();

  const { queries } = file;
  return {
    endpoint: { url, headers, ca: await read("ca_file") },
    selector: file.selector?.trim().replace(/^\{|\}$/g, ""),
    brokerLabel: file.broker_label ?? undefined,
    queries: {
      bytesIn: queries?.bytes_in ?? undefined,
      bytesOut: queries?.bytes_out ?? undefined,
      cpuUsedCores: queries?.cpu_used_cores ?? undefined,
      cpuCores: queries?.cpu_cores ?? undefined,
      clientBytesIn: queries?.client_bytes_in ?? undefined,
      clientBytesOut: queries?.client_bytes_out ?? undefined,
    },
  };
}

/** The refusal does not repeat it. An `@` after the host is most likely the end of a password that has a `/` or `#`. */
function parseUrl(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !`${url.pathname}${url.search}${url.hash}`.includes("@")) return url;
  throw new OperatorError({
    code: "USAGE",
    message: "--prometheus is not an http or https URL.",
    next: `Write it as http://prometheus:9090, and put a password in ${ENV_PREFIX}PASSWORD.`,
  });
}

async function readFile(path: string): Promise<File> {
  const source = { flag: FLAG, path };
  const document = await parseYaml(source, plainText(await readText(source, LIMIT_BYTES)));
  if (document === null) throw badFile(source, "it is empty", `Leave out ${FLAG}, or see docs/prometheus.md.`);
  const keys = Object.keys(fileSchema.shape);
  const stray = Object.keys(document ?? {}).find((key) => !keys.includes(key));
  if (stray !== undefined && typeof document === "object" && !Array.isArray(document))
    throw badFile(
      source,
      atLineOf(document, [stray], `${stray} is no key of this file`),
      `Its keys are ${listed(keys, 20)}.`,
    );
  const file = checkShape(source, fileSchema, document, "Prometheus settings");
  if (Boolean(file.queries?.bytes_in) !== Boolean(file.queries?.bytes_out))
    throw badFile(source, "it has only one of the queries bytes_in and bytes_out", "Give both, or neither.");
  const unselected = (["bytes_in", "bytes_out"] as const).find(
    (key) => file.queries?.[key]?.includes("$selector") === false,
  );
  if (file.selector && unselected)
    throw badFile(
      source,
      atLineOf(
        document,
        ["queries", unselected],
        `${unselected} does not use the selector, and so may add up several clusters`,
      ),
      "Put $selector among its label matchers, as in name{$selector}, or leave out the selector.",
    );
  if (file.token_file && file.password_file)
    throw badFile(source, "it has both token_file and password_file", "Keep the one that Prometheus asks for.");
  return file;
}

function badLogin(message: string, next: string): OperatorError {
  return new OperatorError({ code: "PROMETHEUS_LOGIN", message, next });
}
