/**
 * Names what a representation has that Ballast does not honour. It walks the keys that are there, not those that
 * Ballast expects, so a key that no table lists cannot be passed over.
 */
import { isMap, type Written } from '../../../config/as-written.js';
import { CLIENT_SCOPE, clientTable, PROTOCOL_MAPPER } from './clients.js';
import { PROVIDER, PROVIDER_MAPPER } from './providers.js';
import { REALM, USERS_FILE } from './realm.js';
import { type Effect, type Inner, isSet, type Rule, type Table } from './rules.js';
import { GROUP, ROLE, USER } from './users.js';

const MAX_KEY_LENGTH = 120;

export const TABLES = {
  realm: REALM,
  usersFile: USERS_FILE,
  client: clientTable,
  clientScope: CLIENT_SCOPE,
  protocolMapper: PROTOCOL_MAPPER,
  identityProvider: PROVIDER,
  identityProviderMapper: PROVIDER_MAPPER,
  user: USER,
  role: ROLE,
  group: GROUP,
} satisfies Record<string, Inner>;

/** A key, and for a list, the name or the position of one item. */
export interface Step {
  key: string;
  item?: string;
}

/** It never holds a value, which might be a secret. */
export interface Finding {
  path: Step[];
  /** A key that no table lists `breaks` if it is set, since nobody can say what depends on it. */
  effect: Effect;
  /** The feature, in words for people. Left out: no table lists the key. */
  what?: string;
}

/** @param representation As Keycloak writes it, before any schema has dropped keys from it. */
export function unhonoured(sort: keyof typeof TABLES, representation: unknown): Finding[] {
  const findings: Finding[] = [];
  const walk = (map: Written, inner: Inner, owner: Written, above: Step[]): void => {
    const table = typeof inner === 'function' ? inner(map, owner) : inner;
    for (const [key, value] of Object.entries(map)) {
      if (value === null || value === undefined) continue;
      const rule = ruleFor(table, key);
      if (!rule) {
        findings.push({ path: [...above, { key }], effect: isSet(value) ? 'breaks' : 'changes' });
      } else if (rule.is === 'unhonoured' && rule.inUse(value, map)) {
        // A rule that stands for many keys does not say which this is.
        const what = Object.hasOwn(table, key) ? rule.what : `${rule.what}: ${formatPath([{ key }])}`;
        findings.push({ path: [...above, { key }], effect: rule.effect, what });
      } else if (rule.is === 'translated' && rule.inner) {
        for (const [step, child] of mapsIn(key, value)) walk(child, rule.inner, map, [...above, step]);
      }
    }
  };
  if (isMap(representation)) walk(representation, TABLES[sort], {}, []);
  return findings;
}

export function ruleFor(table: Table, key: string): Rule | undefined {
  if (Object.hasOwn(table, key)) return table[key];
  const patterns = Object.keys(table).filter((listed) => listed.endsWith('*') && key.startsWith(listed.slice(0, -1)));
  const [longest] = patterns.sort((first, second) => second.length - first.length);
  return longest === undefined ? undefined : table[longest];
}

/** The value may be a map, a list of them, or JSON inside a string. */
function mapsIn(key: string, value: unknown): [Step, Written][] {
  return [value].flat().flatMap((given, index): [Step, Written][] => {
    const map = typeof given === 'string' ? parsed(given) : given;
    if (!isMap(map)) return [];
    if (!Array.isArray(value) || typeof given === 'string') return [[{ key }, map]];
    const name = [map.clientId, map.alias, map.name, map.type].find((text) => /string|number/.test(typeof text));
    return [[{ key, item: String(name ?? index).trim() }, map]];
  });
}

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    // Whoever translates it reports that it is damaged.
    return undefined;
  }
}

/** Such as `protocolMappers[email].config.claim.name`. */
export function formatPath(path: Step[]): string {
  const short = (text: string): string => text.slice(0, MAX_KEY_LENGTH);
  return path.map(({ key, item }) => (item === undefined ? short(key) : `${short(key)}[${short(item)}]`)).join('.');
}

/** Such as `implicit flow`, or `the unknown key attributes.tier`. */
export function describeFinding({ path, what }: Finding): string {
  return what ?? `the unknown key ${formatPath(path)}`;
}
