import type { ProviderOfType } from '../../config/identity-provider.js';
import type { Web } from '../../outbound/web.js';
import { answerFrom, type Said } from './claims.js';
import { CodeFlow, readUserinfo, type Tokens } from './code-flow.js';
import type { Answer, Invitation, Provider } from './provider.js';

/** What OAuth 2 leaves to each provider. */
export interface OAuthDialect {
  parameters?(invitation: Invitation): Record<string, string | undefined>;
  /** Adds claims to those from the userinfo URL. */
  complete?(user: Said, accessToken: string): Promise<Said>;
}

/**
 * Plain OAuth 2 has no ID token, so the userinfo URL says who the user is. It also has no way to demand a fresh login.
 */
export function oauth2Provider(
  web: Web,
  settings: Omit<ProviderOfType<'oauth2'>, 'type'>,
  dialect: OAuthDialect = {},
): Provider {
  const { authorizationUrl, tokenUrl, userinfoUrl, scopes, profile } = settings;
  const flow = new CodeFlow(web, { authorizationUrl, tokenUrl }, settings);

  async function answerTo(tokens: Tokens | Answer): Promise<Answer> {
    if ('outcome' in tokens) return tokens;
    const user = await readUserinfo(web, userinfoUrl, tokens.accessToken);
    const said = (await dialect.complete?.(user, tokens.accessToken)) ?? user;
    const username = 'preferred_username' in said ? 'preferred_username' : 'username';
    return answerFrom(said, { id: 'sub' in said ? 'sub' : 'id', username, ...profile }, tokens.refreshToken);
  }

  return {
    start: (invitation) => flow.start(invitation, { scope: scopes?.join(' '), ...dialect.parameters?.(invitation) }),
    finish: async (invitation, parameters, memo) => answerTo(await flow.redeem(invitation, parameters, memo)),
    refresh: async (realm, refreshToken) => answerTo(await flow.refresh(realm, refreshToken)),
    probe: (realm) => flow.probe(realm),
  };
}
