import type { ErrorRequestHandler } from "express";
import { type Finding, isRetriable, messageOf, OperatorError } from "../../model/errors.ts";
import type { Reporter } from "../../model/operation/progress.ts";
import { formatBytes } from "../../model/units.ts";
import { findingsJson } from "../../report/json/findings.ts";

export const BODY_LIMIT_BYTES = 64 * 1024;

export class HttpRefusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** By the body reader's name for them. Its own words would quote the body. */
const BAD_BODIES: Readonly<Record<string, string>> = {
  "entity.too.large": `The body is larger than the limit of ${formatBytes(BODY_LIMIT_BYTES)}.`,
  "entity.parse.failed": "The body is not a JSON object.",
};

/** Every failure as Confluent's `{error_code, message}`, with our findings beside them where there are any. */
export function answerFailure(reporter: Reporter): ErrorRequestHandler {
  return (error: unknown, _request, response, _next) => {
    const answer = (status: number, message: string, more?: object): void =>
      void response.status(status).json({ error_code: status, message, ...more });
    if (error instanceof OperatorError)
      return answer(statusOf(error), error.findings.map(findingSentence).join(" "), {
        errors: findingsJson(error.findings),
      });
    const { status = 500, type = "" } = Object(error) as { status?: number; type?: string };
    if (error instanceof HttpRefusal || status < 500) return answer(status, BAD_BODIES[type] ?? messageOf(error));
    reporter.warn({ code: "INTERNAL", message: `An HTTP request failed unexpectedly: ${messageOf(error)}` });
    answer(500, "Unexpected failure; the service's log has the cause.");
  };
}

export function findingSentence({ message, details = [], next }: Finding): string {
  return [message, details.length > 0 && `${details.join("; ")}.`, next].filter(Boolean).join(" ");
}

function statusOf(error: OperatorError): number {
  const codes = error.findings.map(({ code }) => code);
  if (isRetriable(error) || codes.includes("STATE_LOST")) return 503;
  return codes.includes("UNKNOWN_BROKER") ? 404 : 400;
}
