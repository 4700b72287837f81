import { shellWord } from "../../model/shell.ts";
import { executablesOf, type Flag, type Grammar, LIST_CONTEXTS, type Offer } from "./grammar.ts";

/** It works both when evaluated and as a file `_kafka-ballast` in `$fpath`. */
export function zshScript(grammars: readonly Grammar[]): string {
  const subcommands = grammars.map(({ name, summary }) => shellWord(`${name}:${summary}`));
  return `#compdef ${executablesOf(grammars)}
_kafka-ballast() {
  local command=\${service#kafka-}
  if [[ $command == ballast ]] && ((CURRENT > 2)); then
    command=$words[2]
    shift words
    ((CURRENT--))
  fi
  case $command in
    ballast | help)
      local -a commands=(
        ${subcommands.join("\n        ")}
      )
      _describe command commands ;;
${grammars.map(caseOf).join("\n")}
  esac
}
if [[ $funcstack[1] == _kafka-ballast ]]; then _kafka-ballast "$@"
else compdef _kafka-ballast ${executablesOf(grammars)}
fi
`;
}

function caseOf({ name, flags, argument }: Grammar): string {
  const specs = [...flags.map(specOf), ...(argument ? [`:argument:${actionFor(argument)}`] : [])];
  return `    ${name})\n      ${["_arguments", ...specs.map(shellWord)].join(" \\\n        ")} ;;`;
}

/** The star keeps a flag on offer once it is given, since some may be repeated. */
function specOf({ name, description, value }: Flag): string {
  const escaped = (text: string): string => text.replace(/[[\]:\\]/g, "\\$&");
  if (!value) return `${name}[${escaped(description)}]`;
  return `*${name}=[${escaped(description)}]:${escaped(value.placeholder)}:${actionFor(value.offer)}`;
}

function actionFor(offer: Offer): string {
  if (offer === "context") return `{compadd -- ${LIST_CONTEXTS}}`;
  if (typeof offer === "string") return offer === "dir" ? "_files -/" : "_files";
  return offer.length > 0 ? `(${offer.join(" ")})` : " ";
}
