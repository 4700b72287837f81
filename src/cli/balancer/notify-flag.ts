import { Option } from "commander";
import { OperatorError } from "../../model/errors.ts";

const VARIABLE = "KAFKA_BALANCER_NOTIFY_URL";

export interface NotifyFlags {
  readonly notifyUrl?: readonly string[];
}

/** Judged only later, since commander repeats a value that it refuses. */
export function notifyUrlFlag(): Option {
  return new Option(
    "--notify-url <url>",
    `a webhook, such as Slack's, to tell when a task begins, ends or needs a person; or set ${VARIABLE}, which ps does not show`,
  ).argParser<string[]>((text, earlier = []) => [...earlier, text]);
}

/** Takes the URL out of `environment`, so that no shutdown command inherits it. */
export function notifyUrlOf({ notifyUrl }: NotifyFlags, environment: NodeJS.ProcessEnv): URL | undefined {
  const [text, another] = notifyUrl ?? [environment[VARIABLE]];
  delete environment[VARIABLE];
  if (text === undefined) return undefined;
  if (another === undefined && /^https?:\/\/\S+$/i.test(text.trim()) && URL.canParse(text)) return new URL(text);
  throw new OperatorError({
    code: "USAGE",
    message: `${notifyUrl ? "--notify-url" : VARIABLE} must be one URL that begins with https:// or http://.`,
    next:
      text.trim() === ""
        ? "It is empty; is a shell variable unset?"
        : "Check what you gave. It is a secret, so it is not repeated here.",
  });
}
