import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** A webhook's receiver on loopback, for the current test. */
export async function startReceiver(answer: (response: ServerResponse) => unknown = (response) => response.end("ok")) {
  const [bodies, headers] = [[], [] as IncomingHttpHeaders[]];
  const server = createServer(async (request, response) => {
    headers.push(request.headers);
    bodies.push(await json(request));
    answer(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => void server.close().closeAllConnections();
  onTestFinished(close);
  return { url: `http://127.0.0.1:${server.address().port}/hooks/s3cr3t`, bodies, headers, close };
}
