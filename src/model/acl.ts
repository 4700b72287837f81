export type AclOperation =
  "Read" | "Write" | "Create" | "Delete" | "Alter" | "Describe" | "DescribeConfigs" | "AlterConfigs";

/** Leave to do one thing. */
export interface Acl {
  readonly operation: AclOperation;
  /** None means the cluster itself. */
  readonly topic?: string;
}
