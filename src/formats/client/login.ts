import type { Address, Login, MskLogin, OAuthLogin, PasswordLogin } from "../../model/cluster/connection.ts";
import { oneOf, splitList } from "../../model/config/settings.ts";
import { InvalidValue } from "../../model/units.ts";
import { ClientSettings, type Setting } from "./settings.ts";
import { readTls } from "./tls.ts";

const MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"] as const;
const NO_OPTIONS = new ClientSettings(async () => undefined, []);
const MSK_HOST = /\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?$/;
/** Each of these would change who logs in, so passing over it is not safe. */
const UNSUPPORTED_AWS_OPTIONS = ["awsRoleAccessKeyId", "awsRoleExternalId"];

/** Everything that a login is read from. `chosen` is the setting to blame for what is missing. */
interface Inputs {
  readonly file: ClientSettings;
  readonly jaas: ClientSettings;
  readonly chosen: Setting;
}

/** The SASL settings, in Java's spelling or librdkafka's. */
export async function readLogin(
  file: ClientSettings,
  protocol: Setting,
  bootstrap: readonly Address[],
): Promise<Login> {
  const entry = await file.get("sasl.jaas.config");
  const chosen = await file.get("sasl.mechanism", "sasl.mechanisms");
  const mechanism = chosen?.parsed((text) => oneOf(text, MECHANISMS)) ?? "GSSAPI";
  if (!chosen || mechanism === "GSSAPI") {
    throw (chosen ?? protocol).refusal(
      `asks for ${chosen ? "" : "SASL, and with no sasl.mechanism that means "}Kerberos (GSSAPI), which kafka-ballast does not support`,
      "Set sasl.mechanism to PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM, or use a client certificate. With Kerberos alone, plan from saved output with --snapshot.",
    );
  }
  const given = { file, jaas: entry ? parseJaas(entry) : NO_OPTIONS, chosen };
  if (mechanism !== "OAUTHBEARER" && mechanism !== "AWS_MSK_IAM") return passwordLogin(given, mechanism);
  const handler = await file.get("sasl.login.callback.handler.class", "sasl.client.callback.handler.class");
  const isMsk = mechanism === "AWS_MSK_IAM" || handler?.value.startsWith("software.amazon.msk.");
  return isMsk ? mskLogin(given, bootstrap) : oauthLogin(given);
}

async function passwordLogin({ file, jaas, chosen }: Inputs, mechanism: PasswordLogin["mechanism"]): Promise<Login> {
  const [username, password] = [
    (await jaas.get("username")) ?? (await file.get("sasl.username")),
    (await jaas.get("password")) ?? (await file.get("sasl.password")),
  ];
  if (!username || !password) {
    throw chosen.refusal(
      `asks for ${mechanism}, but the file gives no ${username ? "password" : "user name"}`,
      "Give username and password in sasl.jaas.config, or set sasl.username and sasl.password. A JAAS file that KAFKA_OPTS names is not read.",
    );
  }
  if ((await jaas.get("tokenauth"))?.value === "true")
    throw chosen.refusal("is used with a delegation token, which kafka-ballast does not support", "Log in as a user.");
  return { mechanism, username: username.value, password: password.value };
}

/** Each setting in Kafka 4.1's spelling, librdkafka's, earlier Kafka's and Strimzi's. */
async function oauthLogin({ file, jaas, chosen }: Inputs): Promise<OAuthLogin> {
  const either = async (keys: string[], options: string[]): Promise<Setting | undefined> =>
    (await file.get(...keys.map((key) => `sasl.oauthbearer.${key}`))) ?? jaas.get(...options);
  const endpoint = await either(["token.endpoint.url"], ["oauth.token.endpoint.uri"]);
  const id = await either(["client.credentials.client.id", "client.id"], ["clientId", "oauth.client.id"]);
  const secret = await either(
    ["client.credentials.client.secret", "client.secret"],
    ["clientSecret", "oauth.client.secret"],
  );
  const tokenEndpoint = endpoint?.parsed(parseTokenEndpoint);
  if (!tokenEndpoint || !id || !secret) {
    throw chosen.refusal(
      `asks for OAUTHBEARER, but the file gives no ${tokenEndpoint ? `client ${id ? "secret" : "id"}` : "token endpoint"}`,
      "Only client credentials are supported: set sasl.oauthbearer.token.endpoint.url, and clientId and clientSecret in sasl.jaas.config.",
    );
  }
  const urlEncoded = (await file.get("sasl.oauthbearer.header.urlencode"))?.parsed((text) =>
    oneOf(text, ["true", "false"]),
  );
  const encoded = ({ value }: Setting): string =>
    urlEncoded === "true" ? String(new URLSearchParams([["", value]])).slice(1) : value;
  const endpointTls = new ClientSettings(
    async (key) =>
      (await jaas.get(key, `oauth.${key}`)) ??
      (key === "ssl.ca.location" ? file.find("https.ca.location") : jaas.find(key)),
    [],
  );
  return {
    mechanism: "OAUTHBEARER",
    tokenEndpoint,
    tls: await readTls(endpointTls),
    clientId: encoded(id),
    clientSecret: encoded(secret),
    scope: (await either(["scope"], ["scope", "oauth.scope"]))?.value,
    audience: (await jaas.get("oauth.audience"))?.value,
    extensions: await extensionsOf(file, jaas),
  };
}

function parseTokenEndpoint(text: string): string {
  if (/^https?:\/\/\S+$/i.test(text) && URL.canParse(text)) return text;
  throw new InvalidValue("write an https:// or http:// address");
}

async function extensionsOf(file: ClientSettings, jaas: ClientSettings): Promise<Record<string, string>> {
  const listed = splitList((await file.get("sasl.oauthbearer.extensions"))?.value ?? "");
  const extensions = listed.map((pair) => pair.split(/=(.*)/, 2));
  for (const key of jaas.keys.filter((name) => name.startsWith("extension_")))
    extensions.push([key.slice("extension_".length), (await jaas.get(key))?.value ?? ""]);
  return Object.fromEntries(extensions.filter(([, value]) => value));
}

async function mskLogin({ jaas, chosen }: Inputs, bootstrap: readonly Address[]): Promise<MskLogin> {
  const [profile, arn] = [(await jaas.get("awsProfileName"))?.value, (await jaas.get("awsRoleArn"))?.value];
  const unsupported = UNSUPPORTED_AWS_OPTIONS.find((option) => jaas.keys.includes(option));
  if (unsupported || (profile && arn)) {
    throw chosen.refusal(
      `is used with ${unsupported ?? "both awsProfileName and awsRoleArn"}, which kafka-ballast does not support`,
      "Describe the role in an AWS profile, and give only awsProfileName.",
    );
  }
  const region =
    bootstrap.map(({ host }) => MSK_HOST.exec(host)?.[1]).find(Boolean) ||
    process.env.AWS_REGION ||
    process.env.AWS_DEFAULT_REGION;
  if (!region)
    throw chosen.refusal("asks for AWS MSK IAM, but the brokers' names do not show their region", "Set AWS_REGION.");
  const sessionName = (await jaas.get("awsRoleSessionName"))?.value;
  return { mechanism: "AWS_MSK_IAM", region, profile, role: arn === undefined ? undefined : { arn, sessionName } };
}

interface Token {
  readonly kind: "word" | "quoted" | "unclosed" | "=" | ";";
  readonly text: string;
  /** The quote mark, if it is quoted. */
  readonly mark?: string;
  /** Whether no space parts it from the token before. */
  readonly adjoins: boolean;
}

const FLAGS = /^(?:required|requisite|sufficient|optional)$/i;
/** Any other name may be a piece of a password, and is never printed. */
const KNOWN_OPTIONS = /^(?:username|password|client(?:Id|Secret)|scope|serviceName|ssl\.\w+\.(?:location|password))$/;
const ESCAPES: Readonly<Record<string, string>> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const FORM = 'Write it as: LoginModule required name="value" name="value";';

/** The options of `sasl.jaas.config`, by the rules of Java's StreamTokenizer, but less strict about bare values. */
function parseJaas(setting: Setting): ClientSettings {
  const tokens = tokenize(setting.value);
  const [module, flag] = tokens;
  if (module?.kind !== "word" || !FLAGS.test(flag?.text ?? ""))
    throw setting.refusal('does not start with a login module and the word "required"', FORM);

  const options = new Map<string, Setting>();
  let previous: { name: string; value: Token } | undefined;
  let at = 2;
  for (; at < tokens.length && tokens[at]?.kind !== ";"; at += 3) {
    const [key, equals, value] = tokens.slice(at, at + 3);
    const name = key && KNOWN_OPTIONS.test(key.text) ? key.text : "an option";
    if (!key || !isText(key) || equals?.kind !== "=" || !value || !isText(value)) {
      if (
        previous?.value.mark &&
        (key?.adjoins ||
          tokens
            .slice(at + 3)
            .concat(equals ?? [])
            .some(isUnclosed))
      )
        throw unescapedQuote(setting, previous);
      if (value && isUnclosed(value)) throw setting.refusal(`has no closing quote after ${name}`, FORM);
      throw setting.refusal(
        `has something other than name="value" after ${previous?.name ?? "the login module"}`,
        FORM,
      );
    }
    if (value.kind === "word" && /^[“”‘’„]/.test(value.text))
      throw setting.refusal(`has typographic quotes around ${name}`, 'Type them again as ".');
    options.set(key.text, setting.with(value.text, name));
    previous = { name, value };
  }
  if (at >= tokens.length) {
    throw setting.refusal(
      "does not end in a semicolon",
      "Add one. If the value goes on over several lines, end each but the last in a backslash, with no space after it.",
    );
  }
  if (at < tokens.length - 1) {
    if (previous?.value.mark && tokens.some(isUnclosed)) throw unescapedQuote(setting, previous);
    throw setting.refusal("goes on after its semicolon", "Kafka takes exactly one login module.");
  }
  return new ClientSettings(async (key) => options.get(key), [...options.keys()]);
}

const isText = ({ kind }: Token): boolean => kind === "word" || kind === "quoted";
const isUnclosed = ({ kind }: Token): boolean => kind === "unclosed";

function unescapedQuote(setting: Setting, { name, value: { mark } }: { name: string; value: Token }): Error {
  return setting.refusal(
    `has an unescaped ${mark === '"' ? "double" : "single"} quote inside ${name}`,
    `Write \\\\${mark} for it: the properties file takes one backslash away.`,
  );
}

function tokenize(text: string): Token[] {
  const pattern =
    /(?<skipped>\s+|\/\*[\s\S]*?(?:\*\/|$)|\/.*)|(?<mark>["'])(?<body>(?:\\[\s\S]|(?!\k<mark>)[^\\\r\n])*)(?<closed>\k<mark>)?|[=;]|[^\s=;"']+/g;
  const tokens: Token[] = [];
  let adjoins = false;
  for (const { 0: whole, groups = {} } of text.matchAll(pattern)) {
    const { skipped, mark, body = "", closed } = groups;
    if (mark) tokens.push({ kind: closed ? "quoted" : "unclosed", text: unescaped(body), mark, adjoins });
    else if (!skipped) tokens.push({ kind: whole === "=" || whole === ";" ? whole : "word", text: whole, adjoins });
    adjoins = !skipped;
  }
  return tokens;
}

function unescaped(quoted: string): string {
  return quoted.replace(/\\(?:([0-3][0-7]{2}|[0-7]{1,2})|([\s\S]))/g, (_, octal?: string, character = "") =>
    octal ? String.fromCharCode(Number.parseInt(octal, 8)) : (ESCAPES[character] ?? character),
  );
}
