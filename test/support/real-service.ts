import { expect } from "vitest";
import { eventually } from "./clients.ts";
import type { startCommand } from "./command.ts";
import type { Lab } from "./shared-kafka.ts";

/** Level over five brokers, of which 3 is alone in its rack. */
export const LEVEL = [
  [1, 2, 3],
  [5, 3, 4],
  [4, 2, 3],
  [3, 1, 5],
  [2, 3, 1],
  [4, 5, 3],
];

/** The whole lines of a service's log. */
export function eventsOf(stdout: string) {
  return stdout
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

/** The log and the HTTP side of a kafka-balancer process that was started with `--listen 0`. */
export function watchService(service: ReturnType<typeof startCommand>) {
  const { output } = service;
  const events = (code?: string) => eventsOf(output.stdout).filter(({ event }) => event === (code ?? event));
  const said = (text: string, timeoutMs?: number) =>
    eventually(() => output.stdout.includes(text), timeoutMs).catch(() => {
      throw new Error(`never said "${text}":\n${output.stdout}${output.stderr}`);
    });
  const request = async (path: string, init?: RequestInit) => {
    await said("LISTENING");
    return fetch(events("LISTENING")[0].url + path, init);
  };
  const metrics = async (): Promise<Record<string, number>> => {
    const samples = (await (await request("/metrics")).text()).matchAll(/^(\w\S*) (\S+)$/gm);
    return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
  };
  return { ...service, events, said, fetch: request, metrics };
}

export function serviceTools(lab: Lab) {
  return {
    serve: (args: string) => watchService(lab.start(`kafka-balancer --listen 0 ${args}`)),
    async setLive(setting: string) {
      const alter = `--entity-type brokers --entity-default --alter --add-config confluent.balancer.${setting}`;
      expect((await lab.run(`kafka-configs ${alter}`)).code).toBe(0);
    },
  };
}
