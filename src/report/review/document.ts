import type { BalanceReport, PlanSummary } from "../../model/operation/plan.ts";
import type { Style } from "../text/style.ts";
import { labelled } from "../text/style.ts";
import { reportSubject } from "./balance.ts";
import { planSubject } from "./plan.ts";
import type { Review, Subject } from "./review.ts";
import { reviewHtml } from "./to-html.ts";
import { reviewMarkdown } from "./to-markdown.ts";

/** `action` is for a plan whose summary does not tell what it is for. */
export type Reviewable = { readonly plan: PlanSummary; readonly action?: string } | { readonly report: BalanceReport };

/** All that a command had to say, as one document. It has no plan if it was refused, or if its action makes none. */
export function reviewDocument(
  format: "markdown" | "html",
  about: Reviewable | undefined,
  said: Omit<Review, keyof Subject>,
  style: Pick<Style, "context"> = {},
): string {
  const bare = { title: said.errors.length > 0 ? "The command failed" : "Result", facts: [], sections: [] };
  const subject =
    about &&
    ("plan" in about
      ? planSubject(labelled(about.plan, style), about.action)
      : reportSubject(labelled(about.report, style)));
  return (format === "html" ? reviewHtml : reviewMarkdown)({ ...(subject ?? bare), ...said });
}
