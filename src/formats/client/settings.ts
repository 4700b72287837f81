import { resolve } from "node:path";
import type { OperatorError } from "../../model/errors.ts";
import { formatBytes, InvalidValue } from "../../model/units.ts";
import { badFile, fileError, nameOf, readBytes, type Source } from "../text/text-file.ts";

/** The public authorities of a whole operating system take 250 kB. */
const NAMED_FILE_LIMIT_BYTES = 4 * 1024 ** 2;
/** A lost line break runs the next setting, or a pasted key, into a path. */
const MORE_THAN_A_PATH = /[=\n]|-----|password/i;
const TEMPLATE = /^(?:\{\{ ?[A-Z][A-Z_]* ?\}\}|\$\{[A-Z][A-Z_]*\})$/;

/** One value of a client's properties, and the means to blame it without repeating it. */
export class Setting {
  // Private to the language too, so that no inspection prints it.
  readonly #value: string;

  constructor(
    /** Such as "ssl.key.password on line 3". */
    readonly place: string,
    value: string,
    private readonly source: Source,
  ) {
    this.#value = value;
  }

  get value(): string {
    if (TEMPLATE.test(this.#value)) {
      throw this.refusal(
        `still holds the placeholder ${this.#value}`,
        // biome-ignore lint/suspicious/noTemplateCurlyInString: Kafka's own syntax.
        "Put the real value there, or ${env:NAME} to take it from the environment.",
      );
    }
    if (this.#value.includes("\ufffd"))
      throw this.refusal("has a character that is not UTF-8", "Save the file as UTF-8, or write it as \\u00e9 for é.");
    return this.#value;
  }

  /** The value as a path, fit to print. */
  get shownPath(): string {
    return MORE_THAN_A_PATH.test(this.#value) ? `the file of ${this.place}` : this.#value;
  }

  /** Another value from the same place, or from an option inside it. */
  with(value: string, option?: string): Setting {
    return new Setting(option ? `${option} in ${this.place}` : this.place, value, this.source);
  }

  parsed<T>(parse: (text: string) => T): T {
    try {
      return parse(this.value);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      if (/^["']/.test(this.#value))
        throw this.refusal("is in quotes, which a properties file keeps as part of the value", "Take them away.");
      throw this.refusal(`is invalid: ${error.message}`);
    }
  }

  /** The bytes of the file that the value names. */
  async file(): Promise<Buffer> {
    const bytes = await readBytes(resolve(this.value), NAMED_FILE_LIMIT_BYTES).catch(({ code }) => {
      // Node's own error would repeat the path.
      const cause = Object.assign(new Error(code), { code });
      throw fileError("read", { flag: `${this.place} of ${nameOf(this.source)}`, path: this.shownPath }, cause);
    });
    if (bytes) return bytes;
    throw this.refusal(`names a file larger than the limit of ${formatBytes(NAMED_FILE_LIMIT_BYTES)}`);
  }

  refusal(problem: string, next?: string): OperatorError {
    return badFile(this.source, `${this.place} ${problem}`, next);
  }
}

/** Settings by name: a whole file's, or the options of its sasl.jaas.config. */
export class ClientSettings {
  constructor(
    /** Finds a setting even if it is empty. */
    readonly find: (key: string) => Promise<Setting | undefined>,
    readonly keys: readonly string[],
  ) {}

  /** The first of several spellings that has a value. */
  async get(...keys: string[]): Promise<Setting | undefined> {
    for (const key of keys) {
      const setting = await this.find(key);
      if (setting?.value) return setting;
    }
    return undefined;
  }
}
