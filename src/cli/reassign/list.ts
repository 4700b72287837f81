import { comparePartitions } from "../../model/partition.ts";
import { listLines } from "../../report/reassignment-text.ts";
import { connectionOf } from "../connection.ts";
import { EXIT, type ExitCode } from "../context.ts";
import { print, type Run } from "./run.ts";

export async function list(run: Run): Promise<ExitCode> {
  const cluster = await run.context.connect(await connectionOf(run));
  const running = (await cluster.listReassignments().finally(() => cluster.close())).sort(comparePartitions);
  print(run, { result: "listed", reassignments: running }, listLines(running));
  return EXIT.done;
}
