import { groupBy } from "../../model/collections.ts";
import { executablesOf, type Grammar, LIST_CONTEXTS, type Offer } from "./grammar.ts";

/** It runs on macOS's bash 3.2 too, which has no `compopt` and so offers paths whenever nothing else fits. */
export function bashScript(grammars: readonly Grammar[]): string {
  return `_kafka_ballast() {
  local command=\${1##*/} word=\${COMP_WORDS[COMP_CWORD]} before=\${COMP_WORDS[COMP_CWORD - 1]} words= paths=
  # Bash makes three words of --flag=value.
  if [[ $word == = ]]; then word=
  elif [[ $before == = ]]; then before=\${COMP_WORDS[COMP_CWORD - 2]}
  fi
  command=\${command#kafka-}
  if [[ $command == ballast ]] && ((COMP_CWORD > 1)); then command=\${COMP_WORDS[1]}; fi
  case $command in
    ballast | help) words="${grammars.map(({ name }) => name).join(" ")} --help --version" ;;
${grammars.map(caseOf).join("\n")}
  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
  if [[ $paths != file ]]; then compopt +o default 2>/dev/null; fi
  if [[ $paths == dir ]]; then compopt -o dirnames 2>/dev/null; fi
  return 0
}
complete -o default -F _kafka_ballast ${executablesOf(grammars)}
`;
}

function caseOf({ name, flags, argument }: Grammar): string {
  const withValues = flags.flatMap(({ name, value }) => (value ? [{ name, action: actionFor(value.offer) }] : []));
  const branches = [...groupBy(withValues, ({ action }) => action)].map(
    ([action, same]) => `${same.map(({ name }) => name).join(" | ")}) ${action} ;;`,
  );
  const offerFlags = actionFor(flags.map(({ name }) => name));
  const otherwise = argument ? `if [[ $word == -* ]]; then ${offerFlags}; else ${actionFor(argument)}; fi` : offerFlags;
  const lines = [...branches, `*) ${otherwise} ;;`].map((line) => `        ${line}\n`);
  return `    ${name})\n      case $before in\n${lines.join("")}      esac ;;`;
}

function actionFor(offer: Offer): string {
  if (offer === "context") return `words=${LIST_CONTEXTS}`;
  return typeof offer === "string" ? `paths=${offer}` : `words="${offer.join(" ")}"`;
}
