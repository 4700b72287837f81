import { readFileSync } from "node:fs";
import kafkajs from "kafkajs";
import { eventually, withAdmin } from "./clients.ts";
import type { LocalKafka } from "./local-kafka.ts";

const { AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } = kafkajs;

/** The resources of the manual's columns. */
const COLUMNS = ["cluster kafka-cluster", "topic *", "topic _ballast_state", "group *"];

/** The ACLs that docs/security.md lists in the row that starts with `title`, each such as "Read topic orders". */
export function documentedAcls(title: string) {
  const manual = readFileSync("docs/security.md", "utf8");
  const row = manual
    .slice(manual.indexOf("## ACLs"))
    .split("\n")
    .find((line) => line.startsWith(`| ${title}`));
  const cells = row.split("|").slice(2, 2 + COLUMNS.length);
  return cells.flatMap((cell, index) =>
    (cell.match(/\w+/g) ?? []).map((operation) => `${operation} ${COLUMNS[index]}`),
  );
}

/** The service's ACLs, from the manual's own commands. */
export function documentedServiceAcls() {
  const manual = readFileSync("docs/security.md", "utf8");
  const section = /### The service\n.*?```sh(.*?)```/s.exec(manual)[1];
  return [...section.matchAll(/^grant --(cluster|topic|group) ?'?([\w*]*)'?(.*)/gm)].flatMap(([, type, name, rest]) =>
    [...rest.matchAll(/--operation (\w+)/g)].map(([, operation]) => `${operation} ${type} ${name || "kafka-cluster"}`),
  );
}

/** Gives each user its ACLs, and waits until every broker knows them. */
export async function grant(kafka: LocalKafka, aclsByUser: Record<string, string[]>) {
  const acl = Object.entries(aclsByUser).flatMap(([user, acls]) =>
    acls.map((text) => {
      const [operation, type, resourceName, permission = "ALLOW", pattern = "LITERAL"] = text.split(" ");
      return {
        principal: `User:${user}`,
        host: "*",
        operation: AclOperationTypes[operation.replace("Configs", "_Configs").toUpperCase()],
        permissionType: AclPermissionTypes[permission],
        resourceType: AclResourceTypes[type.toUpperCase()],
        resourceName,
        resourcePatternType: ResourcePatternTypes[pattern],
      };
    }),
  );
  await withAdmin(kafka, async (admin) => {
    await admin.createAcls({ acl });
    // Brokers apply the metadata log in order, so one that shows a later config has the ACLs.
    const value = String(1e9 + Math.floor(Math.random() * 1e9));
    const { brokers } = await admin.describeCluster();
    const resources = brokers.map(({ nodeId }) => ({ type: 4, name: String(nodeId) }));
    const configEntries = [{ name: "max.connections", value }];
    await admin.alterConfigs({ resources: resources.map((resource) => ({ ...resource, configEntries })) });
    await eventually(async () => {
      const asked = resources.map((resource) => ({ ...resource, configNames: ["max.connections"] }));
      const shown = await admin.describeConfigs({ resources: asked, includeSynonyms: false });
      return shown.resources.every((resource) => resource.configEntries[0].configValue === value);
    });
  });
}
