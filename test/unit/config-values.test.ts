import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { nearestKey } from "../../src/configs/broker-keys.ts";
import { parseCredential } from "../../src/configs/credentials.ts";
import { redacted } from "../../src/configs/send.ts";
import { prepared, sameValue } from "../../src/configs/values.ts";
import { warningsAbout } from "../../src/configs/warnings.ts";
import { parseAddConfig, readConfigFile } from "../../src/formats/config-pairs.ts";
import { isSecretKey } from "../../src/model/config/admin.ts";
import { DEFAULT_BROKER } from "../../src/model/config/entities.ts";
import { formatJavaDouble, parseJavaDouble } from "../../src/model/config/java-double.ts";
import { systemClock } from "../../src/session/system-clock.ts";
import { runCommand } from "../support/command.ts";
import { scratchFile } from "../support/scratch.ts";

const SEEDED = { seed: 20_260_105, numRuns: 2000 };
const pairsOf = (text: string) => Object.fromEntries(parseAddConfig(text).pairs);

describe("--add-config", () => {
  test.each([
    ["a=b,c=[d,e],f=", { a: "b", c: "d,e", f: "" }],
    ["a=[b=c]", { a: "b=c" }],
    [" a = b , a = c ,,", { a: "c" }],
    ["cleanup.policy=compact, delete,a=b", { "cleanup.policy": "compact,delete", a: "b" }],
    ["leader.replication.throttled.replicas=0:1,1:2", { "leader.replication.throttled.replicas": "0:1,1:2" }],
    ["SCRAM-SHA-512", { "SCRAM-SHA-512": "" }],
    ["a.JaasContext=INFO,root=WARN", { "a.JaasContext": "INFO", root: "WARN" }],
  ])("%s", (text, pairs) => {
    expect(pairsOf(text)).toEqual(pairs);
    expect(parseAddConfig(text).warnings).toEqual([]);
  });

  test.each(["", "a", "a=b=c", "a=[[1,2],[3,4]]", "a=1,,b=2", "cleanup.policy=compact,retention.ms", "a=1,compact"])(
    "refuses %j",
    (text) => expect(() => parseAddConfig(text)).toThrow("Invalid entity config"),
  );

  test.each([
    ['SCRAM-SHA-512=[iterations=8192,password="w0rd"]', ["QUOTES_KEPT"]],
    ["SCRAM-SHA-512=[iterations=8192,password=w0rd's]", []],
  ])("%s, whose password may not be the one meant, gets %j", (text, codes) => {
    const { warnings } = parseAddConfig(text);
    expect(warnings.map(({ code }) => code)).toEqual(codes);
    expect(JSON.stringify(warnings)).not.toContain("w0rd");
  });

  test("any values without brackets come back from between brackets", () => {
    const value = fc.string().map((text) => text.replace(/[[\]]/g, "").trim());
    fc.assert(
      fc.property(
        fc.uniqueArray(fc.tuple(fc.stringMatching(/^[a-d._-]{1,6}$/), value), {
          minLength: 1,
          selector: ([key]) => key,
        }),
        (pairs) => {
          expect([...parseAddConfig(pairs.map(([key, text]) => `${key}=[${text}]`).join()).pairs]).toEqual(pairs);
        },
      ),
      SEEDED,
    );
  });

  test("a separator counts exactly where the next bracket is not a closing one", () => {
    const split = (text: string, separator: string) => text.split(new RegExp(`${separator}(?![^[]*\\])`));
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom(..."ab==,[] "), maxLength: 12 }), (tail) => {
        const text = `a=${tail}b`;
        const items = split(text, ",").map((item) => split(item, "="));
        if (items.some((item) => item.length !== 2 || /[^ab]/.test(item[0].trim())))
          expect(() => parseAddConfig(text)).toThrow();
        else if (items.some(([, value]) => !/^ *([^[\]]*|\[[^[\]]*\]) *$/.test(value)))
          expect(() => parseAddConfig(text)).toThrow("would lose its [ and ]");
        else
          expect(pairsOf(text)).toEqual(
            Object.fromEntries(items.map(([key, value]) => [key.trim(), value.replace(/[[\]]/g, "").trim()])),
          );
      }),
      SEEDED,
    );
  });
});

describe("--add-config-file", () => {
  const read = async (content: string | Buffer) =>
    Object.fromEntries((await readConfigFile(scratchFile("a.properties", content))).pairs);

  test("keeps brackets and commas, however the file was saved", async () => {
    const text = "# é\r\ncleanup.policy = compact,\\\r\n  delete \r\nSCRAM-SHA-512=password=[é]\r\n";
    for (const content of [text, `\ufeff${text}`, Buffer.from(`\ufeff${text}`, "utf16le")])
      expect(await read(content)).toEqual({ "cleanup.policy": "compact,delete", "SCRAM-SHA-512": "password=[é]" });
  });

  test("warns that quotes are kept", async () => {
    const { warnings } = await readConfigFile(scratchFile("a.properties", 'a="1"\nb=x="1"\n'));
    expect(warnings).toMatchObject([{ code: "QUOTES_KEPT", message: expect.stringContaining("value of a") }]);
  });

  test("refuses what would silently become another password, and repeats none of it", async () => {
    await expect(read(Buffer.from("SCRAM-SHA-512=password=é", "latin1"))).rejects.toThrow("not UTF-8");
    await expect(read("listener.name.a.ssl.keystore.key=-----BEGIN\nMIIEvQIBADAN\n")).rejects.toThrow(
      /^What follows the value of listener.name.a.ssl.keystore.key is not a config key.$/,
    );
  });
});

describe("Java's doubles", () => {
  test.each([
    [1024, "1024.0"],
    [9_999_999, "9999999.0"],
    [1e7, "1.0E7"],
    [10_485_760, "1.048576E7"],
    [12.5, "12.5"],
    [0.001, "0.001"],
    [0.0005, "5.0E-4"],
    [2 ** 63, "9.223372036854776E18"],
    [Number.MAX_VALUE, "1.7976931348623157E308"],
  ])("%d is %s", (value, text) => expect(formatJavaDouble(value)).toBe(text));

  test("every one has Java's form, and reads back exactly", () => {
    fc.assert(
      fc.property(
        fc.oneof(
          fc.double({ noNaN: true, noDefaultInfinity: true }),
          fc.integer(),
          fc.double({ min: 1e-4, max: 1e8, noNaN: true }),
        ),
        (value) => {
          const plain = value === 0 || (Math.abs(value) >= 0.001 && Math.abs(value) < 1e7);
          expect(formatJavaDouble(value)).toMatch(plain ? /^-?\d+\.\d+$/ : /^-?[1-9]\.\d+E-?\d+$/);
          expect(parseJavaDouble(formatJavaDouble(value))).toBe(value);
        },
      ),
      SEEDED,
    );
  });

  test("only finite decimals are read", () => {
    expect(
      ["", " ", "NaN", "Infinity", "1e999", "0x10", "1,5", "1_000"].map(parseJavaDouble).filter((n) => n !== undefined),
    ).toEqual([]);
    expect(["+5", ".5", "5.", "5d", "1E3"].map(parseJavaDouble)).toEqual([5, 0.5, 5, 5, 1000]);
  });
});

describe("values", () => {
  const [user, broker, topic] = [
    { type: "quotas", user: "a" },
    { type: "brokers", name: "1" },
    { type: "topics", name: "t" },
  ];
  const sent = (entity, key: string, value: string) =>
    prepared({ entity, values: new Map([[key, value]]) }, () => {}).values.get(key);

  test("byte rates take units, and nothing else does", () => {
    expect(["10MB", "10MiB/s", "1.5 kB", "1.048576E7"].map((text) => sent(user, "producer_byte_rate", text))).toEqual([
      "10000000",
      "10485760",
      "1500",
      "10485760",
    ]);
    expect(sent(broker, "leader.replication.throttled.rate", "50MB")).toBe("50000000");
    expect(sent(topic, "retention.bytes", "1GB")).toBe("1GB");
    for (const [key, text] of [
      ["request_percentage", "10MB"],
      ["consumer_byte_rate", "10Mb"],
      ["consumer_byte_rate", "10M"],
      ["consumer_byte_rate", ""],
    ])
      expect(() => sent(user, key, text)).toThrow(`Cannot parse quota configuration value for ${key}: ${text}`);
  });

  test("a throttle list loses the spaces and gaps that brokers cannot read, and has Kafka's limit", () => {
    const key = "leader.replication.throttled.replicas";
    expect(sent(topic, key, "0:1, 1:2,,")).toBe("0:1,1:2");
    expect(() => sent(topic, key, "0:1,".repeat(8192))).toThrow("32,767 bytes");
  });

  test("are compared as Kafka reads them", () => {
    expect([
      sameValue("list", "a,b", "a, b"),
      sameValue("boolean", "true", "TRUE"),
      sameValue("fraction", "0.5", ".50"),
      sameValue("whole", "7", "+07"),
    ]).not.toContain(false);
    expect([
      sameValue("whole", "9223372036854775807", "9223372036854775806"),
      sameValue("text", "7", "07"),
      sameValue("list", "a,b", "b,a"),
    ]).not.toContain(true);
  });

  test("a default replication rate gets a warning where brokers ignore it", async () => {
    const change = {
      entity: DEFAULT_BROKER,
      key: "leader.replication.throttled.rate",
      action: "change",
      after: "1000000",
    };
    const codes = async (honoured: boolean) => {
      const projected = {
        honoursDefaultRates: async () => honoured,
        ownValues: async (type) => new Map(type === "topics" ? [["t", "*"]] : []),
      };
      return (await warningsAbout([change], projected, systemClock)).map(({ code }) => code);
    };
    expect([await codes(false), await codes(true)]).toEqual([["DEFAULT_RATE_IGNORED"], []]);
  });

  test("only a near key is suggested", () => {
    const known = ["retention.ms", "retention.bytes", "producer_byte_rate"];
    expect(
      ["RETENTION_MS", "retention.byte", "producer.byte.rate", "plugin.url"].map((key) => nearestKey(key, known)),
    ).toEqual([...known, undefined]);
  });
});

describe("secrets", () => {
  test("a credential takes its password from exactly one place", () => {
    expect(parseCredential("SCRAM-SHA-256", "iterations=-1,password=a,b=", undefined)).toEqual({
      iterations: 4096,
      password: "a,b=",
    });
    expect(parseCredential("SCRAM-SHA-256", "iterations=8192", "x")).toEqual({ iterations: 8192, password: "x" });
    expect(() => parseCredential("SCRAM-SHA-256", "password=a", "x")).toThrow("given twice");
    expect(() => parseCredential("SCRAM-SHA-256", "password=", undefined)).toThrow("must not be empty");
    expect(() => parseCredential("SCRAM-SHA-256", "iterations=1,password=a", undefined)).toThrow(
      "Iterations 1 is less than the minimum 4096 required for SCRAM-SHA-256",
    );
  });

  test("are known by their keys", () => {
    const secret = [
      "ssl.key.password",
      "ssl.keystore.key",
      "listener.name.a.plain.sasl.jaas.config",
      "SCRAM-SHA-256",
      "delegation.token.secret.key",
    ];
    expect([...secret, "ssl.keystore.location", "retention.ms"].filter(isSecretKey)).toEqual(secret);
  });

  test("are taken out of a broker's message, whole or in pieces", () => {
    expect(redacted("Invalid value a b for 'x.y': no value for key 'B'", ["a b"])).toBe(
      "Invalid value [hidden] for 'x.y': no value for key [hidden]",
    );
  });
});

describe("kafka-configs refuses, before it connects,", () => {
  test.concurrent.each([
    ["--alter --entity-type users --entity-name= --add-config producer_byte_rate=1", "is a shell variable unset?"],
    ["--alter --broker= --add-config a=1", "is a shell variable unset?"],
    ["--alter --user --dry-run --add-config producer_byte_rate=1", "Option user requires an argument"],
    ["--describe --user a --client=", "is a shell variable unset?"],
    ["--describe --topic a --add-config a=b", `Option "[describe]" can't be used with option "[add-config]"`],
    ["--describe --user a --user-defaults", "Duplicate entity type(s) specified: users"],
    ["--describe --topic a --user b", "Only 'users' and 'clients' entity types may be specified together"],
    ["--describe --entity-type users --client a", "should not be used in conjunction with specific entity flags"],
    [
      "--describe --entity-type topics --entity-default",
      "--entity-default must not be specified with --describe of topics",
    ],
    ["--describe --effective --topic a", "--effective needs --user"],
    ["--describe --ip 127.0.0.0/8", "none for a range"],
    ["--alter --entity-type users --entity-type clients --entity-name a --delete-config b", "for every entity type"],
    ["--alter --topic a --delete-config b --check", `can't be used with option "[check]"`],
    ["--alter --user a --add-config producer_byte_rates=1", "Did you mean producer_byte_rate?"],
    ["--alter --user-defaults --add-config SCRAM-SHA-256=[password=w0rd]", "not allowed with User SCRAM Credentials"],
    ["--alter --user a --add-config SCRAM-SHA-256=[password=w0rd],producer_byte_rate=1", "Cannot alter both"],
    ["--alter --user a --add-config SCRAM-SHA-256=[pasword=w0rd] --debug", "Invalid credential property SCRAM_SHA_256"],
    ["--alter --user a --add-config SCRAM-SHA-256=[password=w0rd,iterations=8192]", "Put iterations=N first"],
    ["--alter --user a --add-config SCRAM-SHA-256=[password=w0rd]x]", "To keep them, use --password-env"],
    ["--alter --broker 1 --add-config ssl.key.password=w0rd[1", "To keep them, use --add-config-file"],
    ["--alter --broker 1 --add-config a=[x[0]y]", "The value of a would lose its [ and ]"],
    ["--alter --user a --add-config SCRAM-SHA-256[password:w0rd]=1", "Invalid character found"],
    ["--alter --user a --add-config SCRAM-SHA-256=[password=a w0rd]", "argument 8, after --add-config"],
    ["--alter --user a --add-config SCRAM-SHA-256=[password=a -w0rd]", "argument 8, after --add-config, is not a"],
    ["--alter --broker 1 --add-config a=1,ssl.keystore.key=a b --w0rd", "argument 9, after --add-config, is not a"],
    ["--alter --user a --add-config SCRAM-SHA-256 --password-env a -w0rd", "after --password-env, is not a"],
    ["--alter --user a --add-config SCRAM-SHA-256 --pasword-stdin", "pasword-stdin is not a recognized option"],
    ["--alter --topic a --add-config flush.ms=1 --dryrun", "dryrun is not a recognized option"],
    ["--alter --user a --delete-config SCRAM-SHA-256=[password=w0rd]", "--delete-config takes keys alone"],
    ["--alter --broker 1 --add-config-file ssl.key.password=w0rd", "add-config-file takes no key=value pairs"],
    ["--alter --user a --add-config SCRAM-SHA-256 --password-env w0rd", "empty, or not exported"],
    ["--alter --user a --add-config SCRAM-SHA-256 --password-stdin", "Password must not be empty"],
    ["--alter --broker 1 --add-config ssl.key.password=a,w0rd=b", "is not a config key"],
    ["--apply docs/examples/configs.yaml --topic a", `Option "[apply]" can't be used with option "[topic]"`],
  ])("%s", async (args, words) => {
    const { code, stdout, stderr } = await runCommand(["--bootstrap-server", "127.0.0.1:1", ...args.split(" ")], {
      name: "kafka-configs",
    });
    expect({ code, stdout, stderr }).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(words) });
    expect(stderr).not.toContain("w0rd");
  });
});
