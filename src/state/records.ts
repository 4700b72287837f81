import type { Origin } from "../model/operation/history.ts";
import type { Intent, Limits, OperationSpec } from "../model/operation/spec.ts";
import type { StoredSubmission } from "./stored/operation.ts";
import type { StoredChange, StoredRecord, StoredRequest } from "./stored/record.ts";
import type { StoredState } from "./stored/state.ts";

/** The state and its records, as they are in memory. They differ from the stored ones in how they describe an operation. */

type Without<Union extends { type: string }, Type> = Exclude<Union, { type: Type }>;
type StoredEntry = StoredRecord["entry"];
type StoredOperation = NonNullable<StoredState["operation"]>;
/** The stored fields that a spec stands for. */
export type IntentFields =
  "brokerIds" | "variant" | "subjectIds" | "by" | "backByMs" | "task" | "logDir" | "reopens" | "reopensDir";
export type SpecFields = IntentFields | "kind" | "terms";

export type Undo = StoredState["undo"][string];
export type Submission = Omit<StoredSubmission, SpecFields | "shutdown"> & { readonly spec: OperationSpec };
/** Its `shutdown` is that of the latest driver, and the spec's that of the submitter. */
export type Operation = Omit<StoredOperation, SpecFields> & { spec: OperationSpec };
export type PastOperation = Omit<StoredState["history"][number], IntentFields> & { readonly spec: Intent };

export type Adjustment = StoredState["adjustments"][number];

export type State = Omit<StoredState, "operation" | "next" | "suspended" | "history" | "excluded" | "exclusions"> & {
  /** The running operation, or else the last one. */
  operation: Operation | null;
  next?: Operation;
  suspended?: Operation;
  history: PastOperation[];
  excludedByRemoval: StoredState["excluded"];
  excludedByOperator: StoredState["exclusions"];
};

/** Anyone may append one. */
export type Request =
  | Without<StoredRequest, "submit">
  | { readonly type: "submit"; readonly operation: Submission; readonly suspends?: string };
/** Only the lease holder's count. */
export type Change = Without<StoredChange, "terms"> | { readonly type: "limits"; readonly limits: Limits };

export type Entry =
  | Without<StoredEntry, "request" | "change" | "checkpoint">
  | { readonly type: "request"; readonly id: string; readonly request: Request; readonly origin?: Origin }
  | (Omit<Extract<StoredEntry, { type: "change" }>, "change"> & { readonly change: Change })
  | (Omit<Extract<StoredEntry, { type: "checkpoint" }>, "state"> & { readonly state: State });

export interface StateRecord {
  readonly at: string;
  readonly entry: Entry;
}
