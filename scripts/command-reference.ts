// Writes docs/commands.md from what each command prints for --help.
import { writeFileSync } from "node:fs";
import { commandReference } from "../test/support/help-texts.ts";

writeFileSync("docs/commands.md", await commandReference());
