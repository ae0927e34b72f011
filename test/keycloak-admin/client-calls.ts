/** Makes clients, scopes and mappers through Keycloak's admin API, on either server. */
import { decodeJwt } from 'jose';
import { expect } from 'vitest';
import { PASSWORD } from '../keycloak/exports.js';
import type { App } from '../support/app.js';
import type { Reply } from '../support/http.js';
import { type AdminCall, createdId } from './admin-api.js';

export function mapper(name: string, type: string, config: object = {}) {
  const switches = { 'access.token.claim': 'true', 'id.token.claim': 'true' };
  return {
    name,
    protocol: 'openid-connect',
    protocolMapper: `oidc-${type}-mapper`,
    config: { ...switches, ...config },
  };
}

export function constant(name: string, value: string) {
  return mapper(name, 'hardcoded-claim', { 'claim.name': name, 'claim.value': value });
}

export function clientCalls(call: AdminCall) {
  /** Gives the reply's JSON, and fails the test unless the call succeeds. */
  const ok = async (method: string, path: string, body?: unknown) => {
    const { status, json, text } = await call(method, path, body);
    expect(status, `${method} ${path}: ${text}`).toBeLessThan(300);
    return json;
  };
  return {
    ok,
    /** Gives the path of what it made. */
    make: async (path: string, body: object) => `${path}/${createdId(await call('POST', path, body))}`,
    scopeId: async (name: string) => (await ok('GET', '/client-scopes')).find((scope) => scope.name === name).id,
    clientPath: async (clientId: string) => `/clients/${(await ok('GET', `/clients?clientId=${clientId}`))[0].id}`,
  };
}

type Claims = Reply['json'];

export function idIn(path: string): string {
  return path.split('/').at(-1) as string;
}

export async function tokensOf(app: App, scope = 'openid', username = 'ada') {
  const { status, json, text } = await app.passwordGrant(username, PASSWORD, scope);
  expect(status, text).toBe(200);
  return { access: decodeJwt<Claims>(json.access_token), id: decodeJwt<Claims>(json.id_token) };
}
