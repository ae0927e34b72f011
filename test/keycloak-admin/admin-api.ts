/** Realms that have Keycloak's admin API, and callers of it. */

import { App } from '../support/app.js';
import type { Urls } from '../support/command.js';
import { bearer, type Reply, send } from '../support/http.js';

export const SECRET = 'a-secret-of-thirty-two-characters';

/** A client whose service account has these roles of `realm-management`. */
export function robot(...roles: string[]) {
  const serviceAccountRoles = roles.map((role) => `realm-management:${role}`);
  return { secret: SECRET, grants: ['client_credentials'], serviceAccountRoles };
}

/** Takes a path below the realm's, such as `/users?max=5`. */
export type AdminCall = (method: string, path: string, json?: unknown) => Promise<Reply>;

export function callerWith(base: string, realm: string, token: string): AdminCall {
  return (method, path, json) => send(`${base}/admin/realms/${realm}${path}`, { method, json, headers: bearer(token) });
}

export async function tokenOf(urls: Urls, realm: string, clientId: string): Promise<string> {
  const reply = await new App(urls, realm, clientId, SECRET).post('token', { grant_type: 'client_credentials' });
  if (reply.status !== 200) throw new Error(`${clientId} got no token: ${reply.text}`);
  return reply.json.access_token;
}

/** Calls the identity listener as a client that `robot` made. */
export async function adminAs(urls: Urls, realm: string, clientId: string): Promise<AdminCall> {
  return callerWith(urls.identity, realm, await tokenOf(urls, realm, clientId));
}

/** The id at the end of a 201's `Location`. */
export function createdId({ status, headers, text }: Reply): string {
  if (status !== 201) throw new Error(`expected 201, got ${status}: ${text}`);
  return decodeURIComponent(headers.location.split('/').at(-1));
}
