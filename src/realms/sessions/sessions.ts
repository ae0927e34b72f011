import { REALM_DEFAULTS } from '../../config/realm.js';
import { tokenMigrationEnd } from '../../config/token-migration.js';
import { MINUTE } from '../../config/values.js';
import { orderedId } from '../../crypto/secret.js';
import { isBehind } from '../../link/access-token.js';
import { batchesOf } from '../../queues/batches.js';
import { requireArrived } from '../../sites/require-arrived.js';
import type { Records } from '../../store/realm-store.js';
import type { Kind } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import { about, actorOf, recordEvent } from '../audit/events.js';
import type { Assurance } from '../credentials/assurance.js';
import { realmKind } from '../kinds/realm-record.js';
import { grantKind, type Session, type SessionStart, sessionKind } from '../kinds/sessions.js';
import { type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { type PlainSettings, plainSettings } from '../resources/realm-settings.js';
import { isBehindEpochs } from '../revocations/epochs.js';
import { announceRevocation } from '../revocations/revocations.js';
import { forgetConsentsIfDeleted } from './consents.js';
import { tellParticipants } from './participants.js';

export const MAX_USER_AGENT_LENGTH = 256;
const FORGOTTEN_AT_ONCE = 200;

/** A live session, and its user as they are now. */
export interface LiveSession {
  session: Session;
  user: User;
}

/**
 * The assurance is kept in the cookie, code or grant, and not in the session. So a stolen cookie gains nothing when the
 * owner does a step-up.
 */
export interface SignedIn extends LiveSession {
  assurance: Assurance;
}

/** A tick counts only while the realm asks for one. */
function isRemembered({ settings }: { settings: PlainSettings }, start: SessionStart): boolean {
  return settings.sessions.rememberMe === 'ask' && start.rememberMe === true;
}

/** Whether the cookies that hold the session must go when the browser closes. */
export function endsWithBrowser(realm: Realm, start: SessionStart): boolean {
  return realm.settings.sessions.rememberMe !== 'always' && !isRemembered(realm, start);
}

export function lifetimesOf(realm: { settings: PlainSettings }, start: SessionStart): { idle: number; max: number } {
  const { idle, max, offlineIdle, offlineMax, rememberMeIdle = idle, rememberMeMax = max } = realm.settings.sessions;
  if (start.offlineFrom !== undefined) return { idle: offlineIdle, max: offlineMax };
  return isRemembered(realm, start) ? { idle: rememberMeIdle, max: rememberMeMax } : { idle, max };
}

/** When a session ends however much it is used. */
export function latestEnd(realm: { settings: PlainSettings }, start: SessionStart): number {
  return start.at + lifetimesOf(realm, start).max;
}

/** When a session that was last used at `usedAt` ends, by the realm's settings as they are now. */
export function endAfterUse(realm: Realm, start: SessionStart, usedAt: number): number {
  return Math.min(usedAt + lifetimesOf(realm, start).idle, latestEnd(realm, start));
}

/** When a session ends unless it is used again. */
export function sessionEnd(realm: Realm, { start, lastSeenAt }: Session): number {
  return endAfterUse(realm, start, lastSeenAt);
}

/** Use is recorded only in steps of 1% of the idle time, or a minute, so most refreshes write nothing for it. */
export function useStep(realm: Realm, start: SessionStart): number {
  return Math.min(MINUTE, lifetimesOf(realm, start).idle / 100);
}

export function startSession(
  realm: Realm,
  transaction: Transaction,
  start: SessionStart,
  id = orderedId(transaction.now),
): Session {
  const expiresAt = endAfterUse(realm, start, transaction.now);
  return transaction.create(sessionKind, id, { start, lastSeenAt: transaction.now, expiresAt });
}

function isAlive(realm: Realm, session: Session, user: User): boolean {
  const { epochs } = session.start;
  return (
    user.enabled &&
    !isBehind(epochs.user, user.epoch) &&
    !isBehind(epochs.realm, realm.epoch) &&
    sessionEnd(realm, session) > realm.store.now
  );
}

export async function findLiveSession(
  realm: Realm,
  records: Records,
  sessionId: string,
): Promise<LiveSession | undefined> {
  const session = await records.get(sessionKind, sessionId);
  if (!session || isBehind(session.start.epochs.realm, realm.epoch)) return undefined;
  const user = await records.get(userKind, session.start.userId);
  if (!user) await requireArrived(records, userKind, session.start.userId);
  return user && isAlive(realm, session, user) ? { session, user } : undefined;
}

/** Takes the session as this transaction read it, and gives it as it will be stored. */
export async function recordUse(realm: Realm, transaction: Transaction, session: Session): Promise<Session> {
  const { now } = transaction;
  if (now - session.lastSeenAt < useStep(realm, session.start)) return session;
  return transaction.patch(sessionKind, session.id, {
    lastSeenAt: now,
    expiresAt: endAfterUse(realm, session.start, now),
  });
}

/** Writes nothing for a client that the session lists already. */
export async function recordClient(transaction: Transaction, sessionId: string, clientId: string): Promise<void> {
  const session = await transaction.get(sessionKind, sessionId);
  if (session?.clients.includes(clientId) === false) {
    await transaction.patch(sessionKind, sessionId, { clients: { add: [clientId] } });
  }
}

/** For a user who ticks "Remember me" when they sign in to their session again. */
export async function remember(realm: Realm, transaction: Transaction, session: Session): Promise<Session> {
  if (session.start.rememberMe) return session;
  const start = { ...session.start, rememberMe: true } as const;
  return transaction.patch(sessionKind, session.id, { start, expiresAt: endAfterUse(realm, start, transaction.now) });
}

/** Up to `limit` live sessions, in the order of their ids. */
export async function listSessions(
  realm: Realm,
  user: User,
  after: string | undefined,
  limit: number,
): Promise<Session[]> {
  const live: Session[] = [];
  let cursor = after;
  while (live.length < limit) {
    const page = await realm.store.find(sessionKind, { where: { user_id: user.id }, after: cursor, limit });
    live.push(...page.filter((session) => isAlive(realm, session, user)));
    if (page.length < limit) break;
    cursor = page.at(-1)?.id;
  }
  return live.slice(0, limit);
}

/** Every live session, the newest first. */
export async function allSessions(realm: Realm, user: User): Promise<Session[]> {
  const live: Session[] = [];
  for await (const page of realm.store.pages(sessionKind, { where: { user_id: user.id } })) {
    live.push(...page.filter((session) => isAlive(realm, session, user)));
  }
  return live.reverse();
}

/**
 * Deletes a session or a grant, and tells the gateways. With several sites it may not have arrived yet, or may be kept
 * alive across a split, or by a site that was removed and joins again. So it is ended even if it is not here, and its
 * tombstone lasts as long as it possibly could.
 *
 * @param endsAt The session's latest end, if a token says so.
 */
export async function revoke(
  transaction: Transaction,
  { subject, id, sessionId }: { subject: 'session' | 'grant'; id: string; sessionId: string | undefined },
  endsAt?: number,
): Promise<void> {
  const kind = (subject === 'session' ? sessionKind : grantKind) as Kind;
  const isAlone = transaction.peers.length === 0;
  const isHere = (await transaction.get(kind, id)) !== undefined;
  // A session that is still at the realm's old Keycloak needs a tombstone too, so that it cannot be migrated later.
  const awaitedUntil = isHere ? 0 : tokenMigrationEnd(await settingsIn(transaction));
  if (!isHere && ((isAlone && awaitedUntil <= transaction.now) || (await transaction.knows(kind, id)))) return;
  const until = Math.max(endsAt ?? 0, awaitedUntil, await lastPossibleEnd(transaction, sessionId));
  await transaction.delete(kind, id, { until });
  await announceRevocation(transaction, { subject, id });
}

async function settingsIn(transaction: Transaction): Promise<PlainSettings> {
  const record = await transaction.get(realmKind, transaction.realm);
  return record ? plainSettings(record) : REALM_DEFAULTS;
}

async function lastPossibleEnd(transaction: Transaction, sessionId: string | undefined): Promise<number> {
  const settings = await settingsIn(transaction);
  const session = sessionId === undefined ? undefined : await transaction.get(sessionKind, sessionId);
  if (session?.start.offlineFrom !== undefined) return latestEnd({ settings }, session.start);
  // Its user may have ticked "Remember me" at another site.
  const { max, rememberMeMax = max } = settings.sessions;
  return (session?.start.at ?? transaction.now) + Math.max(max, rememberMeMax);
}

/** Tells whether this site had such a session. */
export async function endSession(transaction: Transaction, id: string, endsAt?: number): Promise<boolean> {
  const session = await transaction.get(sessionKind, id);
  if (session) tellParticipants(transaction, session);
  await revoke(transaction, { subject: 'session', id, sessionId: id }, endsAt);
  return session !== undefined;
}

/** However many there are, in commits of a bounded size. */
export async function endInBatches({ store }: Realm, sessions: Session[]): Promise<void> {
  for (const batch of batchesOf(sessions, FORGOTTEN_AT_ONCE)) {
    await store.transact((transaction) => Promise.all(batch.map(({ id }) => endSession(transaction, id))));
  }
}

/** As `endSession`, at the wish of the session's own user. */
export async function logOut(transaction: Transaction, id: string, endsAt?: number): Promise<void> {
  const session = await transaction.get(sessionKind, id);
  const user = session && (await transaction.get(userKind, session.start.userId));
  if (user) recordEvent(transaction, { type: 'session.logout', actor: actorOf(user), ...about(user), sessionId: id });
  await endSession(transaction, id, endsAt);
}

/**
 * Sessions that an epoch ended are dead already. This tells their apps, and erases the addresses and browsers that they
 * name. Of a whole realm's, it takes only those that have an app to tell, and leaves the rest to expire.
 */
export async function forgetEndedSessions(realm: Realm, userId: string | null): Promise<void> {
  const { store } = realm;
  // Deleting a user raises their epoch, at every site.
  if (userId !== null) await forgetConsentsIfDeleted(realm, userId);
  const query = userId === null ? { containing: '"participants":' } : { where: { user_id: userId } };
  for await (const page of store.pages(sessionKind, query)) {
    while (page.length > 0) {
      const batch = page.splice(0, FORGOTTEN_AT_ONCE);
      await store.transact((transaction) => Promise.all(batch.map(({ id }) => forgetIfEnded(transaction, id))));
    }
  }
}

async function forgetIfEnded(transaction: Transaction, id: string): Promise<void> {
  const session = await transaction.get(sessionKind, id);
  if (!session || !(await isBehindEpochs(transaction, session))) return;
  tellParticipants(transaction, session);
  await transaction.delete(sessionKind, id);
}
