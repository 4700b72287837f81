// npm run bench [planning] [simulation] [readers] [kafka] [restart] [drop-in] [advisor] [capacity] [status] [service] [executable]: prints the tables of docs/performance.md.
import { cpus } from "node:os";
import { benchAdvisor, benchCapacity } from "./advisor.ts";
import { benchDropIn } from "./drop-in.ts";
import { benchExecutable } from "./executable.ts";
import { benchOnKafka } from "./on-kafka.ts";
import { benchPlanning } from "./planning.ts";
import { benchReaders } from "./readers.ts";
import { benchRestart } from "./restart.ts";
import { benchService } from "./service.ts";
import { benchSimulatedExecution } from "./simulated-execution.ts";
import { benchStatus } from "./status.ts";

const wanted = (part: string) => process.argv.length === 2 || process.argv.includes(part);

console.log(`Node ${process.version}, ${cpus().length} cores`);
if (wanted("planning")) await benchPlanning();
if (wanted("readers")) benchReaders();
if (wanted("simulation")) await benchSimulatedExecution();
if (wanted("kafka")) await benchOnKafka();
if (wanted("restart")) await benchRestart();
if (wanted("drop-in")) await benchDropIn();
if (wanted("advisor")) benchAdvisor();
if (wanted("capacity")) benchCapacity();
if (wanted("status")) await benchStatus();
if (wanted("service")) await benchService();
if (wanted("executable")) benchExecutable();
