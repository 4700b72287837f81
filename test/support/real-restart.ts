import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { CURRENT_KAFKA } from "./kafka-jars.ts";
import type { LocalKafka } from "./local-kafka.ts";

/** Three controllers, of which one is no broker, and four brokers, of which 1 and 4 share a rack. */
export const THREE_CONTROLLERS = { version: CURRENT_KAFKA, brokers: [1, 2, 3, 4], combined: [1, 2, 100] };

export const RESTARTED_LAYOUT = [
  [1, 2, 3],
  [2, 3, 4],
  [3, 1, 2],
  [4, 3, 2],
  [2, 1, 3],
  [3, 4, 2],
];

export async function stopAndStart(kafka: LocalKafka, ids: number[]) {
  await Promise.all(ids.map((id) => kafka.kill(id, "SIGTERM")));
  await kafka.start(...ids);
}

/** A restart command that hands its ids to `restart`, since only this process can start the nodes. */
export async function restartCommand(restart: (ids: number[]) => Promise<unknown>) {
  const calls: { ids: number[]; hosts: string }[] = [];
  const server = createServer(async (request, response) => {
    const [, ids, hosts] = request.url.split("/");
    calls.push({ ids: ids.split(",").map(Number), hosts });
    await restart(calls.at(-1).ids);
    response.end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const command = `"${process.execPath}" -e 'require("http").get(process.argv[1], () => process.exit())' "${url}/$BALLAST_BROKER_IDS/$BALLAST_BROKER_HOSTS"`;
  server.unref();
  return { calls, flags: ["--restart-command", command] };
}
