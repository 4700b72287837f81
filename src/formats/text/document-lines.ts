/** Parsed values forget their place in the text. Each parser leaves a way to find it again, for errors alone. */

export type Path = readonly PropertyKey[];
type Locator = (path: Path) => number;

const locators = new WeakMap<object, Locator>();

export function withLocator<T>(document: T, locator: Locator): T {
  if (typeof document === "object" && document !== null) locators.set(document, locator);
  return document;
}

/** Opens a message with the line of the value at `path`, or of the nearest one that encloses it. */
export function atLineOf(document: unknown, path: Path, problem: string): string {
  const line = locators.get(document as object)?.(path);
  return line === undefined ? problem : `line ${line}: ${problem}`;
}

export function encloses(outer: Path, path: Path): boolean {
  return outer.every((step, depth) => step === path[depth]);
}
