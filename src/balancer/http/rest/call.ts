import type { Request, RequestHandler } from "express";
import * as z from "zod";
import type { BrokerId } from "../../../model/cluster/partition.ts";
import type { Balancer, BalancerView } from "../../../model/operation/balancer.ts";
import type { Origin } from "../../../model/operation/history.ts";
import { LONGEST_REASON } from "../../../model/operation/history.ts";
import { listed } from "../../../model/words.ts";
import type { Json } from "../../../report/json/findings.ts";
import { isChanging } from "../access.ts";
import { HttpRefusal } from "../refusal.ts";

export interface Reply {
  readonly status: number;
  readonly body?: Json;
}

export interface Route {
  readonly method: "get" | "put" | "post" | "delete";
  /** Below /clusters/{cluster_id}, in the router's notation. */
  readonly path: string;
  /** The query parameters that a changing route takes, besides `reason`. */
  readonly query?: readonly string[];
  answer(call: RestCall): Reply | Promise<Reply>;
}

export const brokerIdSchema = z
  .int("must be a broker id")
  .min(0, "must be a broker id")
  .max(2 ** 31 - 1, "must be a broker id");

export function reading(path: string, read: (call: RestCall) => Json): Route {
  return { method: "get", path, answer: (call) => ({ status: 200, body: read(call) }) };
}

export function handlerOf(balancer: Balancer, { answer, query: own = [] }: Route): RequestHandler {
  const query = [...own, "reason"];
  return async (request, response) => {
    const call = new RestCall(balancer, request);
    // Passing over a misspelt should_shutdown=false would stop a broker.
    const unknown = Object.keys(request.query).find((name) => !query.includes(name));
    if (isChanging(request) && unknown !== undefined)
      throw new HttpRefusal(400, `This route has no query parameter ${unknown}; it takes ${listed(query)}.`);
    if (request.method === "DELETE" && hasContent(request))
      throw new HttpRefusal(400, `This route takes no body; put ${listed(query)} in the query.`);
    const { status, body } = await answer(call);
    if (body) response.status(status).json(body);
    else response.status(status).end();
  };
}

/** Some clients send {} with every request. */
function hasContent({ body, headers }: Request): boolean {
  if (body !== undefined) return Object.keys(body).length > 0;
  return Number(headers["content-length"]) > 0 || "transfer-encoding" in headers;
}

/** One request to Confluent's REST v3 API: what it asks, and the wrappings of what it is answered. */
export class RestCall {
  readonly view: BalancerView;
  readonly clusterId: string;
  /** The address of the list of clusters, as the caller reached it. */
  readonly root: string;

  constructor(
    readonly balancer: Balancer,
    readonly request: Request,
  ) {
    this.view = balancer.view();
    if (this.view.clusterId === undefined) {
      const cause = this.view.error ? ` ${this.view.error.message}` : "";
      throw new HttpRefusal(503, `The cluster has not answered yet.${cause}`);
    }
    this.clusterId = this.view.clusterId;
    const asked = this.parameter("cluster") ?? this.clusterId;
    if (asked !== this.clusterId)
      throw new HttpRefusal(404, `Cluster ${asked} cannot be found. This service balances ${this.clusterId}.`);
    this.root = `${request.protocol}://${request.host ?? "localhost"}${request.baseUrl}`;
  }

  parameter(name: string): string | undefined {
    return this.request.params[name]?.toString();
  }

  /** Who is asking, for the history. */
  origin(): Origin {
    const { reason } = this.request.query;
    if (reason !== undefined && (typeof reason !== "string" || reason.length > LONGEST_REASON))
      throw new HttpRefusal(400, `Give reason once, with at most ${LONGEST_REASON} characters.`);
    return { via: "rest", host: this.request.ip?.replace(/^::ffff:/, ""), reason: reason?.trim() || undefined };
  }

  brokerId(): BrokerId {
    const text = this.parameter("broker") ?? "";
    const id = brokerIdSchema.safeParse(/^\d+$/.test(text) ? Number(text) : undefined).data;
    if (id === undefined) throw new HttpRefusal(400, `${text} is not a broker id.`);
    return id;
  }

  body<T>(schema: z.ZodType<T>, example: string): T {
    if (!this.request.is("json"))
      throw new HttpRefusal(415, `Send a body such as ${example}, with Content-Type: application/json.`);
    const { data, error } = schema.safeParse(this.request.body);
    if (!error) return data;
    const [{ path = [], code = "", message = "", ...issue } = {}] = error.issues;
    const problem =
      "keys" in issue
        ? `has a field that is not known here: ${issue.keys}`
        : message.startsWith("must")
          ? message
          : `is ${code === "too_small" ? "empty" : "missing or wrong"}`;
    throw new HttpRefusal(400, `${z.core.toDotPath(path) || "The body"} ${problem}. Send a body such as ${example}.`);
  }

  link(path: string): Json {
    return { related: this.url(path) };
  }

  /** `name` continues the cluster's resource name. */
  resource(kind: string, path: string, name: string, fields: Json): Json {
    const metadata = { self: this.url(path), resource_name: `crn:///kafka=${this.clusterId}${name}` };
    return { kind, metadata, cluster_id: this.clusterId, ...fields };
  }

  list(kind: string, data: readonly Json[]): Json {
    const self = this.root + this.request.path.replace(/\/$/, "");
    return { kind: `${kind}List`, metadata: { self, next: null }, data };
  }

  private url(path: string): string {
    return `${this.root}/${encodeURIComponent(this.clusterId)}${path}`;
  }
}

/** Kafka's code for an error that has no other. The words say what it is. */
export function errorFields(message: string | undefined): Json {
  return message === undefined ? {} : { error_code: -1, error_message: message };
}

export function found<T>(item: T | undefined, otherwise: string): T {
  if (item === undefined) throw new HttpRefusal(404, otherwise);
  return item;
}
