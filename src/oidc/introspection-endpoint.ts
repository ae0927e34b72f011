import { decodeJwt } from 'jose';
import type { RequestContext } from '../login/request-context.js';
import { migrateRefreshToken } from '../login/token-migration.js';
import type { Client } from '../realms/clients/clients.js';
import { offeredScopes } from '../realms/clients/offered-scopes.js';
import type { Realm } from '../realms/realm.js';
import { findLiveGrant } from '../realms/sessions/grants.js';
import { readRefreshToken } from '../realms/sessions/refresh-token.js';
import { adoptCopy } from '../realms/sessions/session-copy.js';
import { introspectedClaims } from '../realms/tokens/claims.js';
import { checkAccessToken } from '../realms/tokens/presented-tokens.js';
import { publishedUser } from '../realms/users/published-user.js';
import { authenticateClient, invalidClient } from './client-authentication.js';
import { Parameters } from './parameters.js';

type Introspection = { active: boolean } & Record<string, unknown>;

/** RFC 7662. Any confidential client may ask about an access token, since services are clients too. */
export async function introspectionEndpoint(context: RequestContext): Promise<Introspection> {
  const parameters = Parameters.of(context.request);
  const client = await authenticateClient(context, parameters);
  if (!client.confidential) throw invalidClient(context, 'A public client cannot introspect tokens.');
  const token = parameters.required('token');
  const found = (await ofAccessToken(context.realm, token)) ?? (await ofRefreshToken(context, client, token));
  return found ?? { active: false };
}

async function ofAccessToken(realm: Realm, token: string): Promise<Introspection | undefined> {
  const live = await checkAccessToken(realm, token);
  if (!live) return undefined;
  const claims = await introspectedClaims(realm, live);
  return { ...claims, active: true, token_type: 'Bearer', client_id: live.claims.azp, username: live.user.username };
}

async function ofRefreshToken(
  context: RequestContext,
  client: Client,
  text: string,
): Promise<Introspection | undefined> {
  const { realm } = context;
  const token = readRefreshToken(realm, text) ?? (await migrateRefreshToken(context, client, text));
  if (token?.clientId !== client.id) return undefined;
  const live = await realm.store.dryRun(async (transaction) => {
    await adoptCopy(transaction, token);
    return findLiveGrant(realm, transaction, token.grantId);
  });
  if (!live) return undefined;
  const { ballast: _, ...claims } = decodeJwt(text);
  const listed = offeredScopes(client).filter(({ name, listed }) => listed && live.grant.terms.scopes.includes(name));
  const scope = listed.map(({ name }) => name).join(' ');
  const { username } = await publishedUser(realm, live.user);
  return { ...claims, active: true, token_type: claims.typ, scope, client_id: client.id, username };
}
