import { type Advice, type Audit, type Gap, SEVERITIES } from "../model/advice.ts";
import type { Json } from "./json/findings.ts";
import type { Section } from "./review/review.ts";
import { firstLines } from "./text/style.ts";

/** What every form of an audit says alike. */

/** An audit whose results need tables. */
export interface AuditReport extends Audit {
  readonly sections?: readonly Section[];
}

const MOST_LINES = 12;

export function auditJson({ findings, gaps, ignored }: Audit): Json {
  return {
    result: "audited",
    findings: findings.map(({ id, severity, message, evidence, fix, commands, settings }) => ({
      id,
      severity,
      message,
      evidence,
      fix,
      commands,
      settings,
    })),
    not_checked: gaps.map(({ ids, reason }) => ({ ids, reason })),
    ignored,
  };
}

export function tallyLine({ findings, ignored }: Audit): string {
  const counts = SEVERITIES.flatMap((severity) => {
    const count = findings.filter((finding) => finding.severity === severity).length;
    return count > 0 ? `${count} ${severity}${severity === "warning" && count > 1 ? "s" : ""}` : [];
  });
  const tally = counts.length > 0 ? `Findings: ${counts.join(", ")}.` : "No findings.";
  return ignored.length > 0 ? `${tally} Ignored: ${ignored.join(", ")}.` : tally;
}

export const GAPS_HEADING = "Not checked, or only in part";

export function gapLine({ ids, reason }: Gap): string {
  return ids.length > 0 ? `${ids.join(", ")}: ${reason}` : reason;
}

export function evidenceLines({ evidence }: Advice): readonly string[] {
  return fewOf(evidence, "");
}

/** To be pasted, so never wrapped. */
export function fixLines({ commands, settings }: Advice): readonly string[] {
  return [...fewOf(commands, "# "), ...fewOf(settings, "# ")];
}

function fewOf(lines: readonly string[], prefix: string): readonly string[] {
  return firstLines(lines, MOST_LINES, (more) => `${prefix}and ${more} more; --format json lists all`);
}
