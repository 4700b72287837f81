import { splitList } from "./settings.ts";
import { InvalidValue } from "./units.ts";

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface ConnectionSettings {
  readonly bootstrap: readonly Address[];
  /** The bootstrap addresses are controllers', which take only some requests. */
  readonly controllers?: boolean;
  readonly clientId: string;
  readonly requestTimeoutMs: number;
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Comma-separated HOST:PORT, each optionally after a listener name, as Java's client allows. */
export function parseAddresses(text: string): Address[] {
  const addresses = splitList(text).map((item) => {
    const [, listener, ipv6, name, digits] = /^(?:([\w-]+):\/\/)?(?:\[([\w:.%]+)\]|([\w.-]+)):(\d+)$/.exec(item) ?? [];
    const [host, port] = [ipv6 ?? name, Number(digits)];
    if (host === undefined || port < 1 || port > 65_535 || /^https?$/i.test(listener ?? "")) {
      throw new InvalidValue("write HOST:PORT, such as localhost:9092, with commas between several");
    }
    return { host, port };
  });
  if (addresses.length === 0) throw new InvalidValue("it is empty; write HOST:PORT, such as localhost:9092");
  return addresses;
}
