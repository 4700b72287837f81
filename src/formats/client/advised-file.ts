import { locateProperties, type Property, SETTINGS_LIMIT_BYTES } from "../text/properties.ts";
import { plainText } from "../text/terminal-text.ts";
import { readText, type Source } from "../text/text-file.ts";

/** A producer's or consumer's properties, perhaps pasted from a guide. No placeholder is filled in. */
export async function readClientFile(source: Source): Promise<Map<string, Property>> {
  const text = plainText(await readText(source, SETTINGS_LIMIT_BYTES));
  return locateProperties(text.replace(/^[ \t]*\/\//gm, "#"));
}
