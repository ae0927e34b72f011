import type { ClientScope, DeclaredScope } from '../../config/claims.js';
import { type BaseScope, hasOwnDefinition } from '../../config/resources/client.js';
import type { Client } from './clients.js';
import { fromDeclaration } from './realm-scopes.js';
import { clientScope, STANDARD_SCOPES } from './standard-scopes.js';

/** Worked out once for each loaded client. */
const offered = new WeakMap<Client, readonly ClientScope[]>();

/** A name means what the file or the API states, or else what was imported, or else the standard scope, or else nothing. */
function definitionOf({ realmScopes = {}, importedScopes = {}, baseScopes = [] }: Client, name: string): ClientScope {
  const ofRealm = [realmScopes, importedScopes].find((scopes) => Object.hasOwn(scopes, name));
  if (ofRealm) return fromDeclaration(name, ofRealm[name] as DeclaredScope);
  const others = [...baseScopes.filter(hasOwnDefinition), ...STANDARD_SCOPES];
  return others.find((scope) => scope.name === name) ?? clientScope(name);
}

/** Every scope that the client can get. */
export function offeredScopes(client: Client): readonly ClientScope[] {
  const known = offered.get(client);
  if (known) return known;
  const { defaultScopes = [], standardScopes = true } = client;
  const base: readonly BaseScope[] = standardScopes ? (client.baseScopes ?? STANDARD_SCOPES) : [];
  const always = new Set([...base.filter((scope) => scope.always).map(({ name }) => name), ...defaultScopes]);
  const names = new Set([...base.map(({ name }) => name), ...defaultScopes, ...client.scopes]);
  // An imported `openid` scope only adds its mappers to Ballast's.
  if (!base.some(({ name }) => name === 'openid')) names.delete('openid');
  const all = [
    clientScope('openid'),
    ...[...names].map((name) => ({ ...definitionOf(client, name), always: always.has(name) })),
  ];
  offered.set(client, all);
  return all;
}

/** Those of the requested names that the client may ask for. Others are ignored (OpenID Connect Core, 3.1.2.1). */
export function knownScopes(client: Client, requested: readonly string[]): string[] {
  const asked = new Set(requested);
  return offeredScopes(client)
    .map((scope) => scope.name)
    .filter((name) => asked.has(name));
}
