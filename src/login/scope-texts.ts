import type { ClientScope } from '../config/claims.js';
import type { Client } from '../realms/clients/clients.js';
import { offeredScopes } from '../realms/clients/offered-scopes.js';
import { OFFLINE_ACCESS } from '../realms/clients/standard-scopes.js';
import type { Phrase } from '../wording/en.js';
import type { Translator } from '../wording/translator.js';

const STANDARD_TEXTS = new Map<string, Phrase>([
  ['profile', 'scope.profile'],
  ['email', 'scope.email'],
  ['roles', 'scope.roles'],
  [OFFLINE_ACCESS, 'scope.offline'],
]);

function isShown({ name, description, listed }: ClientScope): boolean {
  return Boolean(description) || STANDARD_TEXTS.has(name) || (listed && name !== 'openid');
}

/** The names of those among a consent's scopes that its page tells the user of. */
export function shownScopes({ client, scopes }: { client: Client; scopes: string[] }): string[] {
  return offeredScopes(client)
    .filter((scope) => scopes.includes(scope.name) && isShown(scope))
    .map(({ name }) => name);
}

function givesGroups(client: Client, scopes: readonly ClientScope[]): boolean {
  const mappers = [...scopes.flatMap((scope) => scope.mappers ?? []), ...(client.claims ?? [])];
  return mappers.some(({ from }) => from === 'groups' || from === 'groupNames');
}

/**
 * What an app gets with these scopes, in a user's words. Every token says who the user is.
 *
 * @param roles Those of a third party, which are named one by one.
 */
export function scopeTexts(
  { say }: Translator,
  client: Client,
  scopes: readonly ClientScope[],
  roles?: readonly string[],
): string[] {
  const texts = scopes.filter(isShown).flatMap(({ name, description }) => {
    const standard = STANDARD_TEXTS.get(name);
    if (description) return description;
    if (standard === 'scope.roles' && roles) return [];
    return standard ? say(standard) : say('scope.other', { name });
  });
  const groups = givesGroups(client, scopes) ? [say('scope.groups')] : [];
  // That role only permits the scope `offline_access`, which has its own line.
  const named = roles?.filter((name) => name !== OFFLINE_ACCESS).map((name) => say('scope.role', { name })) ?? [];
  return [...new Set([say('scope.identity'), ...texts, ...groups, ...named])];
}
