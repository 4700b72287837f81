import { type Address, type ConnectionSettings, parseAddresses } from "../../model/cluster/connection.ts";
import { oneOf } from "../../model/config/settings.ts";
import { OperatorError } from "../../model/errors.ts";
import { parseWholeNumber } from "../../model/units.ts";
import { parseProperties, SETTINGS_LIMIT_BYTES } from "../text/properties.ts";
import { readText } from "../text/text-file.ts";
import { parseClientProperties } from "./properties.ts";

const PROTOCOLS = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] as const;

/** `--command-config`, under `--bootstrap-server`. What reads TLS and SASL settings is loaded only if they apply. */
export async function readConnection(
  bootstrap: readonly Address[] | undefined,
  path: string | undefined,
): Promise<ConnectionSettings> {
  const source = { flag: "--command-config", path: path ?? "" };
  const text = path === undefined ? "" : await readText(source, SETTINGS_LIMIT_BYTES);
  const file = parseClientProperties(text, source);
  const chosen = await file.get("security.protocol");
  const protocol = chosen?.parsed((text) => oneOf(text, PROTOCOLS)) ?? "PLAINTEXT";
  const addresses = bootstrap ?? (await file.get("bootstrap.servers", "metadata.broker.list"))?.parsed(parseAddresses);
  if (!addresses)
    throw new OperatorError({
      code: "USAGE",
      message: "No cluster is named.",
      next: "Add --bootstrap-server HOST:PORT.",
    });
  const timeout = await file.get("request.timeout.ms");
  // Only a label, so one whose placeholder cannot be filled is sent as written, as Java sends it.
  const clientId = await file.get("client.id").then(
    (setting) => setting?.value,
    () => parseProperties(text).get("client.id"),
  );
  return {
    bootstrap: addresses,
    clientId: clientId?.slice(0, 255) ?? "kafka-ballast",
    requestTimeoutMs: timeout?.parsed((text) => parseWholeNumber(text, 1, 2 ** 31 - 1)) ?? 30_000,
    login:
      chosen && protocol.startsWith("SASL_")
        ? await (await import("./login.ts")).readLogin(file, chosen, addresses)
        : undefined,
    tls: protocol.endsWith("SSL") ? await (await import("./tls.ts")).readTls(file) : undefined,
  };
}
