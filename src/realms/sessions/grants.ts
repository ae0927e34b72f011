import type { ClientScope } from '../../config/claims.js';
import { MINUTE } from '../../config/values.js';
import { type Epoch, isBehind } from '../../link/access-token.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { about, recordEvent } from '../audit/events.js';
import { type Client, isAllowed, NOT_ALLOWED } from '../clients/clients.js';
import { OFFLINE_ACCESS } from '../clients/standard-scopes.js';
import { usualAcr } from '../credentials/acr-levels.js';
import { acrOf, hasSecondFactor, needsSecondFactor } from '../credentials/assurance.js';
import { type Grant, type GrantTerms, grantKind, type Method, type Session, sessionKind } from '../kinds/sessions.js';
import { type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { effectiveRoles } from '../users/account.js';
import type { Access, Denial } from './access.js';
import { findConsent, isWithdrawn, NO_CONSENT } from './consents.js';
import { grantedScopes } from './granted-scopes.js';
import { hasOfflineScope, mayStayOffline, offlineStart } from './offline.js';
import { joinSession } from './participants.js';
import type { RefreshToken } from './refresh-token.js';
import { rotate } from './rotation.js';
import { adoptCopy } from './session-copy.js';
import {
  endAfterUse,
  endSession,
  findLiveSession,
  type LiveSession,
  recordClient,
  recordUse,
  revoke,
  type SignedIn,
  startSession,
  useStep,
} from './sessions.js';

/** A grant's record is also the proof that its code was spent, so it lasts longer than any code. */
const MIN_GRANT_LIFE = 5 * MINUTE;

export function accessTtl(realm: Realm, client: Client): number {
  return client.accessTtl ?? realm.settings.tokens.accessTtl;
}

function accessFor(realm: Realm, client: Client, user: User, requested: readonly string[]): Access {
  const roles = effectiveRoles(realm, user, client);
  return { client, user, roles, scopes: grantedScopes(realm, client, requested, roles) };
}

/** A third party gets no scope that the user did not see, not even one that it has since come to get by default. */
function agreedAccess(realm: Realm, client: Client, user: User, terms: Pick<GrantTerms, 'scopes' | 'consent'>): Access {
  const access = accessFor(realm, client, user, terms.scopes);
  if (!terms.consent) return access;
  return { ...access, scopes: access.scopes.filter(({ name }) => terms.scopes.includes(name)) };
}

async function lacksConsent(records: Records, client: Client, userId: string, consent?: Epoch): Promise<boolean> {
  return consent ? isWithdrawn(records, userId, client.id, consent) : client.consent === true;
}

/** Asked at each renewal too, since a user's roles and a realm's rules may change after the login. */
export function denialOf(
  realm: Realm,
  { client, roles }: Pick<Access, 'client' | 'roles'>,
  methods: readonly Method[] = [],
): Denial | undefined {
  if (!isAllowed(client, roles)) return { denied: NOT_ALLOWED };
  const isEnough = client.stepUp?.secondFactor
    ? methods.includes('mfa') || methods.includes('carried')
    : hasSecondFactor(methods) || !needsSecondFactor(realm, roles);
  return isEnough ? undefined : { denied: 'The login lacks a second factor.' };
}

/** A grant idles out by itself, even while other clients keep its session alive. */
function grantEnd(realm: Realm, client: Client, session: Session, now: number): number {
  const lastRefresh = client.grants.includes('refresh_token') ? endAfterUse(realm, session.start, now) : 0;
  return Math.max(lastRefresh, now + accessTtl(realm, client), now + MIN_GRANT_LIFE);
}

/** @param request Its `id` is random and not yet taken. Without a `consent`, a third party needs a remembered one. */
export async function openGrant(
  realm: Realm,
  transaction: Transaction,
  { session: login, user, assurance }: SignedIn,
  request: { id: string; client: Client; scopes: string[] } & Pick<GrantTerms, 'consent' | 'acr'>,
): Promise<Access | Denial> {
  const { now } = transaction;
  const { client } = request;
  const { at: authenticatedAt, methods } = assurance;
  const access = agreedAccess(realm, client, user, request);
  const denial = denialOf(realm, access, methods);
  if (denial) return denial;
  const consent = client.consent
    ? (request.consent ?? (await findConsent(transaction, user.id, client, access.scopes)))
    : undefined;
  if (await lacksConsent(transaction, client, user.id, consent)) return { denied: NO_CONSENT };
  const session =
    hasOfflineScope(access.scopes) && login.start.offlineFrom === undefined
      ? startSession(realm, transaction, offlineStart(realm, login, now))
      : login;
  await recordClient(transaction, session.id, client.id);
  const scopes = access.scopes.map((scope) => scope.name);
  const { acr = usualAcr(realm, client, assurance) } = request;
  const grant = transaction.create(grantKind, request.id, {
    terms: {
      sessionId: session.id,
      clientId: client.id,
      clientEpoch: client.epoch,
      scopes,
      authenticatedAt,
      methods,
      ...(acr !== acrOf(methods) && { acr }),
      ...(consent && { consent }),
      ...(session.start.offlineFrom !== undefined && { isOfflineListed: true }),
    },
    rotation: { current: 0, at: now },
    expiresAt: grantEnd(realm, client, session, now),
  });
  const needsBrowser = client.frontchannelLogoutUrl !== undefined || undefined;
  if (needsBrowser || client.backchannelLogoutUrl !== undefined) {
    const { site } = realm.store;
    const participant = { protocol: 'oidc', clientId: client.id, sid: session.id, needsBrowser, site } as const;
    // An offline session outlives the login, but the app's own session should end with either.
    for (const id of new Set([login.id, session.id])) await joinSession(transaction, id, participant);
  }
  return { ...access, session, grant };
}

/** The grant, if it, its client, its session, its user and their consent are all still good. */
export async function findLiveGrant(
  realm: Realm,
  records: Records,
  grantId: string,
): Promise<(LiveSession & { grant: Grant }) | undefined> {
  const grant = await records.get(grantKind, grantId);
  const client = await realm.clients.get(grant?.terms.clientId);
  if (!grant || !client?.enabled || isBehind(grant.terms.clientEpoch, client.epoch)) return undefined;
  const signedIn = await findLiveSession(realm, records, grant.terms.sessionId);
  if (!signedIn || (await lacksConsent(records, client, signedIn.user.id, grant.terms.consent))) return undefined;
  const isOffline = signedIn.session.start.offlineFrom !== undefined;
  return isOffline && !mayStayOffline(realm, client, signedIn, grant.terms) ? undefined : { ...signedIn, grant };
}

export function resumeGrant(
  realm: Realm,
  client: Client,
  { session, user, grant }: LiveSession & { grant: Grant },
): Access {
  return { ...agreedAccess(realm, client, user, grant.terms), session, grant };
}

/** Ends one client's tokens. The session goes on for the others, unless it is this grant's offline session. */
export async function endGrant(transaction: Transaction, id: string, endsAt?: number): Promise<void> {
  const terms = (await transaction.get(grantKind, id))?.terms;
  await revoke(transaction, { subject: 'grant', id, sessionId: terms?.sessionId }, endsAt);
  if (terms?.scopes.includes(OFFLINE_ACCESS)) await endSession(transaction, terms.sessionId);
}

/** @param narrowTo Fewer scopes for these tokens alone (RFC 6749, section 6). */
export function refreshGrant(
  realm: Realm,
  client: Client,
  token: RefreshToken,
  narrowTo?: readonly string[],
): Promise<Access | Denial> {
  return realm.store.transact(async (transaction): Promise<Access | Denial> => {
    const { now } = transaction;
    if (token.clientId !== client.id) return { denied: 'The token belongs to another client.' };
    // The token only says what to fetch. The grant decides which session and user count.
    await transaction.readAhead([grantKind, token.grantId], [sessionKind, token.sessionId], [userKind, token.userId]);
    await adoptCopy(transaction, token);
    const live = await findLiveGrant(realm, transaction, token.grantId);
    if (!live) return { denied: 'The session has ended.' };
    const { session, user, grant } = live;
    const { scopes } = grant.terms;

    // Keycloak let a token be used again, so that is no sign of theft. It only stops working once its successor is used.
    if (token.isMigrated && grant.rotation.current > 0) return { denied: 'The token has been replaced.' };
    const rotation =
      client.confidential || token.isMigrated ? grant.rotation : rotate(grant.rotation, token.generation, now);
    if (rotation === 'reuse') {
      await endGrant(transaction, grant.id);
      recordEvent(transaction, {
        type: 'session.token_reused',
        ...about(user),
        sessionId: session.id,
        clientId: client.id,
      });
      return { denied: 'The token was already used, so its grant has ended.' };
    }
    if (narrowTo?.some((name) => !scopes.includes(name))) {
      return { denied: 'The scope is wider than the one that was granted.', error: 'invalid_scope' };
    }
    const access = agreedAccess(realm, client, user, grant.terms);
    const denial = denialOf(realm, access, grant.terms.methods);
    if (denial) return denial;

    const end = grantEnd(realm, client, session, now);
    // A session from an earlier release lists no clients.
    if (session.clients.length === 0) await recordClient(transaction, session.id, client.id);
    const used = await recordUse(realm, transaction, session);
    const renewed = await transaction.patch(grantKind, grant.id, {
      rotation: rotation === grant.rotation ? undefined : rotation,
      expiresAt: end - grant.expiresAt < useStep(realm, session.start) ? undefined : end,
    });
    const isKept = (scope: ClientScope): boolean => !narrowTo || scope.always || narrowTo.includes(scope.name);
    return {
      ...access,
      scopes: access.scopes.filter(isKept),
      wholeScopes: access.scopes,
      session: used,
      grant: renewed,
    };
  });
}

/** A client acting for itself. There is no session, so nothing is written. */
export async function serviceAccess(
  realm: Realm,
  client: Client,
  requested: readonly string[],
): Promise<Access | Denial> {
  const user = await realm.serviceAccounts.get(client.serviceAccountId ?? '');
  if (!user?.enabled) return { denied: "The client's service account is disabled." };
  const access = accessFor(realm, client, user, requested);
  return { ...access, scopes: access.scopes.filter(({ name }) => name !== OFFLINE_ACCESS) };
}
