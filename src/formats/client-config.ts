import { type Address, type ConnectionSettings, parseAddresses } from "../model/connection.ts";
import { OperatorError } from "../model/errors.ts";
import { oneOf } from "../model/settings.ts";
import { InvalidValue, parseWholeNumber } from "../model/units.ts";
import { parseProperties, SETTINGS_LIMIT_BYTES } from "./properties.ts";
import { badFile, readText } from "./text-file.ts";

/** `--command-config`, under `--bootstrap-server`. No value of the file is ever repeated in a message. */
export async function readConnection(
  bootstrap: readonly Address[] | undefined,
  path: string | undefined,
): Promise<ConnectionSettings> {
  const source = { flag: "--command-config", path: path ?? "" };
  const properties = parseProperties(path === undefined ? "" : await readText(source, SETTINGS_LIMIT_BYTES));
  const parsed = <T>(key: string, parse: (text: string) => T): T | undefined => {
    const value = properties.get(key);
    try {
      return value ? parse(value) : undefined;
    } catch (error) {
      throw error instanceof InvalidValue ? badFile(source, `${key} is invalid: ${error.message}`) : error;
    }
  };

  const protocol = parsed("security.protocol", (text) =>
    oneOf(text, ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]),
  );
  if (protocol !== undefined && protocol !== "PLAINTEXT") {
    throw badFile(
      source,
      "security.protocol asks for TLS or SASL, and this release connects in plaintext only",
      "Connect to a PLAINTEXT listener, or plan from a file with --snapshot.",
    );
  }
  const addresses = bootstrap ?? parsed("bootstrap.servers", parseAddresses);
  if (!addresses)
    throw new OperatorError({
      code: "USAGE",
      message: "No cluster is named.",
      next: "Add --bootstrap-server HOST:PORT.",
    });
  return {
    bootstrap: addresses,
    clientId: properties.get("client.id")?.slice(0, 255) || "kafka-ballast",
    requestTimeoutMs: parsed("request.timeout.ms", (text) => parseWholeNumber(text, 1, 2 ** 31 - 1)) ?? 30_000,
  };
}
