// npm run bench [planning] [kafka]: prints the tables of docs/performance.md.
import { cpus } from "node:os";
import { benchOnKafka } from "./on-kafka.ts";
import { benchPlanning } from "./planning.ts";

const wanted = (part: string) => process.argv.length === 2 || process.argv.includes(part);

console.log(`Node ${process.version}, ${cpus().length} cores`);
if (wanted("planning")) await benchPlanning();
if (wanted("kafka")) await benchOnKafka();
