import type { Socket } from "node:net";
import type { ConnectionOptions } from "node:tls";
import scram from "kafkajs/src/broker/saslAuthenticator/scram.js";
import loggers from "kafkajs/src/loggers/index.js";
import connection from "kafkajs/src/network/connection.js";
import socketFactory from "kafkajs/src/network/socketFactory.js";
import decoder from "kafkajs/src/protocol/decoder.js";
import encoder from "kafkajs/src/protocol/encoder.js";
import record from "kafkajs/src/protocol/recordBatch/record/v0/index.js";
import recordBatchDecoder from "kafkajs/src/protocol/recordBatch/v0/decoder.js";
import recordBatch from "kafkajs/src/protocol/recordBatch/v0/index.js";

/** Every private part of kafkajs that we use, with its shape in the pinned version. test/unit/wire.test.ts guards this list. */

export interface RequestQueue {
  readonly pending: readonly unknown[];
  scheduleCheckPendingRequests(): void;
  destroy(): void;
}

export interface Encoder {
  readonly buffer: Buffer;
  writeBuffer(bytes: Buffer): Encoder;
}

export interface SocketFactoryArgs {
  readonly host: string;
  readonly port: number;
  onConnect(): void;
}

export interface Connection {
  readonly requestQueue: RequestQueue;
  /** The size of the frame that is being buffered. */
  readonly bytesNeeded: number;
  connect(): Promise<unknown>;
  send<T>(exchange: {
    request: { apiKey: number; apiVersion: number; apiName: string; encode(): Promise<Encoder> };
    response: {
      decode(payload: Buffer): Promise<{ body: T }>;
      parse(decoded: { body: T }): Promise<T>;
    };
    logResponseError: false;
  }): Promise<T>;
}

/** One SCRAM round trip. The encoded request starts with a 4-byte length. */
export interface ScramStep {
  readonly request: { encode(): Promise<Buffer> };
  readonly response: { parse(answer: Buffer): Promise<unknown> };
}

interface RecordBatch {
  readonly isControlBatch: boolean;
  readonly records: readonly { readonly offset: string; readonly value: Buffer | null }[];
}

interface InternalModules {
  "broker/saslAuthenticator/scram": {
    DIGESTS: Record<"SHA256" | "SHA512", unknown>;
    SCRAM: new (
      credentials: { username: string; password: string },
      host: string,
      port: number,
      logger: unknown,
      exchange: (step: ScramStep) => Promise<unknown>,
      digest: unknown,
    ) => { authenticate(): Promise<void> };
  };
  loggers: { LEVELS: { NOTHING: number }; createLogger(options: { level: number; logCreator(): () => void }): unknown };
  "network/connection": new (options: {
    host: string;
    port: number;
    ssl: ConnectionOptions | undefined;
    clientId: string;
    logger: unknown;
    connectionTimeout: number;
    enforceRequestTimeout: false;
    socketFactory(options: SocketFactoryArgs): Socket;
  }) => Connection;
  "network/socketFactory": () => (options: SocketFactoryArgs) => Socket;
  "protocol/encoder": new () => Encoder;
  "protocol/decoder": new (bytes: Buffer) => unknown;
  "protocol/recordBatch/v0": { RecordBatch(options: { records: Encoder[] }): Promise<Encoder> };
  "protocol/recordBatch/v0/decoder": (decoder: unknown) => Promise<RecordBatch>;
  "protocol/recordBatch/record/v0": (record: { key: null; value: string }) => Encoder;
}

export const kafkajs: InternalModules = {
  "broker/saslAuthenticator/scram": scram,
  loggers,
  "network/connection": connection,
  "network/socketFactory": socketFactory,
  "protocol/encoder": encoder,
  "protocol/decoder": decoder,
  "protocol/recordBatch/v0": recordBatch,
  "protocol/recordBatch/v0/decoder": recordBatchDecoder,
  "protocol/recordBatch/record/v0": record,
};

export const silentLogger: unknown = kafkajs.loggers.createLogger({
  level: kafkajs.loggers.LEVELS.NOTHING,
  logCreator: () => () => undefined,
});
