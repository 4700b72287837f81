import type { Socket } from "node:net";
import broker from "kafkajs/src/broker/index.js";
import loggers from "kafkajs/src/loggers/index.js";
import connectionPool from "kafkajs/src/network/connectionPool.js";
import socketFactory from "kafkajs/src/network/socketFactory.js";
import decoder from "kafkajs/src/protocol/decoder.js";
import encoder from "kafkajs/src/protocol/encoder.js";
import record from "kafkajs/src/protocol/recordBatch/record/v0/index.js";
import recordBatchDecoder from "kafkajs/src/protocol/recordBatch/v0/decoder.js";
import recordBatch from "kafkajs/src/protocol/recordBatch/v0/index.js";

/** Every private part of kafkajs that we use, with its shape in the pinned version. One test guards this list. */

export interface RequestQueue {
  readonly pending: readonly unknown[];
  scheduleCheckPendingRequests(): void;
  destroy(): void;
}

export interface Encoder {
  readonly buffer: Buffer;
  writeBuffer(bytes: Buffer): Encoder;
}

export interface SocketOptions {
  readonly host: string;
  readonly port: number;
  onConnect(): void;
}

export interface ConnectionPool {
  readonly pool: readonly { readonly requestQueue: RequestQueue }[];
  send<T>(exchange: {
    request: { apiKey: number; apiVersion: number; apiName: string; encode(): Promise<Encoder> };
    response: {
      decode(payload: Buffer): Promise<{ body: T; clientSideThrottleTime?: number }>;
      parse(decoded: { body: T }): Promise<T>;
    };
    logResponseError: false;
  }): Promise<T>;
}

export interface Broker {
  /** By API key, once connected. */
  readonly versions: Readonly<Record<number, { minVersion: number; maxVersion: number }>> | null;
  connect(): Promise<void>;
}

interface RecordBatch {
  readonly isControlBatch: boolean;
  readonly records: readonly { readonly offset: string; readonly value: Buffer | null }[];
}

interface PrivateFiles {
  broker: new (options: { connectionPool: ConnectionPool; logger: unknown; allowAutoTopicCreation: false }) => Broker;
  loggers: { LEVELS: { NOTHING: number }; createLogger(options: { level: number; logCreator(): () => void }): unknown };
  "network/connectionPool": new (options: {
    host: string;
    port: number;
    clientId: string;
    logger: unknown;
    connectionTimeout: number;
    enforceRequestTimeout: false;
    socketFactory(options: SocketOptions): Socket;
  }) => ConnectionPool;
  "network/socketFactory": () => (options: SocketOptions) => Socket;
  "protocol/encoder": new () => Encoder;
  "protocol/decoder": new (bytes: Buffer) => unknown;
  "protocol/recordBatch/v0": { RecordBatch(options: { records: Encoder[] }): Promise<Encoder> };
  "protocol/recordBatch/v0/decoder": (decoder: unknown) => Promise<RecordBatch>;
  "protocol/recordBatch/record/v0": (record: { key: null; value: string }) => Encoder;
}

export const kafkajs: PrivateFiles = {
  broker,
  loggers,
  "network/connectionPool": connectionPool,
  "network/socketFactory": socketFactory,
  "protocol/encoder": encoder,
  "protocol/decoder": decoder,
  "protocol/recordBatch/v0": recordBatch,
  "protocol/recordBatch/v0/decoder": recordBatchDecoder,
  "protocol/recordBatch/record/v0": record,
};
