/** Quotas are doubles, which Apache's script reads and prints as Java does. */

/** "1024.0", and from ten million up or under a thousandth "1.048576E7". */
export function formatJavaDouble(value: number): string {
  if (!Number.isFinite(value)) return String(value);
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  const withPoint = (digits: string): string => (digits.includes(".") ? digits : `${digits}.0`);
  if (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7) return withPoint(String(value));
  const [digits = "", exponent] = value.toExponential().split("e");
  return `${withPoint(digits)}E${Number(exponent)}`;
}

/** Undefined unless it is a finite decimal number. Java allows a closing d or f. */
export function parseJavaDouble(text: string): number | undefined {
  const [, digits] = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)[df]?$/i.exec(text.trim()) ?? [];
  return Number.isFinite(Number(digits)) ? Number(digits) : undefined;
}
