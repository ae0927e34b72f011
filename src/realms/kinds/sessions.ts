/** The stored format of logins: sessions, grants and consents, and what was tried, spent or revoked. */

import { isDeepStrictEqual } from 'node:util';
import type { PasswordHash } from '../../crypto/password-hash.js';
import type { Epoch } from '../../link/access-token.js';
import type { Revoked } from '../../link/contract.js';
import { counter, flag, maximum, set, total, value } from '../../store/records/fields.js';
import { defineKind, type RecordOf } from '../../store/records/kind.js';
import type { MergeRule } from './merge-rules.js';

/**
 * How a user showed who they are. The first five are RFC 8176's. `device` means that a trusted device let the user skip
 * the second factor. `carried` means that the realm's old Keycloak met a client's step-up, without saying how.
 */
export type Method = 'pwd' | 'otp' | 'hwk' | 'swk' | 'mfa' | 'device' | 'link' | 'outside' | 'carried';

/** How far a login has come, from its first proof on. */
export interface Progress {
  userId: string;
  startedAt: number;
  /** As they were when the credential was read. */
  epochs: { realm: Epoch; user: Epoch };
  methods: Method[];
  /** Actions that this login has yet to take, besides those that the user's record asks for. */
  todo: string[];
  /** Set if the first proof was a session: when its user signed in, when it began, and its id unless this login ended it. */
  earlier?: { at: number; since: number; sessionId?: string | undefined } | undefined;
  /** The session that the browser has for the same user. Signing out of it ends the login too. */
  beside?: string | undefined;
  /** Set while the login may undo the changes that its account is on hold for: the ids of the factors from before them. */
  dispute?: { factors: string[] } | undefined;
  /** After a dispute: the passwords that the thief knows, which the user must not choose. */
  stolen?: PasswordHash[] | undefined;
  /** Set if a recovery code was the user's last way in: whether they have been offered a new factor yet. */
  recovery?: 'due' | 'done' | undefined;
  /** Set while it only goes on with a session, and has shown nothing new. It is then no login to the audit log. */
  isResumed?: boolean | undefined;
  /** Set if the first proof was a mailed link, until the user has chosen a credential. */
  link?: { epoch: Epoch } | undefined;
  /** The alias of the outside provider that gave the first proof. */
  provider?: string | undefined;
  /** The trusted device that this login uses or makes. */
  device?: string | undefined;
  /** Set if this login is the one that makes the device trusted. */
  trusts?: boolean;
  /** Whether the user ticked "Remember me". Missing if they were not asked. */
  rememberMe?: boolean | undefined;
}

/** A login that waits for its next step. `browser` names the only browser that may take it. */
export const loginKind = defineKind({
  table: 'logins',
  fields: { browser: value<string>(), progress: value<Progress>() },
});

export interface SessionStart {
  userId: string;
  at: number;
  /** As they were when the credential was read. */
  epochs: { realm: Epoch; user: Epoch };
  ip: string;
  userAgent?: string;
  /** The alias of the outside provider that it began through. */
  provider?: string | undefined;
  /** Makes this an offline session: the session that it came from, and outlives. */
  offlineFrom?: string;
  /** The old system's session that vouches for this one, sealed. */
  legacy?: string | undefined;
  /** Set if the user ticked "Remember me" when they last signed in to this session. */
  rememberMe?: true | undefined;
}

export const sessionKind = defineKind({
  table: 'sessions',
  fields: {
    start: value<SessionStart>(),
    lastSeenAt: maximum(),
    device: value<string | undefined>(),
    /** Each is a `Participant`, as JSON. */
    participants: set(),
    /** The ids of the clients that have been let in with it. */
    clients: set(),
  },
  columns: { user_id: (session) => session.start.userId },
});

export type Session = RecordOf<typeof sessionKind>;

export interface GrantTerms {
  sessionId: string;
  clientId: string;
  clientEpoch: Epoch;
  scopes: string[];
  authenticatedAt: number;
  methods?: Method[];
  /** Missing if it is the number that `methods` gives. */
  acr?: string | undefined;
  /** Set on an offline grant, unless it dates from when every client could ask for one. */
  isOfflineListed?: true | undefined;
  /** For a third party's client: the epoch of the consent that it rests on. */
  consent?: Epoch | undefined;
}

export interface Rotation {
  /** The generation of the one refresh token that is unused. */
  current: number;
  /** The generation that was exchanged for it. */
  previous?: number;
  at: number;
}

/** The highest generation wins. A token of a lower one then counts as reused, which ends the grant. */
const ROTATION: MergeRule<Rotation> = { rank: (rotation) => [rotation?.current ?? 0, rotation?.at ?? 0] };

/** What one client got from one session. Two tabs that each run the code flow have one each. */
export const grantKind = defineKind({
  table: 'grants',
  fields: {
    terms: value<GrantTerms>(),
    rotation: value<Rotation>(ROTATION),
    /** The sites that redeemed its code. There are two only if the site that issued the code could not be reached. */
    redeemedAt: set(),
  },
});

export type Grant = RecordOf<typeof grantKind>;

export interface GivenConsent {
  scopes: string[];
  /** The keys of the roles that the user was shown. Missing if the page spoke of their roles as a whole. */
  roles?: string[] | undefined;
  at: number;
  /** The epochs of the consent's record and of the client, at the time when consent was given. */
  epoch: Epoch;
  clientEpoch: Epoch;
}

/**
 * Each withdrawal raises an epoch, and the consent with the highest epochs wins. Consents with equal epochs are united.
 */
const CONSENT: MergeRule<GivenConsent> = {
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

/** What one user lets one client have. Each withdrawal raises the epoch, which voids whatever was given without knowing of it. */
export const consentKind = defineKind({
  table: 'consents',
  fields: {
    parties: value<{ userId: string; clientId: string } | undefined>(),
    given: value<GivenConsent | undefined>(CONSENT),
    epoch: counter(),
  },
  columns: { user_id: (consent) => consent.parties?.userId },
});

export type Consent = RecordOf<typeof consentKind>;

export interface SessionCopy {
  site: string;
  /** Without the address and the browser, which are large, and come with the record. */
  start: Omit<SessionStart, 'ip' | 'userAgent' | 'legacy'>;
  lastSeenAt: number;
  expiresAt: number;
  grant?: { terms: Omit<GrantTerms, 'sessionId'>; rotation: Rotation; expiresAt: number } | undefined;
}

/** A user's go-ahead for one grant, until the client collects it. */
export interface Approval {
  grantId: string;
  sessionId: string;
  assurance: { at: number; methods: Method[] };
  scopes: string[];
  consent?: Epoch | undefined;
  /** Set if the client asked for this level, and the login met it. */
  acr?: string | undefined;
  copy?: SessionCopy | undefined;
}

export interface DeviceRequest {
  userCode: string;
  grantId: string;
  clientId: string;
  scopes: string[];
  needsSecondFactor: boolean;
  challenge: string | undefined;
  nonce: string | undefined;
  expiresAt: number;
  /** The site where it started, if there are several. */
  home: string | undefined;
}

/** A device that waits for its user. The id is a digest of the user's code. A denial beats an approval. */
export const deviceLoginKind = defineKind({
  table: 'device_logins',
  fields: {
    request: value<DeviceRequest>(),
    approval: value<Approval | undefined>(),
    denied: flag(),
    spent: flag(),
    polledAt: maximum(),
  },
});

export type DeviceLogin = RecordOf<typeof deviceLoginKind>;

/** Wrong passwords, or wrong codes, for one account. Those above the baseline count. */
export const failureKind = defineKind({
  table: 'failures',
  fields: {
    count: counter(),
    baseline: maximum(),
    /** The time of the last failure. A clock that was ahead could never be corrected in a maximum. */
    failedAt: value<number | undefined>(),
    /** Stands for `failedAt` in a record that lacks it. */
    lastAt: maximum(),
  },
});

/** How often something was asked for, until the record expires. */
export const throttleKind = defineKind({ table: 'throttles', fields: { count: counter() } });

/** A revocation, which the feed passes on to the gateways. It expires with the last token that it could concern. */
export const revocationKind = defineKind({
  table: 'revocations',
  announced: true,
  fields: { revoked: value<Revoked>() },
});

/** What a request with an idempotency key made, or else just the fact that something was spent. */
export const receiptKind = defineKind({
  table: 'receipts',
  fields: { receipt: value<{ request: string; made: string; epochs?: SessionStart['epochs'] }>() },
});
