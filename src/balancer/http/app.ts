import type { Express, RequestHandler } from "express";
import { groupBy } from "../../model/collections.ts";
import type { Balancer } from "../../model/operation/balancer.ts";
import type { Reporter } from "../../model/operation/progress.ts";
import { CONTENT_SECURITY_POLICY } from "../../report/html.ts";
import { statusPage } from "../../report/status-page/page.ts";
import { type Access, guard, isChanging } from "./access.ts";
import { metricsOf } from "./metrics.ts";
import { answerFailure, BODY_LIMIT_BYTES, HttpRefusal } from "./refusal.ts";
import { handlerOf } from "./rest/call.ts";
import { CLUSTER_LIST, CLUSTER_ROUTES } from "./rest/cluster.ts";
import { CONFIG_ROUTES } from "./rest/configs.ts";
import { EXCLUSION_ROUTES } from "./rest/exclusions.ts";
import { TASK_ROUTES } from "./rest/tasks.ts";

/** As inside Confluent's brokers, and as on its standalone proxy. */
const REST_ROOTS = ["/kafka/v3/clusters", "/v3/clusters"];
const ROUTES = [...CLUSTER_ROUTES, ...TASK_ROUTES, ...EXCLUSION_ROUTES, ...CONFIG_ROUTES];

const HEADERS = {
  "Cache-Control": "no-store",
  "Content-Security-Policy": `${CONTENT_SECURITY_POLICY}; frame-ancestors 'none'`,
  "Cross-Origin-Resource-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
};

export async function appOf(balancer: Balancer, access: Access, reporter: Reporter): Promise<Express> {
  // Imported so, the libraries stay out of the bundle that every command loads.
  const [{ default: express }, prometheus] = await Promise.all([import("express"), import("prom-client")]);
  const registry = metricsOf(prometheus, balancer);

  const rest = express.Router().get(CLUSTER_LIST.path, handlerOf(balancer, CLUSTER_LIST));
  for (const [path, routes] of groupBy(ROUTES, (route) => route.path)) {
    const served = rest.route(`/:cluster${path}`);
    for (const route of routes) served[route.method](handlerOf(balancer, route));
    served.all(allowOnly(routes.map(({ method }) => method.toUpperCase())));
  }

  return express()
    .disable("x-powered-by")
    .disable("etag")
    .use((_request, response, next) => {
      response.set(HEADERS);
      next();
    })
    .get("/healthz", (_request, response) => {
      const { alive } = balancer.view();
      response.status(alive ? 200 : 503).json({ status: alive ? "ok" : "stalled" });
    })
    .use(guard(access), logChanges(reporter), express.json({ limit: BODY_LIMIT_BYTES, inflate: false }))
    .get("/", ({ query }, response) => {
      response.send(statusPage(balancer.view(), { all: "all" in query, still: "still" in query }));
    })
    .get("/metrics", async (_request, response) => {
      response.type(registry.contentType).send(await registry.metrics());
    })
    .use(REST_ROOTS, rest)
    .use(() => {
      throw new HttpRefusal(404, `No such route. Try /, /metrics, /healthz or ${REST_ROOTS[0]}.`);
    })
    .use(answerFailure(reporter));
}

function allowOnly(methods: readonly string[]): RequestHandler {
  return (_request, response) => {
    response.set("Allow", methods.join(", "));
    throw new HttpRefusal(405, `This route takes only ${methods.join(", ")}.`);
  };
}

/** Behind the guard, so that strangers cannot fill the log. No header, query or body is logged. */
function logChanges(reporter: Reporter): RequestHandler {
  return (request, response, next) => {
    const what = `HTTP ${request.method} ${request.path} from ${request.ip}`;
    if (isChanging(request))
      response.once("close", () => reporter.note(`${what}: ${response.headersSent ? response.statusCode : "hung up"}`));
    next();
  };
}
