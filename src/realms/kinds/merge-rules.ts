/** How the safe side wins among concurrent values, for each field that has one. */
import { isDeepStrictEqual } from 'node:util';
import type { PasswordHash } from '../../crypto/password-hash.js';
import type { BatterySwitch } from '../../link/battery.js';
import type { ConsumerKey } from '../../link/contract.js';
import { type Clash, total } from '../../store/records/fields.js';
import { type Rules, siteOf } from '../../store/records/register.js';
import type { GivenConsent, Rotation } from './sessions.js';
import type { RealmSource } from './setup.js';
import type { Delegation, Given, Reset } from './users.js';

type For<Value> = Rules<Value | null>;

export const OPTIONAL = { optional: true } as const;

export function safeIf<Value>(isSafe: (value: Value | null) => boolean | undefined): For<Value> {
  return { rank: (value) => [isSafe(value) ? 1 : 0] };
}

/**
 * Replaces the fingerprint of a realm that may no longer match any file. It equals no real fingerprint, so the next
 * `apply` does not skip the realm.
 */
export const MIXED = 'mixed';

/** If two sites apply different files at once, the merged realm has parts of each, and is marked `MIXED`. */
export const SOURCE: For<RealmSource> = {
  rank: (source) => (source?.by === 'file' ? [source.isDeleting ? 1 : 0, source.fingerprint ? 0 : 1] : [0, 0]),
  amend(winner, all) {
    if (winner?.by !== 'file' || !winner.fingerprint) return winner;
    const isSameFile = all.every((source) => source?.by === 'file' && source.fingerprint === winner.fingerprint);
    return isSameFile ? winner : { ...winner, fingerprint: MIXED };
  },
};

/** One site can give an address to several users, by an import. A username is never shared. */
export const CLASHES = {
  asUsername: (claims) => claims.length > 1,
  asEmail: (claims) => new Set(claims.map(({ writer }) => siteOf(writer))).size > 1,
} satisfies Record<string, Clash>;

/**
 * Keeps what the other system gave at every site. A role that the user holds and that is missing from this list would
 * look like an operator's, and would never be taken back.
 */
function withAllGiven<Value extends Given>(winner: Value | null, all: (Value | null)[]): Value | null {
  const given = (part: keyof Given): string[] => [...new Set(all.flatMap((value) => value?.[part] ?? []))];
  return winner && { ...winner, roles: given('roles'), groups: given('groups'), attributes: given('attributes') };
}

export const DELEGATION: For<Delegation> = {
  amend(winner, all) {
    const renamedGroups = [...new Set(all.flatMap((delegation) => delegation?.renamedGroups ?? []))];
    return withAllGiven(winner && renamedGroups.length > 0 ? { ...winner, renamedGroups } : winner, all);
  },
};
export const GIVEN: For<Given> = { amend: withAllGiven };

/**
 * Each withdrawal raises an epoch, and the consent with the highest epochs wins. Consents with equal epochs are united.
 */
export const CONSENT: For<GivenConsent> = {
  rank: (given) => (given ? [total(given.epoch), total(given.clientEpoch)] : [-1, -1]),
  amend(winner, all) {
    const alike = all.filter((given) =>
      isDeepStrictEqual([given?.epoch, given?.clientEpoch], [winner?.epoch, winner?.clientEpoch]),
    );
    const united = (list: 'scopes' | 'roles'): string[] =>
      [...new Set(alike.flatMap((given) => given?.[list] ?? []))].sort();
    const roles = alike.some((given) => given?.roles) ? united('roles') : undefined;
    return winner && { ...winner, scopes: united('scopes'), roles };
  },
};

export interface Password extends PasswordHash {
  /** When it was chosen. A new hash of the same password keeps this. */
  setAt?: number | undefined;
  /** The time of the latest reset that its writer knew of. */
  resetAt?: number | undefined;
}

const timesOf = (password: Password | null): number[] => [password?.resetAt ?? 0, password?.setAt ?? 0];

/** A reset voids a password that was set without knowing of it. Otherwise the later one holds. */
export const PASSWORD: For<Password> = { rank: timesOf, gist: timesOf };

/** The latest reset holds, with every factor that was added by someone who knew of it. */
export const RESET: For<Reset> = {
  rank: (reset) => [reset?.at ?? 0],
  amend(winner, all) {
    const factors = all.flatMap((reset) => (reset?.at === winner?.at ? (reset?.factors ?? []) : []));
    return winner && { ...winner, factors: [...new Set(factors)].sort() };
  },
};

/** The highest generation wins. A token of a lower one then counts as reused, which ends the grant. */
export const ROTATION: For<Rotation> = { rank: (rotation) => [rotation?.current ?? 0, rotation?.at ?? 0] };

/** A key stays only if every site has it, and ends at the earliest time that any gave it. */
export const CONSUMER_KEYS: For<ConsumerKey[]> = {
  amend: (winner, all) =>
    (winner ?? []).flatMap((key) => {
      const copies = all.map((keys) => keys?.find(({ id }) => id === key.id));
      const end = Math.min(...copies.map((copy) => copy?.expiresAt ?? Infinity));
      return copies.includes(undefined) ? [] : { ...key, expiresAt: end === Infinity ? undefined : end };
    }),
};

export const BATTERY: For<BatterySwitch> = { rank: (state) => [state?.setAt ?? 0, -(state?.until ?? 0)] };
