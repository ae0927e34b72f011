/** The levels of authentication that an app can ask for, and which of them a token names as its `acr`. */
import type { AcrLevel } from '../../config/acr-levels.js';
import { isBuiltIn } from '../../config/realm.js';
import { ACR } from '../../link/access-token.js';
import type { Client } from '../clients/clients.js';
import type { Realm } from '../realm.js';
import type { Assurance } from './assurance.js';

export type NamedLevel = AcrLevel & { name: string };

const NUMBERED = { [ACR.oneFactor]: { secondFactor: false }, [ACR.twoFactors]: { secondFactor: true } };

/** For a login that meets no level, as when `1` has a `maxAge` that has passed (OpenID Connect Core, section 2). */
const NO_LEVEL = '0';

/** Ballast's own clients know only the numbers. */
export function levelsOf({ settings }: Realm, client?: Client): NamedLevel[] {
  const stated = client && isBuiltIn(client.id) ? {} : (client?.acrLevels ?? settings.acrLevels);
  return Object.entries({ ...NUMBERED, ...stated }).map(([name, level]) => ({ ...level, name }));
}

function isNumbered({ name }: NamedLevel): boolean {
  return /^\d+$/.test(name);
}

export function strongestFirst(levels: NamedLevel[]): NamedLevel[] {
  const ageOf = ({ maxAge = Number.MAX_SAFE_INTEGER }: NamedLevel): number => maxAge;
  return levels.toSorted((a, b) => Number(b.secondFactor) - Number(a.secondFactor) || ageOf(a) - ageOf(b));
}

export function meetsLevel(
  { at, methods }: Assurance,
  { secondFactor, maxAge = Infinity }: AcrLevel,
  now: number,
): boolean {
  return (!secondFactor || methods.includes('mfa')) && now - at < maxAge;
}

/** For a request that named no level: the strongest that the login meets. As in Keycloak, a name beats a number. */
export function usualAcr(realm: Realm, client: Client, assurance: Assurance): string {
  const met = strongestFirst(levelsOf(realm, client)).filter((level) => meetsLevel(assurance, level, realm.store.now));
  return (met.find((level) => !isNumbered(level)) ?? met[0])?.name ?? NO_LEVEL;
}
