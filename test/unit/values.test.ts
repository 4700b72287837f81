import fc from "fast-check";
import { expect, test } from "vitest";
import { parseBrokerIds, parseDiskSizes, parsePercent, parseRacks } from "../../src/cli/flags/values.ts";
import { formatAddress, parseAddresses } from "../../src/model/cluster/connection.ts";
import { parseTopicPatterns } from "../../src/model/topic-patterns.ts";
import {
  formatBytes,
  formatDuration,
  InvalidValue,
  parseBytes,
  parseBytesPerSec,
  parseDurationMs,
} from "../../src/model/units.ts";

const SEEDED = { seed: 1, numRuns: 500 };

test.each([
  ["10485760", 10_485_760],
  ["50MB", 50_000_000],
  ["50mb", 50_000_000],
  ["50MiB/s", 52_428_800],
  [" 1.5 GB/sec ", 1_500_000_000],
  ["100kB", 100_000],
])("the rate %j is %i bytes a second", (text, bytes) => expect(parseBytesPerSec(text)).toBe(bytes));

test.each([
  "0",
  "-5",
  "50M",
  "50Mb",
  "50Mbps",
  "50Mbit/s",
  "1,5MB",
  "10,000",
  "10.000",
  "1e6",
  "50MB/h",
  "MB",
  "99999PiB",
])("the rate %j has no single reading, and is refused", (text) =>
  expect(() => parseBytesPerSec(text)).toThrow(InvalidValue),
);

test("durations need a unit", () => {
  expect(["90s", "2h", "1h30m", "1h 30m", "1.5d", "250ms"].map(parseDurationMs)).toEqual([
    90_000, 7_200_000, 5_400_000, 5_400_000, 129_600_000, 250,
  ]);
  for (const text of ["90", "2 hours", "h", "0s", "1h30", "30d"])
    expect(() => parseDurationMs(text), text).toThrow(InvalidValue);
});

test("amounts are shown in the largest unit that fits", () => {
  expect([0, 1023, 1024, 1_048_500, 85.44 * 1024 ** 2, 213.4 * 1024 ** 3].map(formatBytes)).toEqual([
    "0 B",
    "1023 B",
    "1 KiB",
    "1 MiB",
    "85.4 MiB",
    "213 GiB",
  ]);
  expect([1, 59_000, 60_000, 6_130_000, 90_000_000].map(formatDuration)).toEqual([
    "1s",
    "59s",
    "1m",
    "1h 42m",
    "1d 1h",
  ]);
});

test("what we print reads back", () => {
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 2 ** 50 }),
      (bytes) => Math.abs(parseBytes(formatBytes(bytes)) / bytes - 1) < 0.05,
    ),
    SEEDED,
  );
  fc.assert(
    fc.property(
      fc.integer({ min: 60_000, max: 2e9 }),
      (ms) => Math.abs(parseDurationMs(formatDuration(ms)) / ms - 1) < 0.05,
    ),
    SEEDED,
  );
  const address = fc.record({
    host: fc.oneof(fc.domain(), fc.ipV4(), fc.ipV6()),
    port: fc.integer({ min: 1, max: 65_535 }),
  });
  fc.assert(
    fc.property(address, (given) => void expect(parseAddresses(formatAddress(given))).toEqual([{ ...given }])),
    SEEDED,
  );
});

test("addresses are read as Java's client reads them", () => {
  expect(parseAddresses("PLAINTEXT://a:1, [::1]:2,")).toEqual([
    { host: "a", port: 1 },
    { host: "::1", port: 2 },
  ]);
  for (const text of ["localhost", "a:0", "a:99999", "http://a:1", ","])
    expect(() => parseAddresses(text), text).toThrow(InvalidValue);
});

test("lists of brokers, racks, disks and topics", () => {
  expect(parseBrokerIds("4, 5")).toEqual([4, 5]);
  for (const text of ["4,", "4,,5", "4,4", "4 5", "4-6", "-1", "0x4"])
    expect(() => parseBrokerIds(text), text).toThrow(InvalidValue);
  expect([...parseRacks("1=a, 2 = eu=1")]).toEqual([
    [1, "a"],
    [2, "eu=1"],
  ]);
  expect([parseDiskSizes("2KiB"), parseDiskSizes("1=2kB")]).toEqual([2048, new Map([[1, 2000]])]);
  expect(
    parseTopicPatterns("orders, a{1,2}").map((pattern) =>
      ["orders", "orders-eu", "aa"].filter((topic) => pattern.test(topic)),
    ),
  ).toEqual([["orders"], ["aa"]]);
});

test("no text makes a parser fail in any way but its own", () => {
  const parsers = [
    parseBytesPerSec,
    parseDurationMs,
    parseAddresses,
    parseBrokerIds,
    parseRacks,
    parseDiskSizes,
    parsePercent,
    parseTopicPatterns,
  ];
  const texts = fc.string({ unit: fc.constantFrom(..."0159 ,.=:-[(*%MiBsh/e\u0000é") });
  fc.assert(
    fc.property(texts, fc.constantFrom(...parsers), (text, parse) => {
      try {
        return !Number.isNaN(parse(text));
      } catch (error) {
        return error instanceof InvalidValue;
      }
    }),
    { ...SEEDED, numRuns: 5000 },
  );
});
