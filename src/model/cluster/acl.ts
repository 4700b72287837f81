export type AclOperation =
  "Read" | "Write" | "Create" | "Delete" | "Alter" | "Describe" | "DescribeConfigs" | "AlterConfigs";

/** Leave to do one thing. */
export interface Acl {
  readonly operation: AclOperation;
  /** None means the cluster itself. */
  readonly topic?: string;
}

/** The topics that an ACL is about. */
export interface TopicPattern {
  readonly name: string;
  readonly isPrefix: boolean;
}
