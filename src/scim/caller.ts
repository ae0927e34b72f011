/** Who may provision a realm. */

import type { FastifyRequest } from 'fastify';
import { adminRolesAmong } from '../config/admin-roles.js';
import { addToLog } from '../http/api-server.js';
import { bearerToken } from '../http/bearer.js';
import { API_KEY_PREFIX } from '../link/contract.js';
import { actingAs, type Realm } from '../realms/realm.js';
import type { Realms } from '../realms/registry/realms.js';
import { consumerWithKey } from '../realms/setup/consumers.js';
import { readResources } from '../realms/setup/edit.js';
import { checkAccessToken } from '../realms/tokens/presented-tokens.js';
import { effectiveRoles } from '../realms/users/account.js';
import { Failure } from '../telemetry/errors.js';

interface ScimCaller {
  /** Set if the caller is a service account. */
  id?: string;
  name: string;
  roles: ReadonlySet<string>;
}

async function consumerWith(realm: Realm, key: string): Promise<ScimCaller | undefined> {
  const consumer = await readResources(realm, (resources) => consumerWithKey(resources, key));
  return consumer?.enabled ? { name: consumer.name, roles: realm.roleGraph.expand(consumer.roles) } : undefined;
}

/**
 * A person's token never counts, or the directory could hand out its own role through a group. Nor does an exchanged one,
 * which another service holds.
 */
async function serviceAccountWith(realm: Realm, token: string): Promise<ScimCaller | undefined> {
  const live = await checkAccessToken(realm, token);
  if (!live || live.client.id !== live.user.serviceAccountOf || live.claims.ballast?.via) return undefined;
  return { id: live.user.id, name: live.client.id, roles: effectiveRoles(realm, live.user, live.client) };
}

/** Gives the realm, with its writes recorded as the caller's. Keys and roles are read from the database each time. */
export async function admit(realms: Realms, request: FastifyRequest): Promise<Realm> {
  const realm = await realms.getEnabled((request.params as { realm: string }).realm);
  addToLog(request, { realm: realm.name });
  const { scim } = realm.settings;
  if (!scim) throw new Failure('not-found', 'scim_off', 'This realm has no scim setting.');

  const token = bearerToken(request.headers.authorization) ?? '';
  const caller = await (token.startsWith(API_KEY_PREFIX) ? consumerWith : serviceAccountWith)(realm, token);
  if (!caller) {
    const message = "This needs a consumer's API key or a service account's access token, as a bearer token.";
    throw new Failure('unauthorized', 'unauthorized', message);
  }
  const { roles, ...who } = caller;
  addToLog(request, { caller: who.name });
  if (!roles.has(scim.role)) throw new Failure('forbidden', 'forbidden', 'The caller lacks the role in scim.role.');
  // Otherwise an admin who can use SCIM could join a group that makes them stronger.
  const adminRoles = realm.settings.keycloakAdminApi ? adminRolesAmong(roles) : undefined;
  return actingAs(realm, { type: 'scim', ...who, adminRoles, ip: request.ip, requestId: request.id });
}
