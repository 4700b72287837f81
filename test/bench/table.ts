/** Prints a Markdown table row by row, since rows can take a while. */
export function startTable(title: string, columns: string[]) {
  const row = (...cells: unknown[]) => console.log(`| ${cells.join(" | ")} |`);
  console.log(`\n${title}\n`);
  row(...columns);
  console.log(`|${"---|".repeat(columns.length)}`);
  return row;
}
