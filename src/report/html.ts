import { printable } from "./text/style.ts";

/** HTML that is safe to send. Everything else that goes into a template is text, and is escaped. */
export class Markup {
  constructor(readonly source: string) {}
}

/** `false` and `undefined` leave nothing, so that `condition && html…` works. */
export type Content = Markup | string | number | false | undefined | readonly Content[];

/** A template tag. Values are escaped for element content and for attribute values in quotes. */
export function html(literals: TemplateStringsArray, ...values: readonly Content[]): Markup {
  return new Markup(literals.map((literal, at) => literal + sourceOf(values[at])).join(""));
}

/** The items, one to a line. */
export function lines(items: readonly Content[]): Markup {
  return new Markup(items.map(sourceOf).join("\n"));
}

export function bullets(items: readonly Content[]): Markup {
  return html`<ul>${lines(items.map((item) => html`<li>${item}</li>`))}</ul>`;
}

export interface Page {
  readonly title: string;
  /** CSS of our own, never anything read from a user or a cluster. */
  readonly style: string;
  readonly body: Content;
  readonly head?: Markup;
}

export const CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'";

const BASE_STYLE = `
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; }
h2 { font-size: 1.1rem; }`;

/** One page that runs no script and loads nothing. */
export function page({ title, style, body, head }: Page): string {
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${new Markup(CONTENT_SECURITY_POLICY)}">${head}
<title>${title}</title>
<style>${new Markup(BASE_STYLE + style)}
</style>
</head>
<body>
${body}
</body>
</html>
`.source;
}

function sourceOf(content: Content): string {
  if (content === undefined || content === false) return "";
  if (content instanceof Markup) return content.source;
  if (typeof content === "object") return content.map(sourceOf).join("");
  return printable(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
