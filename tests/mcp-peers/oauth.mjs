// The SDK's authorization server, which does the discovery, the registration and the check of
// PKCE. Its demonstration provider signs anyone in. This adds refresh tokens that work once.
import { randomUUID } from "node:crypto";
import { DemoInMemoryAuthProvider } from "@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js";
import { InvalidGrantError, InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import {
  createOAuthMetadata,
  getOAuthProtectedResourceMetadataUrl,
  mcpAuthMetadataRouter,
  mcpAuthRouter,
} from "@modelcontextprotocol/sdk/server/auth/router.js";

class Provider extends DemoInMemoryAuthProvider {
  grants = new Map();
  refreshes = 0;

  async exchangeAuthorizationCode(client, code) {
    const { access_token: demo } = await super.exchangeAuthorizationCode(client, code);
    const grant = this.tokens.get(demo);
    this.tokens.delete(demo);
    return this.issue(grant);
  }

  async exchangeRefreshToken(client, token, _scopes, resource) {
    const grant = this.grants.get(token);
    this.grants.delete(token);
    if (grant?.clientId !== client.client_id || !this.validateResource(resource)) {
      throw new InvalidGrantError("unknown refresh token");
    }
    this.refreshes += 1;
    return this.issue(grant);
  }

  async verifyAccessToken(token) {
    if (!this.tokens.has(token)) throw new InvalidTokenError("unknown token");
    return super.verifyAccessToken(token);
  }

  async revokeToken(_client, { token }) {
    this.tokens.delete(token);
    this.grants.delete(token);
  }

  issue(grant) {
    const [access_token, refresh_token] = [`secret-${randomUUID()}`, `secret-${randomUUID()}`];
    this.tokens.set(access_token, grant);
    this.grants.set(refresh_token, grant);
    return { access_token, refresh_token, token_type: "bearer", expires_in: 3600 };
  }
}

// Makes `app` demand tokens at `url`, which `authApp` issues at `issuerUrl`.
export function protect(app, url, authApp, issuerUrl) {
  const provider = new Provider((resource) => resource?.href === url.href);
  const scopesSupported = ["tools"];
  const options = { provider, issuerUrl, scopesSupported };
  authApp.use(mcpAuthRouter(options));
  const oauthMetadata = createOAuthMetadata(options);
  app.use(mcpAuthMetadataRouter({ oauthMetadata, resourceServerUrl: url, scopesSupported }));
  const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(url);
  const requiredScopes = scopesSupported;
  app.use(url.pathname, requireBearerAuth({ verifier: provider, requiredScopes, resourceMetadataUrl }));
  // These two are for the tests.
  app.post("/expire", (_, response) => response.end(provider.tokens.clear()));
  app.get("/counts", (_, response) => {
    response.json({ refreshes: provider.refreshes, tokens: provider.tokens.size + provider.grants.size });
  });
}
