import { comparePartitions } from "../../model/cluster/partition.ts";
import { listLines } from "../../report/text/reassignment.ts";
import { onCluster } from "../drop-in/script.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { print, type Run } from "./run.ts";

export async function list(run: Run): Promise<ExitCode> {
  const running = (await onCluster(run, (cluster) => cluster.listReassignments())).sort(comparePartitions);
  print(run, { result: "listed", reassignments: running }, listLines(running));
  return EXIT.done;
}
