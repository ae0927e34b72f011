/** The stored format of users, and of what they sign in with. */

import type { PasswordHash } from '../../crypto/password-hash.js';
import { type Clash, claims, counter, maximum, set, value } from '../../store/records/fields.js';
import { defineKind, type RecordOf } from '../../store/records/kind.js';
import { siteOf } from '../../store/records/register.js';
import { type MergeRule, OPTIONAL, safeIf } from './merge-rules.js';
import { userPhrases, userTerms } from './user-terms.js';

/** The latest time that a password was set without the old one, and the factors that are known not to be a thief's. */
export interface Reset {
  at: number;
  factors: string[];
}

/** What another system gave a user, and may take back. Roles and groups are keys. */
export interface Given {
  roles: string[];
  groups: string[];
  attributes: string[];
}

/** Whom the realm's own server knows a user as, and what it gave them. */
export interface Delegation extends Given {
  subject: string;
  /** Those of `groups` that the realm has renamed, so that the name in the key is not the one that the server gave. */
  renamedGroups?: string[];
}

/**
 * Keeps what the other system gave at every site. A role that the user holds and that is missing from this list would
 * look like an operator's, and would never be taken back.
 */
function withAllGiven<Value extends Given>(winner: Value | null, all: (Value | null)[]): Value | null {
  const given = (part: keyof Given): string[] => [...new Set(all.flatMap((value) => value?.[part] ?? []))];
  return winner && { ...winner, roles: given('roles'), groups: given('groups'), attributes: given('attributes') };
}

const DELEGATION: MergeRule<Delegation> = {
  amend(winner, all) {
    const renamedGroups = [...new Set(all.flatMap((delegation) => delegation?.renamedGroups ?? []))];
    return withAllGiven(winner && renamedGroups.length > 0 ? { ...winner, renamedGroups } : winner, all);
  },
};

const GIVEN: MergeRule<Given> = { amend: withAllGiven };

export interface Password extends PasswordHash {
  /** When it was chosen. A new hash of the same password keeps this. */
  setAt?: number | undefined;
  /** The time of the latest reset that its writer knew of. */
  resetAt?: number | undefined;
}

const timesOf = (password: Password | null): number[] => [password?.resetAt ?? 0, password?.setAt ?? 0];

/** A reset voids a password that was set without knowing of it. Otherwise the later one holds. */
const PASSWORD: MergeRule<Password> = { rank: timesOf, gist: timesOf };

/** The latest reset holds, with every factor that was added by someone who knew of it. */
const RESET: MergeRule<Reset> = {
  rank: (reset) => [reset?.at ?? 0],
  amend(winner, all) {
    const factors = all.flatMap((reset) => (reset?.at === winner?.at ? (reset?.factors ?? []) : []));
    return winner && { ...winner, factors: [...new Set(factors)].sort() };
  },
};

export const userKind = defineKind({
  table: 'users',
  announced: 'changes',
  fields: {
    username: value<string>(),
    /**
     * The address and `verified` are one value, so that a merge cannot mark one site's address as verified by the
     * other's proof.
     */
    email: value<{ address: string; verified: boolean } | undefined>(OPTIONAL),
    /** The address that the user has asked to move to, until they confirm it or cancel. */
    pendingEmail: value<string | undefined>(OPTIONAL),
    firstName: value<string | undefined>(OPTIONAL),
    lastName: value<string | undefined>(OPTIONAL),
    attributes: value<Record<string, string[]> | undefined>(OPTIONAL),
    password: value<Password | undefined>(PASSWORD),
    reset: value<Reset | undefined>(RESET),
    /** Set if the realm's own server checks the password. The user's next login settles a conflict. */
    delegated: value<Delegation | undefined>(DELEGATION),
    /** When the realm's own server last accepted the user's password. */
    vouchedAt: maximum(),
    /** When the realm's directory says that it last set the user's password, by its own clock. */
    passwordChangedAt: value<number | undefined>(),
    enabled: value<boolean>(safeIf((isEnabled) => !isEnabled)),
    /** These two hold keys, not names. `RoleGraph` translates them. */
    roles: set(),
    groups: set(),
    /** The ids of the user's factors. With any, a password alone is not enough. */
    factors: set(),
    /** The ids of the user's links to outside providers. */
    identities: set(),
    /** What another system asked for beyond the password, and Ballast cannot check. Any keeps the user out. */
    secondFactors: set('add'),
    /** What the user must do before a session starts, such as `UPDATE_PASSWORD`. */
    requiredActions: set('add'),
    /** Set if the user was to choose their own first credential, by a mailed link, or came from an outside provider. */
    origin: value<'invitation' | 'registration' | 'provider' | undefined>(),
    /** The client that this account acts for. It has no claim on its username, and never signs in. */
    serviceAccountOf: value<string | undefined>(),
    createdAt: maximum(),
    epoch: counter(),
    /** Goes up with each new address or password, which ends the links that were mailed before. */
    linkEpoch: counter(),
  },
  listsConflicts: [
    'username',
    'email',
    'firstName',
    'lastName',
    'attributes',
    'password',
    'enabled',
    'roles',
    'groups',
    'secondFactors',
    'requiredActions',
  ],
  columns: {
    username: (user) => (user.serviceAccountOf ? undefined : user.username),
    email: (user) => user.email?.address,
    delegated_as: (user) => user.delegated?.subject,
  },
  retiredColumns: ['first_name', 'last_name'],
  terms: (user) => userTerms(user),
  listedBy: 'username',
  phrases: (user) => userPhrases(user),
});

export type User = RecordOf<typeof userKind>;

export function fullName({ firstName, lastName }: User): string | undefined {
  return [firstName, lastName].filter(Boolean).join(' ') || undefined;
}

/** One site can give an address to several users, by an import. A username is never shared. */
export const CLASHES = {
  asUsername: (claims) => claims.length > 1,
  asEmail: (claims) => new Set(claims.map(({ writer }) => siteOf(writer))).size > 1,
} satisfies Record<string, Clash>;

/** Who holds a name. The id is a digest of the normalised name, so it keeps nothing of a deleted user. */
export const nameKind = defineKind({
  table: 'names',
  fields: { asUsername: claims(CLASHES.asUsername), asEmail: claims(CLASHES.asEmail) },
  listsConflicts: ['asUsername', 'asEmail'],
});

/** A user's link to an outside provider. The id derives from the alias and the subject. */
export const identityKind = defineKind({
  table: 'identities',
  fields: {
    /** `username` is what the provider called the user when the link was made. */
    identity: value<{ userId: string; alias: string; subject: string; username?: string | undefined }>(),
    given: value<Given | undefined>(GIVEN),
    /** Who gave out the subject, as of the last login. */
    issuer: value<string | undefined>(),
    /** The user's id in the directory behind the provider, if it tells one beside the subject. */
    objectId: value<string | undefined>(),
    /** When the provider last vouched for the user. */
    vouchedAt: maximum(),
    /** The provider's refresh token, sealed, and the site that got it if there are several. */
    refreshToken: value<{ sealed: string; home?: string | undefined } | undefined>(),
    /** What the rules had given when the provider stopped vouching. */
    lapsed: value<{ roles: string[]; groups: string[]; attributes: Record<string, string[]> } | undefined>(),
    linkedAt: maximum(),
  },
});

export type FederatedIdentity = RecordOf<typeof identityKind>;

export interface Totp {
  type: 'totp';
  /** The key's bytes in hex, sealed. */
  sealed: string;
  algorithm: 'SHA1' | 'SHA256' | 'SHA512';
  digits: number;
  /** In seconds. */
  period: number;
}

export interface Passkey {
  type: 'passkey';
  /** In base64url, like the COSE `publicKey`. */
  credentialId: string;
  publicKey: string;
  transports: string[];
  /** Whether it may be the only factor. One that Keycloak held as a second factor may not. */
  passwordless: boolean;
}

export interface RecoveryCodes {
  type: 'recovery-codes';
  /** The codes' digests, sealed. */
  sealed: string;
  count: number;
  /** The site that made them, if there were several. */
  home?: string | undefined;
}

/** A way to sign in other than the password. A passkey's id derives from its credential's. */
export const factorKind = defineKind({
  table: 'factors',
  fields: {
    userId: value<string>(),
    credential: value<Totp | Passkey | RecoveryCodes>(),
    label: value<string | undefined>(),
    createdAt: maximum(),
    lastUsedAt: maximum(),
    /** The last time step of a TOTP that was used, or a passkey's signature count. */
    counter: maximum(),
    /** The positions of the recovery codes that were used. */
    spent: set(),
  },
});

export type Factor = RecordOf<typeof factorKind>;
