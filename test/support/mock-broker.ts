import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";

export const bytes = (hex: string) => Buffer.from(hex.replaceAll(" ", ""), "hex");

/** A number in so many bytes, and then the bytes that it counts. */
export function sized(size: 2 | 4, ...parts: Buffer[]) {
  const [length, body] = [Buffer.alloc(size), Buffer.concat(parts)];
  length.writeUIntBE(body.length, 0, size);
  return Buffer.concat([length, body]);
}

/** The frame that answers `request` with `body`. */
export const answerTo = (request: Buffer, ...body: Buffer[]) => sized(4, request.subarray(8, 12), ...body);

/** SaslHandshake 1, SaslAuthenticate 1 and UnregisterBroker 0. */
export const VERSIONS = bytes("0000 00000003 0011 0001 0001 0024 0001 0001 0040 0000 0000 00000000");

/** A loopback server for the current test. */
export async function listen(serve: (socket: Socket) => void) {
  const server = createServer((socket) => serve(socket.on("error", () => {}).setNoDelay())).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { host: "127.0.0.1", port: server.address().port };
}

/** Offers one mechanism. `judge` gets each login message, and may give the words to refuse it with. */
export function listenForLogins(mechanism: string, judge: (message: string, socket: Socket) => string | undefined) {
  return listen((socket) =>
    socket.on("data", (request: Buffer) => {
      const reply = (...body: Buffer[]) => socket.write(answerTo(request, ...body));
      const key = request.readInt16BE(4);
      if (key === 18) return reply(VERSIONS);
      if (key === 17) return reply(bytes("0000 00000001"), sized(2, Buffer.from(mechanism)));
      const refusal = judge(request.subarray(14 + request.readInt16BE(12) + 4).toString(), socket);
      reply(bytes(refusal ? "003a" : "0000"), sized(2, Buffer.from(refusal ?? "")), Buffer.alloc(12));
    }),
  );
}
