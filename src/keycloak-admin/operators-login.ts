/**
 * Keycloak's admin clients know one address, and fetch their token from it too. So the listeners on which operators call
 * the admin API hand those two requests to identity.
 */
import type { RequestListener } from 'node:http';
import { OPERATORS_REALM } from '../config/realm.js';

/** Keycloak's name for the realm of those who run it. */
export const MASTER_REALM = 'master';

const LOGIN_PATH = new RegExp(
  `^/realms/(?:${OPERATORS_REALM}|${MASTER_REALM})(/protocol/openid-connect/(?:token|logout))/?(?:\\?|$)`,
);

export function withOperatorsLogin(api: RequestListener, identity: RequestListener): RequestListener {
  return (request, response) => {
    const endpoint = request.method === 'POST' ? LOGIN_PATH.exec(request.url ?? '')?.[1] : undefined;
    if (endpoint === undefined) return api(request, response);
    request.url = `/realms/${OPERATORS_REALM}${endpoint}`;
    identity(request, response);
  };
}
