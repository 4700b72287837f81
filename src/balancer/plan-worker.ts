// The entry of the thread that plan-thread.ts starts. scripts/build.mjs bundles it by itself.

import { parentPort, workerData } from "node:worker_threads";
import { OperatorError } from "../model/errors.ts";
import { proposeHere } from "../operations/lifecycle/propose.ts";
import type { PlanOrder, PlanReply } from "./plan-thread.ts";

async function answer({ survey, request, excludedTopics }: PlanOrder): Promise<PlanReply> {
  const planning = { ...request.planning, isExcluded: (topic: string) => excludedTopics.has(topic) };
  try {
    return { proposal: await proposeHere(survey, { ...request, planning }) };
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    return { refusal: error.findings };
  }
}

void answer(workerData).then((reply) => parentPort?.postMessage(reply));
