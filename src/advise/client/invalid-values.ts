import { counted } from "../../model/words.ts";
import { faultIf, type Rule } from "../rule.ts";
import { type ClientFacts, PLACEHOLDER } from "./facts.ts";
import { CLIENT_KEYS, INT_MAX, type KeySpecification, LONG_MAX } from "./keys.ts";

/** What a value that was pasted from code or from a guide stands for. */
function meantBy(value: string, { accepts }: KeySpecification): string | undefined {
  const bare = value.replace(/\s*(\/\/|#).*$/s, "").replace(/^["']|["']?[;,]?$/g, "");
  const plain = bare.replace(/^Integer\.MAX_VALUE$/, String(INT_MAX)).replace(/^Long\.MAX_VALUE$/, String(LONG_MAX));
  return [plain, plain.toLowerCase()].find(accepts);
}

export const INVALID_VALUE: Rule<ClientFacts> = {
  id: "INVALID_VALUE",
  severity: "critical",
  gap({ properties }) {
    const keys = [...CLIENT_KEYS]
      .filter(([key, { accepts }]) => {
        const value = properties.get(key)?.value ?? "";
        return PLACEHOLDER.test(value) && !accepts(value);
      })
      .map(([key]) => key);
    return keys.length > 0 ? `No rule can judge a placeholder: ${keys.join(", ")}.` : undefined;
  },
  check({ properties }) {
    const refused = [...properties].flatMap(([key, { value, line, isJoined }]) => {
      const kind = CLIENT_KEYS.get(key);
      return !kind || kind.accepts(value) || PLACEHOLDER.test(value) ? [] : { key, value, line, kind, isJoined };
    });
    return faultIf(
      refused.map(({ key, value, line, kind, isJoined }) => {
        // That line may hold a password.
        if (isJoined) return `line ${line}: ${key} takes ${kind.takes}, and a backslash joins the next line to it`;
        const shown = /^[\w.*"'+-]{1,30}$/.test(value) ? `, not ${value}` : "";
        const comment = /\/\/|#/.test(value) ? ", and a comment needs a line of its own" : "";
        return `line ${line}: ${key} takes ${kind.takes}${shown}${comment}`;
      }),
      {
        message: `Kafka would refuse ${counted(refused.length, "value")}, and the client would not start.`,
        fix: "Write plain values: a properties file has no Java constants, arithmetic, units or quotes.",
        settings: refused.flatMap(({ key, value, kind, isJoined }) => {
          const meant = isJoined ? undefined : meantBy(value, kind);
          return meant === undefined ? [] : `${key}=${meant}`;
        }),
      },
    );
  },
};
