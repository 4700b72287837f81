import { Option } from "commander";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readArguments, scriptFlag, valuesOf } from "../../src/cli/drop-in/arguments.ts";
import { valueFlag } from "../../src/cli/flags/parse.ts";
import { protocolError } from "../../src/kafka/protocol/error-codes.ts";
import { javaMessageOf } from "../../src/model/errors.ts";
import { parseDurationMs } from "../../src/model/units.ts";

const options = [
  new Option("--describe"),
  scriptFlag("--entity-name <name>", ""),
  valueFlag("--wait-timeout <time>", "", parseDurationMs),
];
const read = (...args: string[]) => readArguments(options, args);
const values = (...args: string[]) => valuesOf(options, read(...args).given);

test("a value is the next word, whatever it is, or follows the first = sign, after one dash or two", () => {
  fc.assert(
    fc.property(fc.oneof(fc.string(), fc.constantFrom("--describe", "--", "a=b", "a\nb")), (value) => {
      for (const flag of ["--entity-name", "-entity-name"]) {
        expect(values(flag, value)).toEqual({ entityName: value });
        expect(values(`${flag}=${value}`)).toEqual({ entityName: value });
      }
    }),
    { seed: 1 },
  );
});

test.each([
  [["--desc"], "desc is not a recognized option"],
  [["--Describe"], "Describe is not a recognized option"],
  [["-h"], "h is not a recognized option"],
  [["--entity-name"], "Option entity-name requires an argument"],
  [
    ["--entity-name=", "--entity-name=b"],
    "Found multiple arguments for option entity-name, but you asked for only one",
  ],
  [["--wait-timeout", "5"], "Cannot parse argument '5' of option wait-timeout"],
])("%j is refused", (args, message) => expect(() => values(...args)).toThrow(message));

test("stray words and a value on a switch are passed over with warnings that quote neither", () => {
  const { given, warnings } = read("--describe=secret", "secret", "-", "--describe", "--", "--entity-name", "secret");
  expect(given).toEqual([{ name: "describe" }, { name: "describe" }]);
  expect(warnings.map(({ code }) => code)).toEqual(["VALUE_ON_SWITCH", "STRAY_WORDS"]);
  expect(warnings[1].details).toEqual([2, 3, 6, 7].map((place) => `argument ${place}, after --describe`));
  expect(JSON.stringify(warnings)).not.toContain("secret");
});

test.each([
  [40, "No.", "InvalidConfigurationException: No."],
  [17, "No.", "InvalidTopicException: No."],
  [3, null, "UnknownTopicOrPartitionException: This server does not host this topic-partition."],
  [31, null, "ClusterAuthorizationException: Cluster authorization failed."],
])("error %i reads as in Java", (errorCode, errorMessage, text) => {
  const error = protocolError({ errorCode, errorMessage }, { action: "", acl: "" });
  expect(javaMessageOf(error)).toBe(`org.apache.kafka.common.errors.${text}`);
});

test.each([29, 30, 31])("error %i names the ACL that is missing", (errorCode) => {
  expect(protocolError({ errorCode }, { action: "read it", acl: "Read on it" }).findings).toMatchObject([
    { message: "This user is not allowed to read it.", next: "Grant the ACL: Read on it." },
  ]);
});
