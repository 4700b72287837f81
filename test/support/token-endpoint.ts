import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export const CLIENT_SECRET = "client~secret.4_x";

/** An OAuth issuer on loopback for the current test. Its tokens are unsigned JWTs, and any client id is a user. */
export async function startTokenEndpoint({ lifeSeconds = 600, pem = "" } = {}) {
  const issuer = {
    url: "",
    requests: [] as { credentials: string; form: string }[],
    tokens: [] as string[],
    /** Set it to answer in the issuer's place. */
    instead: undefined as ((response: http.ServerResponse) => void) | undefined,
  };
  const serve = async (request: http.IncomingMessage, response: http.ServerResponse) => {
    const credentials = Buffer.from(request.headers.authorization.replace("Basic ", ""), "base64").toString();
    const form = await text(request);
    issuer.requests.push({ credentials, form });
    if (issuer.instead) return issuer.instead(response);
    const [sub, secret] = credentials.split(":");
    if (secret !== CLIENT_SECRET) {
      const refusal = { error: "invalid_client", error_description: `${secret} is wrong` };
      return response.writeHead(401).end(JSON.stringify(refusal));
    }
    const scope = new URLSearchParams(form).get("scope") ?? "none";
    const parts = [{ alg: "none" }, { sub, scope, exp: Date.now() / 1000 + lifeSeconds }];
    const token = `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".")}.`;
    issuer.tokens.push(token);
    response.end(JSON.stringify({ access_token: token, token_type: "Bearer", expires_in: lifeSeconds }));
  };
  const server = pem ? https.createServer({ key: pem, cert: pem }, serve) : http.createServer(serve);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  issuer.url = `${pem ? "https" : "http"}://127.0.0.1:${server.address().port}/token`;
  return issuer;
}

export const oauthProperties = (
  url: string,
  clientId: string,
  options = `clientSecret="${CLIENT_SECRET}" scope="kafka"`,
) => `
sasl.mechanism=OAUTHBEARER
sasl.oauthbearer.token.endpoint.url=${url}
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \\
  clientId="${clientId}" ${options};
`;
