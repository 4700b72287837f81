import type { TopicAnswer } from "../model/cluster/topic-admin.ts";
import { groupBy, without } from "../model/collections.ts";
import type { ConfigAdmin } from "../model/config/admin.ts";
import type { DeclaredTopic, TopicSize } from "../model/config/change.ts";
import { type Change, type Difference, FACTOR_KEY, isPending, PARTITIONS_KEY } from "../model/config/change.ts";
import { compareText, type Edit, entityId, isResource } from "../model/config/entities.ts";
import type { Quota } from "../model/config/quotas.ts";
import { type ClusterError, type Finding, OperatorError } from "../model/errors.ts";
import { type SplitEdits, splitOffSettings, writeSettings } from "./balancer-settings.ts";
import { readBrokerKeys } from "./broker-keys.ts";
import { type CurrentConfigs, changesOf, currentOfQuotas, currentOfResources, editsFor } from "./changes.ts";
import type { ConfigsContext } from "./context.ts";
import { refuseDataLoss } from "./data-loss.ts";
import { compareTopics } from "./declared-topics.ts";
import { ProjectedConfigs } from "./projected.ts";
import { send, untilChangesShow } from "./send.ts";
import { prepared } from "./values.ts";
import { nothingToDelete, warningsAbout } from "./warnings.ts";

export interface ApplyRequest {
  readonly declared: readonly Edit[];
  readonly topics?: readonly DeclaredTopic[];
  readonly prune: boolean;
  /** Only asks whether the cluster differs, so the user need not be allowed to write. A dry run asks more. */
  readonly checkOnly: boolean;
  /** Those of the changes that would disturb a running move. */
  inUse(changes: readonly Change[]): Promise<Change[]>;
}

/** A difference, and the edits that remove it. These hold the secrets, so only the difference may be shown. */
export interface Proposal extends SplitEdits {
  readonly difference: Difference;
  /** The topics to create or grow. None where the request only checks. */
  readonly validated: readonly TopicAnswer[];
}

/** Only reads. */
export async function propose(context: ConfigsContext, request: ApplyRequest): Promise<Proposal> {
  const { admin, clock, reporter } = context;
  const split = await splitOffSettings(context, request.declared);
  const settings = split.settings.filter(isPending);
  if (settings.length > 0 && !request.checkOnly) await context.settings.checkMayWrite();
  const declared = split.edits.map((edit) => prepared(edit, () => undefined));
  const { topics = [] } = request;
  const sizes =
    topics.length > 0 ? await context.topics.sizes(topics.map(({ topic }) => topic)) : new Map<string, TopicSize>();
  const sizing = compareTopics(topics, sizes, declared);
  const newFactors = new Map(
    sizing.requests.flatMap(({ topic, factor }) => (factor === undefined ? [] : [[topic, factor]])),
  );
  const exists = ({ entity }: Edit): boolean => entity.type !== "topics" || !newFactors.has(entity.name ?? "");
  const [quotas, configs, brokerKeys] = await Promise.all([
    admin.describeQuotas(),
    readDeclaredResources(admin, declared.filter(exists)),
    declared.some(({ entity }) => entity.type === "brokers") ? readBrokerKeys(admin) : undefined,
  ]);
  const current: CurrentConfigs = new Map([...configs, ...currentOfQuotas(quotas)]);
  const unnamed = unnamedQuotas(quotas, declared);
  const wanted = request.prune ? merged([...declared, ...unnamed]) : declared;
  const compared = changesOf(wanted, current, brokerKeys);
  const differing = compared.filter(({ action }) => action !== "none");
  const leftAlone = new Set(await request.inUse(differing));
  const changes = differing.filter((change) => !leftAlone.has(change));
  const edits = editsFor(changes, wanted).filter(exists);

  const projected = new ProjectedConfigs(admin, editsFor(changes, wanted), current, newFactors);
  await refuseDataLoss(changes, projected);
  const refusals = await send(admin, edits, "validate", current);
  const invalid = refusals.filter(({ error }) => !request.checkOnly || !error.code.endsWith("AUTHORIZATION_FAILED"));
  // A validation counts against the quota for creating partitions, which a check must not use up.
  const validated =
    request.checkOnly || sizing.requests.length === 0 ? [] : await context.topics.validate(sizing.requests);
  refuseIfAny([...invalid, ...validated], "Nothing has changed.");
  const misspelt = compared
    .filter(({ entity, action, before }) => isResource(entity) && action === "none" && before === null)
    .map((change) => nothingToDelete(change, current, brokerKeys))
    .filter(({ next }) => next);
  const warnings = await warningsAbout(changes, projected, clock);
  for (const warning of [...misspelt, ...warnings]) reporter.warn(warning);
  return {
    difference: {
      changes: [...sizing.changes, ...changes, ...settings],
      created: [...newFactors.keys()],
      unmet: sizing.unmet,
      leftAlone: [...leftAlone],
      unnamed: request.prune ? [] : changesOf(unnamed, current),
    },
    edits,
    settings,
    validated,
  };
}

export async function applyProposal(context: ConfigsContext, proposal: Proposal): Promise<void> {
  const { difference, edits, settings, validated } = proposal;
  const rejections = await send(context.admin, edits, "write");
  const answers = validated.length > 0 ? await context.topics.make(validated) : [];
  const isAnyMade = rejections.length < edits.length || answers.some(({ error }) => !error);
  const rest = isAnyMade ? "The other changes were made. " : "";
  refuseIfAny([...rejections, ...answers], `${rest}Run the command again to see what is left.`);
  await writeSettings(context, proposal);
  await untilChangesShow(context, without(difference.changes, settings), edits);
}

/** Each quota key that is set in the cluster and that the edits do not name, as an edit that deletes it. */
function unnamedQuotas(quotas: readonly Quota[], edits: readonly Edit[]): Edit[] {
  const named = new Map(edits.map(({ entity, values }) => [entityId(entity), values]));
  return quotas
    .map(({ entity, values }) => {
      const keys = [...values.keys()].filter((key) => !named.get(entityId(entity))?.has(key)).sort();
      return { entity, values: new Map(keys.map((key) => [key, null])) };
    })
    .filter(({ values }) => values.size > 0)
    .sort((a, b) => compareText(entityId(a.entity), entityId(b.entity)));
}

/** One edit for each entity, since Kafka takes an entity only once in a request. */
function merged(edits: readonly Edit[]): Edit[] {
  return [...groupBy(edits, ({ entity }) => entityId(entity)).values()].flatMap((alike) =>
    alike.slice(0, 1).map(({ entity }) => ({ entity, values: new Map(alike.flatMap(({ values }) => [...values])) })),
  );
}

async function readDeclaredResources(admin: ConfigAdmin, declared: readonly Edit[]): Promise<CurrentConfigs> {
  const descriptions = await admin.describe(declared.map(({ entity }) => entity).filter(isResource));
  const isMissing = (error?: ClusterError): boolean => error?.code === "UNKNOWN_TOPIC_OR_PARTITION";
  const missing = descriptions.filter(({ error }) => isMissing(error));
  if (missing.length > 0)
    throw new OperatorError({
      code: "UNKNOWN_TOPIC",
      message: "The file names topics that do not exist. Nothing has changed.",
      details: missing.map(({ resource }) => resource.name ?? ""),
      next: `To have them created, give each ${PARTITIONS_KEY} and ${FACTOR_KEY}. Otherwise take them out of the file.`,
    });
  return currentOfResources(descriptions);
}

function refuseIfAny(answers: readonly { readonly error?: ClusterError }[], outcome: string): void {
  const reasons = new Map(
    answers.flatMap(({ error }) => error?.findings ?? []).map((finding) => [finding.message, finding]),
  );
  if (reasons.size === 0) return;
  const summary: Finding = { code: "NOT_APPLIED", message: `The file could not be applied. ${outcome}` };
  throw new OperatorError([...reasons.values(), summary]);
}
