import { comparePartitions } from "../../model/cluster/partition.ts";
import { listLines } from "../../report/text/reassignment.ts";
import { connectionOf } from "../runtime/connection.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { print, type Run } from "./run.ts";

export async function list(run: Run): Promise<ExitCode> {
  const cluster = await run.context.connect(await connectionOf(run));
  const running = (await cluster.listReassignments().finally(() => cluster.close())).sort(comparePartitions);
  print(run, { result: "listed", reassignments: running }, listLines(running));
  return EXIT.done;
}
