const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/u;

/** Quotes text as one shell word. Control characters are spelt as bytes, which bash and zsh read, to print safely. */
export function shellWord(text: string): string {
  if (/^[\w./:@+-][\w./:@+,=-]*$/.test(text)) return text;
  if (!UNPRINTABLE.test(text)) return `'${text.replaceAll("'", "'\\''")}'`;
  const spelt = [...new TextEncoder().encode(text)].map((byte) => {
    const character = String.fromCharCode(byte);
    return /[\w .-]/.test(character) ? character : `\\x${byte.toString(16).padStart(2, "0")}`;
  });
  return `$'${spelt.join("")}'`;
}
