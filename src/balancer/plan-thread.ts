import { Worker } from "node:worker_threads";
import { unique } from "../model/collections.ts";
import { ClusterError, type Finding, OperatorError } from "../model/errors.ts";
import type { PlanRequest, Proposal, Proposer, Survey } from "../operations/lifecycle/request.ts";

/** A survey and a request, less the functions, which cannot be sent to a thread. */
export interface PlanOrder {
  readonly survey: Survey;
  readonly request: Omit<PlanRequest, "planning"> & { readonly planning: Omit<PlanRequest["planning"], "isExcluded"> };
  readonly excludedTopics: ReadonlySet<string>;
}

export type PlanReply = { readonly proposal: Proposal } | { readonly refusal: readonly Finding[] };

/** Plans in a thread, so that the lease is renewed and HTTP answers meanwhile. Each plan's memory goes with its thread. */
export function threadProposer(script: URL): Proposer {
  return (survey, request, signal) =>
    new Promise((resolve, reject) => {
      const { isExcluded, rebalance, ...planning } = request.planning;
      const workerData: PlanOrder = {
        survey,
        request: {
          savedPlan: request.savedPlan,
          throttle: request.throttle,
          maxMovesPerBroker: request.maxMovesPerBroker,
          planning: { ...planning, rebalance: rebalance && { ...rebalance, onProgress: undefined } },
        },
        excludedTopics: new Set(unique(survey.snapshot.partitions.map(({ topic }) => topic)).filter(isExcluded)),
      };
      const worker = new Worker(script, { workerData });
      const stop = (): void => void worker.terminate();
      signal.addEventListener("abort", stop);
      if (signal.aborted) stop();
      worker.on("message", (reply: PlanReply) =>
        "proposal" in reply ? resolve(reply.proposal) : reject(new OperatorError(reply.refusal)),
      );
      worker.on("error", reject);
      worker.on("exit", () => {
        signal.removeEventListener("abort", stop);
        reject(new ClusterError({ code: "STOPPED", message: "Planning was stopped." }, { retriable: true }));
      });
    });
}
