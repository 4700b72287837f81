/** Big-endian primitives of Kafka's wire format. */

export class ByteWriter {
  private bytes = Buffer.allocUnsafe(256);
  private length = 0;

  raw(bytes: Buffer): void {
    const at = this.reserve(bytes.length);
    this.bytes.set(bytes, at);
  }

  int(size: 1 | 2 | 4, value: number): void {
    const at = this.reserve(size);
    this.bytes.writeIntBE(value, at, size);
  }

  int64(value: number): void {
    const at = this.reserve(8);
    this.bytes.writeBigInt64BE(BigInt(value), at);
  }

  float64(value: number): void {
    const at = this.reserve(8);
    this.bytes.writeDoubleBE(value, at);
  }

  unsignedVarint(value: number): void {
    let rest = value;
    for (; rest >= 0x80; rest >>>= 7) this.int(1, (rest & 0x7f) - 0x80);
    this.int(1, rest);
  }

  finish(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  /** May replace the buffer, so it is called before that is read. */
  private reserve(size: number): number {
    if (this.length + size > this.bytes.length) this.bytes = Buffer.concat([this.finish()], 2 * (this.length + size));
    this.length += size;
    return this.length - size;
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
    const at = this.advance(8);
    return this.bytes.readInt32BE(at) * 2 ** 32 + this.bytes.readUInt32BE(at + 4);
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
