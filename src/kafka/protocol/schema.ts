import { ByteReader, ByteWriter } from "./bytes.ts";

/** One declaration of a message gives its encoder, its decoder and its type, for every version. */

export interface Dialect {
  readonly version: number;
  /** Compact lengths and tagged fields (KIP-482). */
  readonly flexible: boolean;
}

export interface Field<T> {
  write(out: ByteWriter, value: T, dialect: Dialect): void;
  read(input: ByteReader, dialect: Dialect): T;
  /** Set on fields that travel in the tagged section. */
  readonly tagged?: { readonly tag: number; readonly absent: T };
}

type Shape = Record<string, Field<unknown>>;
type ValueOf<S extends Shape> = { [Name in keyof S]: S[Name] extends Field<infer T> ? T : never };

const NO_UUID = Buffer.alloc(16);

const integer = (size: 1 | 2 | 4): Field<number> => ({
  write: (out, value) => out.int(size, value),
  read: (input) => input.int(size),
});

export const int8: Field<number> = integer(1);
export const int16: Field<number> = integer(2);
export const int32: Field<number> = integer(4);
export const int64: Field<number> = { write: (out, value) => out.int64(value), read: (input) => input.int64() };
export const float64: Field<number> = { write: (out, value) => out.float64(value), read: (input) => input.float64() };
export const bool: Field<boolean> = {
  write: (out, value) => out.int(1, Number(value)),
  read: (input) => input.int(1) !== 0,
};

/** In the form that Kafka's tools print. All zeros is none. */
export const uuid: Field<string | undefined> = {
  write: (out, value) => out.raw(value === undefined ? NO_UUID : Buffer.from(value, "base64url")),
  read: (input) => (input.skipIfNext(NO_UUID) ? undefined : input.raw(NO_UUID.length).toString("base64url")),
};

/** A value that follows its length, where a length of -1 is null. */
function prefixed<T>(
  classicSize: 2 | 4,
  lengthOf: (value: T) => number,
  writeBody: (out: ByteWriter, value: T, dialect: Dialect) => void,
  readBody: (input: ByteReader, length: number, dialect: Dialect) => T,
): Field<T | null> {
  return {
    write(out, value, dialect) {
      const length = value === null ? -1 : lengthOf(value);
      if (dialect.flexible) out.unsignedVarint(length + 1);
      else out.int(classicSize, length);
      if (value !== null) writeBody(out, value, dialect);
    },
    read(input, dialect) {
      const length = dialect.flexible ? input.unsignedVarint() - 1 : input.int(classicSize);
      // Every element takes a byte at least, so this refuses a wild length before anything is allocated.
      if (length > input.remaining) throw new RangeError("the message is cut short");
      return length < 0 ? null : readBody(input, length, dialect);
    },
  };
}

function required<T>(field: Field<T | null>): Field<T> {
  return {
    write: field.write,
    read(input, dialect) {
      const value = field.read(input, dialect);
      if (value === null) throw new RangeError("a required field is null");
      return value;
    },
  };
}

export const nullableString: Field<string | null> = prefixed<string>(
  2,
  (text) => Buffer.byteLength(text),
  (out, text) => out.raw(Buffer.from(text)),
  (input, length) => input.text(length),
);
export const string: Field<string> = required(nullableString);

export const nullableBytes: Field<Buffer | null> = prefixed<Buffer>(
  4,
  (value) => value.length,
  (out, value) => out.raw(value),
  (input, length) => input.raw(length),
);

export const bytes: Field<Buffer> = required(nullableBytes);

export function nullableArray<T>(element: Field<T>): Field<readonly T[] | null> {
  return prefixed<readonly T[]>(
    4,
    (items) => items.length,
    (out, items, dialect) => {
      for (const item of items) element.write(out, item, dialect);
    },
    (input, length, dialect) => {
      const items = new Array<T>(length);
      for (let at = 0; at < length; at++) items[at] = element.read(input, dialect);
      return items;
    },
  );
}

export function array<T>(element: Field<T>): Field<readonly T[]> {
  return required(nullableArray(element));
}

/** A field that older versions lack; there it is not written, and reads as `absent`. */
export function since<T>(version: number, field: Field<T>, absent: NoInfer<T>): Field<T> {
  return {
    write(out, value, dialect) {
      if (dialect.version >= version) field.write(out, value, dialect);
    },
    read: (input, dialect) => (dialect.version >= version ? field.read(input, dialect) : absent),
  };
}

/** For responses only: no request of ours has a tagged field. */
export function tagged<T>(tag: number, field: Field<T>, absent: NoInfer<T>): Field<T> {
  return { ...field, tagged: { tag, absent } };
}

export function struct<S extends Shape>(shape: S): Field<ValueOf<S>> {
  const inline = Object.entries(shape).flatMap(([name, field]) => (field.tagged ? [] : { name, field }));
  const optional = Object.entries(shape).filter(([, field]) => field.tagged);
  // A large answer has 100,000 structs. Filling in copies of one object is far quicker than growing each.
  const blank = Object.fromEntries(Object.entries(shape).map(([name, field]) => [name, field.tagged?.absent]));
  return {
    write(out, value, dialect) {
      for (const { name, field } of inline) field.write(out, value[name], dialect);
      if (dialect.flexible) out.unsignedVarint(0);
    },
    read(input, dialect) {
      const value: Record<string, unknown> = { ...blank };
      for (const { name, field } of inline) value[name] = field.read(input, dialect);
      for (let count = dialect.flexible ? input.unsignedVarint() : 0; count > 0; count--) {
        const tag = input.unsignedVarint();
        const body = new ByteReader(input.raw(input.unsignedVarint()));
        const known = optional.find(([, field]) => field.tagged?.tag === tag);
        if (known) value[known[0]] = known[1].read(body, dialect);
      }
      return value as ValueOf<S>;
    },
  };
}

export function nullableStruct<S extends Shape>(shape: S): Field<ValueOf<S> | null> {
  const body = struct(shape);
  return {
    write(out, value, dialect) {
      out.int(1, value === null ? -1 : 1);
      if (value !== null) body.write(out, value, dialect);
    },
    read: (input, dialect) => (input.int(1) < 0 ? null : body.read(input, dialect)),
  };
}

export function structs<S extends Shape>(shape: S): Field<readonly ValueOf<S>[]> {
  return array(struct(shape));
}

/**
 * A list that comes many times in one answer, much the same each time, as the configs of 1,000 topics do. An element
 * whose bytes are those of the one last read in its place is not decoded again.
 */
export function recurringStructs<S extends Shape>(shape: S): Field<readonly ValueOf<S>[]> {
  const element = struct(shape);
  const lastRead = new WeakMap<ByteReader, { value: ValueOf<S>; bytes: Buffer }[]>();
  const readBody = (input: ByteReader, length: number, dialect: Dialect): ValueOf<S>[] => {
    const last = lastRead.get(input) ?? [];
    lastRead.set(input, last);
    const items: ValueOf<S>[] = [];
    for (let at = 0; at < length; at++) {
      const known = last[at];
      const read = known && input.skipIfNext(known.bytes) ? known : input.recorded(() => element.read(input, dialect));
      last[at] = read;
      items.push(read.value);
    }
    return items;
  };
  const { read } = required(
    prefixed<readonly ValueOf<S>[]>(
      4,
      () => 0,
      () => undefined,
      readBody,
    ),
  );
  return { write: array(element).write, read };
}

interface ApiHeader {
  readonly name: string;
  readonly key: number;
  /** The oldest and newest version that we speak. */
  readonly versions: readonly [number, number];
  readonly flexibleSince?: number;
  /** Set where a Kafka that we support can lack it: what it takes, as in "Kafka 3.7 or newer". */
  readonly needs?: string;
}

export interface Api<Request, Response> extends ApiHeader {
  encode(request: Request, version: number): Buffer;
  decode(payload: Buffer, version: number): Response;
}

const API_VERSIONS_KEY = 18;

/**
 * kafkajs writes and reads only the classic headers. A flexible header merely ends with a tagged section, so that
 * section travels here as the start of the body. ApiVersions alone never has one in its response.
 */
export function api<Request extends Shape, Response extends Shape>(
  header: ApiHeader,
  requestShape: Request,
  responseShape: Response,
): Api<ValueOf<Request>, ValueOf<Response>> {
  const [headerTags, requestBody, responseBody] = [struct({}), struct(requestShape), struct(responseShape)];
  const dialectOf = (version: number): Dialect => ({
    version,
    flexible: version >= (header.flexibleSince ?? Infinity),
  });
  return {
    ...header,
    encode(request, version) {
      const out = new ByteWriter();
      headerTags.write(out, {}, dialectOf(version));
      requestBody.write(out, request, dialectOf(version));
      return out.finish();
    },
    decode(payload, version) {
      const input = new ByteReader(payload);
      if (header.key !== API_VERSIONS_KEY) headerTags.read(input, dialectOf(version));
      const response = responseBody.read(input, dialectOf(version));
      if (input.remaining > 0) throw new RangeError(`${input.remaining} bytes are left over`);
      return response;
    },
  };
}

/** Below this, decoding costs too little to be worth remembering. */
const LARGE_ANSWER_BYTES = 32 * 1024;

/** For a request whose large answer is mostly the same as the last, which is then not decoded again. */
export function remembering<Request, Response>(plain: Api<Request, Response>): Api<Request, Response> {
  let last: { payload: Buffer; version: number; response: Response } | undefined;
  return {
    ...plain,
    decode(payload, version) {
      if (payload.length < LARGE_ANSWER_BYTES) return plain.decode(payload, version);
      if (last?.version !== version || !last.payload.equals(payload))
        last = { payload, version, response: plain.decode(payload, version) };
      return last.response;
    },
  };
}
