import fc from "fast-check";
import { expect, test } from "vitest";
import { ByteReader, ByteWriter } from "../../src/kafka/protocol/bytes.ts";
import { array, int8, nullableString, recurringStructs } from "../../src/kafka/protocol/schema.ts";

test("lists that repeat, nearly repeat or differ are all read as they were written", () => {
  const lists = array(recurringStructs({ name: nullableString, source: int8 }));
  const entry = fc.record({ name: fc.constantFrom(null, "", "a", "ab"), source: fc.integer({ min: 0, max: 1 }) });
  fc.assert(
    fc.property(fc.array(fc.array(entry, { maxLength: 3 })), fc.boolean(), (value, flexible) => {
      const [out, dialect] = [new ByteWriter(), { version: 0, flexible }];
      lists.write(out, value, dialect);
      const input = new ByteReader(out.finish());
      expect([lists.read(input, dialect), input.remaining]).toEqual([value, 0]);
    }),
    { seed: 1 },
  );
});
