// Runs commands on a real terminal, and draws what it showed as an animated SVG.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import xterm, { type IBufferCell, type IBufferLine } from "@xterm/headless";

const COLUMNS = 100;
const CELL = { width: 8.4, height: 18 };
const MARGIN = 16;
const [BACKGROUND, FOREGROUND, DIM] = ["#14181f", "#dde3ea", "#8b95a3"];
/** The first eight ANSI colours. */
const PALETTE = [DIM, "#ff7b72", "#56d364", "#e3b341", "#79c0ff", "#d2a8ff", "#56d4dd", FOREGROUND];
const READING_MS = 3000;
const LAST_SCREEN_MS = 8000;

/** What one row showed, and for how long. */
interface Line {
  readonly row: number;
  readonly markup: string;
  readonly fromMs: number;
  untilMs?: number;
}

export class TerminalRecording {
  /** Tall enough never to scroll. The picture is cut to the rows that were used. */
  private readonly terminal = new xterm.Terminal({ cols: COLUMNS, rows: 100, allowProposedApi: true });
  private readonly lines: Line[] = [];
  private readonly shown = new Map<number, Line>();
  private readonly startMs = performance.now();

  /** Types the command, runs it under util-linux's `script`, and answers its question with a yes. */
  async run(command: string, env: NodeJS.ProcessEnv): Promise<void> {
    await this.write("$ ");
    for (const word of command.split(/(?<= )(?! )/)) await this.write(word.replace("\n", "\r\n")).then(() => sleep(90));
    await this.write("\r\n");
    const child = spawn("script", ["-qfec", `stty cols ${COLUMNS}; ${command}`, "/dev/null"], { env });
    const closed = once(child, "close");
    for await (const text of child.stdout.setEncoding("utf8")) {
      await this.write(text);
      if (text.endsWith("[y/N] ")) await sleep(READING_MS).then(() => child.stdin.write("y\n"));
    }
    const [exitCode] = await closed;
    if (exitCode !== 0) throw new Error(`${command} exited with ${exitCode}`);
  }

  /** Plays at the speed of the run. Without animation it shows the last screen. */
  toSvg(title: string): string {
    const totalMs = Math.round(performance.now() - this.startMs + LAST_SCREEN_MS);
    const percent = (ms: number): string => `${((100 * ms) / totalMs).toFixed(2)}%`;
    const lines = this.lines.filter(({ markup }) => markup !== "");
    const width = COLUMNS * CELL.width + 2 * MARGIN;
    const height = (1 + Math.max(...lines.map(({ row }) => row))) * CELL.height + 2 * MARGIN;
    return [
      `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">`,
      `<title>${escaped(title)}</title>`,
      "<style>",
      `text{font:14px Menlo,Consolas,"DejaVu Sans Mono",monospace;white-space:pre;fill:${FOREGROUND};animation:${totalMs}ms step-end infinite}`,
      "@media(prefers-reduced-motion){text{animation-duration:0s}}",
      ...lines.map(
        ({ fromMs, untilMs }, at) =>
          `@keyframes l${at}{0%{opacity:0}${percent(fromMs)}{opacity:1}${untilMs ? `${percent(untilMs)}{opacity:0}` : ""}}`,
      ),
      "</style>",
      `<rect width="${width}" height="${height}" rx="8" fill="${BACKGROUND}"/>`,
      ...lines.map(
        ({ row, markup, untilMs }, at) =>
          `<text y="${MARGIN + (row + 0.75) * CELL.height}" opacity="${untilMs ? 0 : 1}" style="animation-name:l${at}">${markup}</text>`,
      ),
      "</svg>\n",
    ].join("\n");
  }

  private async write(text: string): Promise<void> {
    await new Promise<void>((resolve) => this.terminal.write(text, resolve));
    const nowMs = performance.now() - this.startMs;
    for (let row = 0; row < this.terminal.rows; row++) {
      const [before, markup] = [this.shown.get(row), markupOf(this.terminal.buffer.active.getLine(row))];
      if (before?.markup === markup) continue;
      if (before) before.untilMs = nowMs;
      const line = { row, markup, fromMs: nowMs };
      this.lines.push(line);
      this.shown.set(row, line);
    }
  }
}

/** Each run of one style is placed by its column, so that tables line up whatever the reader's font. */
function markupOf(line: IBufferLine): string {
  const runs: { column: number; style: string; text: string }[] = [];
  for (let column = 0; column < line.translateToString(true).length; column++) {
    const cell = line.getCell(column);
    const [last, style, text] = [runs.at(-1), styleOf(cell), cell.getChars() || " "];
    if (last?.style === style && (text === " " || !last.text.endsWith("  "))) last.text += text;
    else runs.push({ column, style, text });
  }
  return runs
    .filter(({ text }) => text.trim() !== "")
    .map(({ column, style, text }) => {
      const x = (MARGIN + column * CELL.width).toFixed(1);
      return `<tspan x="${x}"${style}>${escaped(text.trimEnd())}</tspan>`;
    })
    .join("");
}

function styleOf(cell: IBufferCell): string {
  const colour = cell.isFgPalette() ? PALETTE[cell.getFgColor() % PALETTE.length] : cell.isDim() && DIM;
  return (colour ? ` fill="${colour}"` : "") + (cell.isBold() ? ' font-weight="bold"' : "");
}

function escaped(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}
