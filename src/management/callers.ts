/** Who calls the API, and what they may do. */

import type { FastifyRequest } from 'fastify';
import { OPERATORS_REALM } from '../config/realm.js';
import { sameSecret } from '../crypto/secret.js';
import { bearerToken } from '../http/bearer.js';
import type { Realms } from '../realms/registry/realms.js';
import { type Rights, rightsOf } from '../realms/tokens/operator-rights.js';
import { checkAccessToken } from '../realms/tokens/presented-tokens.js';
import { Failure } from '../telemetry/errors.js';
import type { ApiCaller } from './route.js';
import { isUnderRealm, type Route } from './route.js';

export interface Credentials {
  adminToken?: string | undefined;
  gatewaySecret?: string | undefined;
  /** Missing in a gateway's process, where nobody can sign in. */
  realms?: Realms | undefined;
}

const EVERYTHING: Rights = { isOperator: true, readsAll: true, adminOf: [] };

/** The rights are read from the database, so a role that is taken away counts no longer, whatever the token says. */
async function signedIn(realms: Realms | undefined, token: string): Promise<ApiCaller | undefined> {
  // What is no JWT must be refused without the database.
  const realm = token.split('.').length === 3 ? await realms?.find(OPERATORS_REALM) : undefined;
  const live = realm?.settings.enabled ? await checkAccessToken(realm, token) : undefined;
  const rights = realm && live && rightsOf(realm, live);
  if (!rights) return undefined;
  const { id, username, serviceAccountOf } = live.user;
  const type = serviceAccountOf ? 'service-account' : 'operator';
  return { ...rights, actor: { type, id, name: serviceAccountOf ?? username } };
}

async function identify(token: string, route: Route, credentials: Credentials): Promise<ApiCaller | undefined> {
  const is = (secret: string | undefined): boolean => secret !== undefined && sameSecret(token, secret);
  if (is(credentials.adminToken)) return { ...EVERYTHING, actor: { type: 'admin-token' } };
  if (route.access === 'emergency' && is(credentials.gatewaySecret)) {
    return { ...EVERYTHING, actor: { type: 'gateway-secret' } };
  }
  return signedIn(credentials.realms, token);
}

export function maySee({ readsAll, adminOf }: Rights, realm: string): boolean {
  return readsAll || adminOf.includes(realm);
}

/** For a field that guards what tenants share. */
export function requireOperator({ isOperator }: Rights, field: string): void {
  if (!isOperator) throw new Failure('forbidden', 'forbidden', `Only an operator can give ${field} this value.`);
}

function mayCall({ isOperator, readsAll, adminOf }: Rights, route: Route, realm: string | undefined): boolean {
  if (isOperator || (readsAll && route.method === 'GET')) return true;
  if (route.access === 'filtered') return adminOf.length > 0;
  return route.access === undefined && isUnderRealm(route) && adminOf.includes(realm ?? '');
}

/** It runs before the body is read, and says the same of a realm that exists as of one that does not. */
export async function admit(request: FastifyRequest, route: Route, credentials: Credentials): Promise<ApiCaller> {
  const caller = await identify(bearerToken(request.headers.authorization) ?? '', route, credentials);
  if (!caller) {
    const secrets = `BALLAST_ADMIN_TOKEN${route.access === 'emergency' ? ' or BALLAST_GATEWAY_SECRET' : ''}`;
    throw new Failure(
      'unauthorized',
      'unauthorized',
      `This needs an operator's access token, or the right ${secrets}.`,
    );
  }
  if (!mayCall(caller, route, (request.params as { realm?: string }).realm)) {
    throw new Failure('forbidden', 'forbidden', 'None of your roles allows this.');
  }
  return { ...caller, actor: { ...caller.actor, ip: request.ip, requestId: request.id } };
}
