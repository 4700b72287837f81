import { ClientSettings, type Setting } from "./settings.ts";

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
export function parseJaas(setting: Setting): ClientSettings {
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
