/** Xorshift from a fixed seed, so that the same input gives the same plan. */
export class SeededRandom {
  private state = 1;

  /** 32 random bits. */
  next(): number {
    let state = this.state;
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    this.state = state;
    return state;
  }

  below(count: number): number {
    return (this.next() >>> 1) % count;
  }

  /** Above 0 and below 1. */
  fraction(): number {
    return (this.next() >>> 0) / 2 ** 32;
  }
}
