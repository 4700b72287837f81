/** Big-endian primitives of Kafka's wire format. */

export class ByteWriter {
  private readonly parts: Buffer[] = [];

  raw(bytes: Buffer): void {
    this.parts.push(bytes);
  }

  int(size: 1 | 2 | 4, value: number): void {
    const bytes = Buffer.allocUnsafe(size);
    bytes.writeIntBE(value, 0, size);
    this.raw(bytes);
  }

  int64(value: number): void {
    const bytes = Buffer.allocUnsafe(8);
    bytes.writeBigInt64BE(BigInt(value));
    this.raw(bytes);
  }

  float64(value: number): void {
    const bytes = Buffer.allocUnsafe(8);
    bytes.writeDoubleBE(value);
    this.raw(bytes);
  }

  unsignedVarint(value: number): void {
    const bytes: number[] = [];
    let rest = value;
    for (; rest >= 0x80; rest >>>= 7) bytes.push((rest & 0x7f) | 0x80);
    this.raw(Buffer.from([...bytes, rest]));
  }

  finish(): Buffer {
    return Buffer.concat(this.parts);
  }
}

export class ByteReader {
  private position = 0;

  constructor(private readonly bytes: Buffer) {}

  get remaining(): number {
    return this.bytes.length - this.position;
  }

  raw(size: number): Buffer {
    return this.bytes.subarray(this.advance(size), this.position);
  }

  /** Passes over these bytes if they come next. */
  skipIfNext(bytes: Buffer): boolean {
    const end = this.position + bytes.length;
    if (end > this.bytes.length || bytes.compare(this.bytes, this.position, end) !== 0) return false;
    this.position = end;
    return true;
  }

  /** What `read` gives, and the bytes that it took. */
  recorded<T>(read: () => T): { value: T; bytes: Buffer } {
    const start = this.position;
    return { value: read(), bytes: this.bytes.subarray(start, this.position) };
  }

  text(size: number): string {
    return this.bytes.toString("utf8", this.advance(size), this.position);
  }

  int(size: 1 | 2 | 4): number {
    return this.bytes.readIntBE(this.advance(size), size);
  }

  int64(): number {
    return Number(this.bytes.readBigInt64BE(this.advance(8)));
  }

  float64(): number {
    return this.bytes.readDoubleBE(this.advance(8));
  }

  unsignedVarint(): number {
    let value = 0;
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = this.bytes.readUInt8(this.advance(1));
      value += (byte & 0x7f) * 2 ** shift;
      if (byte < 0x80) return value;
    }
    throw new RangeError("a varint is too long");
  }

  private advance(size: number): number {
    if (size < 0 || size > this.remaining) throw new RangeError("the message is cut short");
    this.position += size;
    return this.position - size;
  }
}
