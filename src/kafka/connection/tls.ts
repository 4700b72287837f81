import { X509Certificate } from "node:crypto";
import { type ConnectionOptions, createSecureContext, type PeerCertificate, type SecureContext } from "node:tls";
import {
  type Address,
  type ConnectionSettings,
  formatAddress,
  type TlsSettings,
} from "../../model/cluster/connection.ts";
import type { ClusterError } from "../../model/errors.ts";
import { connectionRejected } from "./failures.ts";

/** Parsing a large trust store again for each of a hundred brokers would take seconds. */
const contexts = new WeakMap<TlsSettings, SecureContext>();

const UNTRUSTED = new Set([
  "UNABLE_TO_GET_ISSUER_CERT",
  "UNABLE_TO_GET_ISSUER_CERT_LOCALLY",
  "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
  "DEPTH_ZERO_SELF_SIGNED_CERT",
  "SELF_SIGNED_CERT_IN_CHAIN",
  "CERT_SIGNATURE_FAILURE",
  "CERT_UNTRUSTED",
]);
/** The rest of Node's X.509 error codes. */
const UNSOUND_CERTIFICATE = /^(?:CERT_|ERROR_IN_CERT_|INVALID_(?:CA|PURPOSE)$|PATH_LENGTH_EXCEEDED$|UNSPECIFIED$)/;
const REFUSES_CLIENT = /^ERR_SSL_.*ALERT_.*(?:CERTIFICATE|UNKNOWN_CA|ACCESS_DENIED)/;

export function tlsOptions(tls: TlsSettings): ConnectionOptions {
  const { trusted, identity, minVersion, maxVersion } = tls;
  const options = {
    ca: trusted && [...trusted],
    key: identity?.key,
    cert: identity?.chain.join(""),
    minVersion,
    maxVersion,
    // As in Java, an intermediate or a broker's own certificate in the trust store is enough.
    allowPartialTrustChain: true,
  };
  const secureContext = contexts.get(tls) ?? createSecureContext(options);
  contexts.set(tls, secureContext);
  return {
    secureContext,
    // Always given, so that the file decides and NODE_TLS_REJECT_UNAUTHORIZED does not.
    rejectUnauthorized: tls.verifyCertificate,
    ...(!tls.verifyHostName && { checkServerIdentity: () => undefined }),
  };
}

/** Undefined for an error that is not TLS's own, or that strikes a connection which has worked. */
export function tlsFailure(
  error: NodeJS.ErrnoException & { reason?: string; cert?: PeerCertificate },
  address: Address,
  { tls }: Pick<ConnectionSettings, "tls">,
  hasWorked = false,
): ClusterError | undefined {
  const explanation = tls && !hasWorked ? explain(error, address, tls) : undefined;
  return explanation && connectionRejected("TLS_FAILED", ...explanation);
}

function explain(
  { code = "", message, reason = message, cert }: Parameters<typeof tlsFailure>[0],
  address: Address,
  { trusted, identity }: TlsSettings,
): [message: string, next: string] | undefined {
  const server = formatAddress(address);
  if (UNTRUSTED.has(code)) {
    return [
      `The certificate of ${server} is not trusted: ${trusted ? "nothing in the trust store" : "no public authority"} signed it.`,
      trusted
        ? "Check that the trust store is this cluster's, and holds the authority that signed that certificate."
        : "Set ssl.truststore.location to a store or PEM file that holds the authority that signed it.",
    ];
  }
  if (code === "ERR_TLS_CERT_ALTNAME_INVALID") {
    return [
      `The certificate of ${server} is not for the host name ${address.host}, but for ${cert?.subjectaltname ?? cert?.subject?.CN ?? "none"}.`,
      "Connect by a name that it holds. An empty ssl.endpoint.identification.algorithm turns this check off.",
    ];
  }
  if (code === "CERT_HAS_EXPIRED" || code === "CERT_NOT_YET_VALID") {
    return [
      `The certificate of ${server}, or of its authority, ${code === "CERT_HAS_EXPIRED" ? "has expired" : "is not valid yet"}.`,
      "Have it renewed, or correct this machine's clock.",
    ];
  }
  if (UNSOUND_CERTIFICATE.test(code))
    return [`The certificate of ${server} is not acceptable: ${reason}.`, "Have it issued again."];
  // TLS 1.2 has no alert of its own for a missing certificate.
  if (!identity && (REFUSES_CLIENT.test(code) || code.endsWith("ALERT_HANDSHAKE_FAILURE"))) {
    return [
      `${server} ${REFUSES_CLIENT.test(code) ? "requires" : "ended the TLS handshake, and may require"} a client certificate, and none is given.`,
      "Set ssl.keystore.location and ssl.keystore.password.",
    ];
  }
  if (identity?.chain[0] && REFUSES_CLIENT.test(code)) {
    const { subject, validTo } = new X509Certificate(identity.chain[0]);
    const refused = `${server} refused the client certificate ${(subject ?? "").replaceAll("\n", ",")}`.trimEnd();
    return Date.parse(validTo) < Date.now()
      ? [`${refused}, which expired on ${new Date(validTo).toISOString().slice(0, 10)}.`, "Have it renewed."]
      : [`${refused}.`, "Check that the server trusts its authority, and that the key store holds the whole chain."];
  }
  if (code === "ERR_SSL_WRONG_VERSION_NUMBER" || code === "ERR_SSL_PACKET_LENGTH_TOO_LONG")
    return [`${server} does not speak TLS.`, "Check the port."];
  if (!code.startsWith("ERR_SSL_")) return undefined;
  return [`The TLS handshake with ${server} failed: ${reason}.`, "Check ssl.enabled.protocols, and the server's log."];
}
