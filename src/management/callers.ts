/** Who calls the API, and what they may do. */

import type { FastifyRequest } from 'fastify';
import { decodeJwt } from 'jose';
import { patternsMatching } from '../config/origins.js';
import { OPERATORS_REALM } from '../config/realm.js';
import { sameSecret } from '../crypto/secret.js';
import { bearerToken } from '../http/bearer.js';
import { allowsOrigin, type Client } from '../realms/clients/clients.js';
import { waitForTurn } from '../realms/limits/realm-turns.js';
import type { Realm } from '../realms/realm.js';
import type { Realms } from '../realms/registry/realms.js';
import { ownRightsOf } from '../realms/tokens/admin-rights.js';
import { type Rights, rightsOf } from '../realms/tokens/operator-rights.js';
import { checkAccessToken } from '../realms/tokens/presented-tokens.js';
import { Failure } from '../telemetry/errors.js';
import { forbidden, mayCall } from './permissions.js';
import type { ApiCaller, Route } from './route.js';

export interface Credentials {
  adminToken?: string | undefined;
  gatewaySecret?: string | undefined;
  /** Missing in a gateway's process, where nobody can sign in. */
  realms?: Realms | undefined;
  /** Set on the identity listener, where only a realm's own admins get in, and no operator does. */
  isPublic?: true;
}

const EVERYTHING: Rights = { isOperator: true, readsAll: true, adminOf: [] };

/** Nothing has been verified yet. This only picks the realm whose keys are to check the token. */
function realmNamedIn(token: string): string | undefined {
  try {
    return decodeURIComponent(decodeJwt(token).iss?.split('/').at(-1) ?? '') || undefined;
  } catch {
    return undefined;
  }
}

/** As in Keycloak, a page may call only from an origin that the token's client allows. */
function requireOrigin({ issuer }: Realm, client: Client, origin: string | undefined): void {
  if (origin === undefined || origin === new URL(issuer).origin) return;
  if (allowsOrigin(client, patternsMatching(origin, issuer))) return;
  throw new Failure('forbidden', 'forbidden', "The token's client does not have this origin among its webOrigins.");
}

/** The rights are read from the database, so a role that is taken away counts no longer, whatever the token says. */
async function signedIn(
  { realms, isPublic }: Credentials,
  token: string,
  origin: string | undefined,
): Promise<ApiCaller | undefined> {
  const name = realmNamedIn(token);
  const isOfOperators = name === OPERATORS_REALM;
  // What is no JWT must be refused without the database.
  if (name === undefined || (isPublic && isOfOperators)) return undefined;
  // Checking a token reads the database, and a stranger can ask for that.
  if (!isOfOperators) await waitForTurn(name);
  const realm = await realms?.find(name);
  const live = realm?.settings.enabled ? await checkAccessToken(realm, token) : undefined;
  const rights = realm && live && (await (isOfOperators ? rightsOf : ownRightsOf)(realm, live));
  if (!rights) return undefined;
  if (isPublic) requireOrigin(realm, live.client, origin);
  const { id, username, serviceAccountOf } = live.user;
  const type = serviceAccountOf ? 'service-account' : isOfOperators ? 'operator' : 'admin';
  return { ...rights, actor: { type, id, name: serviceAccountOf ?? username, adminRoles: rights.own?.roles } };
}

async function identify(
  { headers }: FastifyRequest,
  route: Route,
  credentials: Credentials,
): Promise<ApiCaller | undefined> {
  const token = bearerToken(headers.authorization) ?? '';
  const is = (secret: string | undefined): boolean => secret !== undefined && sameSecret(token, secret);
  if (is(credentials.adminToken)) return { ...EVERYTHING, actor: { type: 'admin-token' } };
  if (route.access === 'emergency' && is(credentials.gatewaySecret)) {
    return { ...EVERYTHING, actor: { type: 'gateway-secret' } };
  }
  return signedIn(credentials, token, headers.origin);
}

export function maySee({ readsAll, adminOf }: Rights, realm: string): boolean {
  return readsAll || adminOf.includes(realm);
}

/** For a field that guards what tenants share. */
export function requireOperator({ isOperator }: Rights, field: string): void {
  if (!isOperator) throw new Failure('forbidden', 'forbidden', `Only an operator can give ${field} this value.`);
}

/** It runs before the body is read, and says the same of a realm that exists as of one that does not. */
export async function admit(request: FastifyRequest, route: Route, credentials: Credentials): Promise<ApiCaller> {
  const caller = await identify(request, route, credentials);
  if (!caller) {
    const secrets = `BALLAST_ADMIN_TOKEN${route.access === 'emergency' ? ' or BALLAST_GATEWAY_SECRET' : ''}`;
    const needed = credentials.isPublic
      ? 'an access token from the realm itself. Operators use the management listener'
      : `an operator's access token, or the right ${secrets}`;
    throw new Failure('unauthorized', 'unauthorized', `This needs ${needed}.`);
  }
  if (!mayCall(caller, route, (request.params as { realm?: string }).realm)) throw forbidden();
  return { ...caller, actor: { ...caller.actor, ip: request.ip, requestId: request.id } };
}
