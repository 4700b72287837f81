import type { Entry } from "./records.ts";

/** Quoted inside a chunk, even text that is all escapes stays under Kafka's default limit of 1 MiB for a record. */
const CHUNK_CHARACTERS = 200_000;
/** A writer that has let this many records pass since its last chunk has died. */
const ABANDONED_AFTER_RECORDS = 1000;

/** The chunks and the commit that stand for a large record; none for a record that fits as it is. */
export function chunksOf(text: string, id: string): Entry[] {
  const chunks = Math.ceil(text.length / CHUNK_CHARACTERS);
  if (chunks <= 1) return [];
  const parts = Array.from({ length: chunks }, (_, index): Entry => {
    return { type: "chunk", id, index, text: text.slice(index * CHUNK_CHARACTERS, (index + 1) * CHUNK_CHARACTERS) };
  });
  return [...parts, { type: "commit", id, chunks }];
}

/** Puts large records together again. One counts at the offset of its commit, and only if no chunk is missing. */
export class ChunkAssembler {
  private readonly open = new Map<string, { texts: Map<number, string>; lastOffset: number }>();

  get waiting(): boolean {
    return this.open.size > 0;
  }

  forgetAbandoned(offset: number): void {
    for (const [id, { lastOffset }] of this.open)
      if (offset - lastOffset > ABANDONED_AFTER_RECORDS) this.open.delete(id);
  }

  add({ id, index, text }: Extract<Entry, { type: "chunk" }>, offset: number): void {
    const texts = this.open.get(id)?.texts ?? new Map<number, string>();
    this.open.set(id, { texts: texts.set(index, text), lastOffset: offset });
  }

  commit({ id, chunks }: Extract<Entry, { type: "commit" }>): string | undefined {
    const texts = this.open.get(id)?.texts;
    this.open.delete(id);
    if (texts?.size !== chunks) return undefined;
    return Array.from({ length: chunks }, (_, index) => texts.get(index)).join("");
  }
}
