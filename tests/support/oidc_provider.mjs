// A certified OpenID provider on loopback. It prints its address, and ends when its input closes.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [scriptFile, callback, secret] = process.argv.slice(2);
const script = () => JSON.parse(readFileSync(scriptFile));
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

const provider = new Provider(issuer, {
  clients: [
    { client_id: "evalplatform", client_secret: secret, redirect_uris: [callback] },
    { client_id: "public", token_endpoint_auth_method: "none", redirect_uris: [callback] },
  ],
  jwks: { keys: [{ ...key, kid: "only" }] },
  cookies: { keys: [secret] },
  pkce: { required: () => true },
  claims: { profile: ["preferred_username", "name", "groups", "realm_access", "hasgroups"], email: ["email"] },
  conformIdTokenClaims: false,
  // Its own pages load fonts from another host.
  features: { devInteractions: { enabled: false }, rpInitiatedLogout: { enabled: false } },
  renderError: (context, error) => (context.body = error),
  findAccount: (context, sub) => ({
    accountId: sub,
    claims: (use) => ({ sub, ...(script().claims_in.includes(use) ? script().accounts[sub] : {}) }),
  }),
});

const FORM = `<form><input name="account" aria-label="Account">
  <button>Allow</button><button name="deny" value="1">Deny</button></form>`;

async function decide(request, response, answer) {
  if (answer.has("deny")) return { error: "access_denied", error_description: "The user said no" };
  const { params } = await provider.interactionDetails(request, response);
  const accountId = answer.get("account");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  return { login: { accountId }, consent: { grantId: await grant.save() } };
}

const serve = provider.callback();
server.on("request", async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, issuer);
  const fault = script().faults[pathname];
  if (fault) response.writeHead(fault.status, { "Content-Type": "application/json" }).end(fault.body);
  else if (!pathname.startsWith("/interaction/")) serve(request, response);
  else if (!searchParams.size) response.writeHead(200, { "Content-Type": "text/html" }).end(FORM);
  else await provider.interactionFinished(request, response, await decide(request, response, searchParams));
});
process.stdin.on("end", () => process.exit()).resume();
console.log(`issuer ${issuer}`);
