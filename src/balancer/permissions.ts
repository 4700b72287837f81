import type { Acl, AclOperation } from "../model/cluster/acl.ts";
import { isOwnTopic, STATE_TOPIC } from "../model/cluster/partition.ts";
import { unique } from "../model/collections.ts";
import type { Finding } from "../model/errors.ts";
import { missingAclsFinding } from "../operations/checks/acls.ts";
import type { Environment } from "../operations/environment.ts";
import { SAMPLE_TOPICS } from "./samples/sample-topics.ts";

const CHECK_EVERY_MS = { whole: 600_000, lacking: 30_000 };

/** Asks ahead what the service may do, or a missing ACL would first show on the night that a broker dies. */
export class Permissions {
  findings: readonly Finding[] = [];
  private dueAtMs = 0;

  constructor(private readonly env: Environment) {}

  async check(hiddenTopics: readonly string[] = []): Promise<void> {
    const { cluster, clock } = this.env;
    if (clock.monotonicMs() < this.dueAtMs) return;
    const on = (topic: string | undefined, ...operations: AclOperation[]): Acl[] =>
      operations.map((operation) => ({ operation, topic }));
    const { partitions } = await cluster.describeTopics();
    const topics = unique([...partitions.map(({ topic }) => topic), ...hiddenTopics]);
    const lacking = await cluster.missingAcls([
      ...on(undefined, "Alter", "AlterConfigs"),
      ...on(STATE_TOPIC, "Read", "Write", "Delete"),
      ...SAMPLE_TOPICS.flatMap((topic) => on(topic, "Read", "Write")),
      ...topics.filter((topic) => !isOwnTopic(topic)).flatMap((topic) => on(topic, "Describe", "AlterConfigs")),
    ]);
    const message = "The service's user lacks ACLs that it needs:";
    this.findings = lacking.length > 0 ? [{ ...missingAclsFinding(lacking), message }] : [];
    this.dueAtMs = clock.monotonicMs() + (lacking.length > 0 ? CHECK_EVERY_MS.lacking : CHECK_EVERY_MS.whole);
  }
}
