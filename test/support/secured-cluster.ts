import { dirname, join } from "node:path";
import { expect } from "vitest";
import { CURRENT_KAFKA } from "./kafka-jars.ts";
import type { LocalKafka } from "./local-kafka.ts";
import { KEY_PASSWORD, Pki, STORE_PASSWORD } from "./pki.ts";
import { CLIENT_SECRET } from "./token-endpoint.ts";

export const PLAIN_PASSWORD = "plain-secret-5";
export const SCRAM_USER = "night=shift,ops";
export const BRIEF_SESSION_MS = 3000;

const SECRETS = [
  STORE_PASSWORD,
  KEY_PASSWORD,
  PLAIN_PASSWORD,
  CLIENT_SECRET,
  "wrong-secret",
  'scram"secret',
  "PRIVATE KEY",
];

export function expectNoSecrets(text: string, tokens: string[] = []) {
  expect([...SECRETS, ...tokens].filter((secret) => text.includes(secret))).toEqual([]);
}

export const pkiOf = (kafka: LocalKafka) => new Pki(join(dirname(kafka.dirOf(1)), "pki"));

const LISTENERS = {
  MUTUAL: "SSL",
  LOGIN: "SASL_SSL",
  BRIEF: "SASL_PLAINTEXT",
  EXPIRED: "SSL",
  MISNAMED: "SSL",
  ASTRAY: "PLAINTEXT",
};
const LOGIN_MODULES = {
  plain: `plain.PlainLoginModule required user_admin="${PLAIN_PASSWORD}"`,
  "scram-sha-256": "scram.ScramLoginModule required",
  "scram-sha-512": "scram.ScramLoginModule required",
  oauthbearer:
    'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka"',
};

/** Three brokers with an authorizer. They talk to each other, and the tests to them, in plaintext as a super user. */
export const SECURED_CLUSTER = {
  version: CURRENT_KAFKA,
  brokers: [1, 2, 3],
  combined: [1],
  listeners: { ...LISTENERS, UNUSED: null },
  properties: (id: number, _dir: string, kafka: LocalKafka) => {
    const pki = pkiOf(kafka);
    const advertised = Object.keys(LISTENERS).map(
      (name) => `${name}://${kafka.addressOf(id, name === "ASTRAY" ? "UNUSED" : name)}`,
    );
    const logins = ["login", "brief"].flatMap((listener) =>
      Object.entries(LOGIN_MODULES).map(([mechanism, module]) => [
        `listener.name.${listener}.${mechanism}.sasl.jaas.config`,
        `org.apache.kafka.common.security.${module};`,
      ]),
    );
    return {
      "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
      "super.users": `User:ANONYMOUS;User:admin;User:CN=admin;User:${SCRAM_USER}`,
      "advertised.listeners": [`PLAINTEXT://${kafka.addressOf(id)}`, ...advertised].join(),
      "ssl.keystore.type": "PEM",
      "ssl.keystore.location": pki.path("broker.pem"),
      "ssl.truststore.type": "PEM",
      "ssl.truststore.location": pki.path("ca.crt"),
      "listener.name.mutual.ssl.client.auth": "required",
      "listener.name.expired.ssl.keystore.location": pki.path("expired-broker.pem"),
      "listener.name.misnamed.ssl.keystore.location": pki.path("misnamed-broker.pem"),
      "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
      "listener.name.brief.sasl.enabled.mechanisms": "SCRAM-SHA-512,OAUTHBEARER",
      "listener.name.brief.scram-sha-512.connections.max.reauth.ms": BRIEF_SESSION_MS,
      "listener.name.brief.oauthbearer.connections.max.reauth.ms": 3_600_000,
      ...Object.fromEntries(logins),
    };
  },
};
