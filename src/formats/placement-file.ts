import * as z from "zod";
import { type PlacementPolicy, policyFault } from "../model/cluster/placement-policy.ts";
import { atLineOf, type Path } from "./text/document-lines.ts";
import { checkShape, index, list, mapOf, mustBe, version } from "./text/documents.ts";
import { plainText } from "./text/terminal-text.ts";
import { badFile, readText, type Source } from "./text/text-file.ts";
import { parseYaml } from "./text/yaml.ts";

const LIMIT_BYTES = 256 * 1024;

const name = z.preprocess((value) => (typeof value === "number" ? String(value) : value), z.string("text"));

export const placementSchema = mapOf({
  version,
  pools: z.record(z.string(), list(index), "a map of names to lists of brokers").nullish(),
  topics: list(
    mapOf({
      match: name,
      pool: name.optional(),
      leader_racks: list(name)
        .refine((racks) => racks.length > 0, mustBe("a list of one rack or more"))
        .optional(),
    }),
  ).nullish(),
});

/** The file of `--placement` or `--set-placement`, in YAML or JSON. */
export async function readPlacementFile(flag: string, path: string): Promise<PlacementPolicy> {
  const source = { flag, path };
  const document = await parseYaml(source, plainText(await readText(source, LIMIT_BYTES)));
  if (document === null) throw badFile(source, "it is empty", 'For no policy at all, write "version: 1" alone.');
  const stray = Object.keys(document ?? {}).find((key) => !(key in placementSchema.shape));
  if (stray !== undefined && typeof document === "object" && !Array.isArray(document)) {
    const problem = atLineOf(document, [stray], `${stray} is not a key of a placement policy`);
    throw badFile(source, problem, "Its keys are version, pools and topics.");
  }
  return policyOf(source, checkShape(source, placementSchema, document, "a placement policy"), document);
}

/** `within` is the way from the top of the document to the policy. */
export function policyOf(
  source: Source,
  { pools, topics }: z.infer<typeof placementSchema>,
  document: unknown,
  within: Path = [],
): PlacementPolicy {
  const policy = {
    pools: pools ?? {},
    topics: (topics ?? []).map(({ match, pool, leader_racks }) => ({ match, pool, leaderRacks: leader_racks })),
  };
  const fault = policyFault(policy);
  if (!fault) return policy;
  const problem = atLineOf(document, [...within, ...fault.path], fault.problem);
  throw badFile(source, problem, "docs/placement.md describes a policy.");
}
