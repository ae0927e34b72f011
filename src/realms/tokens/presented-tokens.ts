import { compactVerify, decodeJwt, errors } from 'jose';
import { SECOND } from '../../config/values.js';
import { type AccessClaims, type Epoch, isBehind, isFromKeycloak } from '../../link/access-token.js';
import { requireArrived } from '../../sites/require-arrived.js';
import { requireClientArrived } from '../clients/client-arrival.js';
import type { Client } from '../clients/clients.js';
import { grantKind, type Session, sessionKind } from '../kinds/sessions.js';
import { type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { isTokenRevoked } from '../revocations/revocations.js';
import { findAgreedRoles } from '../sessions/consents.js';
import { findLiveGrant } from '../sessions/grants.js';
import { acceptsKeycloakToken } from '../sessions/keycloak-logins.js';
import { endAfterUse } from '../sessions/sessions.js';
import { publishedUser } from '../users/published-user.js';

export interface LiveToken {
  claims: AccessClaims;
  /** As apps are to see them. */
  user: User;
  client: Client;
  /** The names of its grant's scopes, including those that the `scope` claim does not list. */
  grantScopes: string[];
  /** As in `Access`. */
  agreedRoles?: readonly string[] | undefined;
  /** Missing for a service account, and while it is on its way from another site. */
  session?: Session;
}

/** An access token that is genuine, unexpired and, by the database, not revoked in any way. */
export async function checkAccessToken(realm: Realm, token: string): Promise<LiveToken | undefined> {
  const check = await realm.verifier.verifyAccessToken(token, realm.store.now);
  if (check.fault) return undefined;
  const { claims } = check;
  const carried = claims.ballast ?? {};
  const client = await liveClient(realm, claims.azp, carried.client);
  if (!client || isBehind(carried.realm, realm.epoch)) return undefined;
  for (const [id, epoch] of carried.via ?? []) {
    if (!(await liveClient(realm, id, epoch))) return undefined;
  }
  for (const id of [claims.jti, ...(carried.needs ?? [])]) {
    if (await isTokenRevoked(realm.store, id)) return undefined;
  }
  // Keycloak's tokens name no grant, nor do those exchanged for them. A migrated session keeps their `sid`.
  if (carried.grant === undefined && claims.sid !== undefined && (await hasEnded(realm, claims.sid))) return undefined;

  const agreedRoles = await findAgreedRoles(realm, claims.sub, client);
  if (carried.grant !== undefined) {
    const live = await findLiveGrant(realm, realm.store, carried.grant);
    if (live)
      return {
        claims,
        client,
        user: await publishedUser(realm, live.user),
        session: live.session,
        grantScopes: live.grant.terms.scopes,
        agreedRoles,
      };
    if (!(await isOnItsWay(realm, carried.grant, claims))) return undefined;
  }
  const user = await realm.store.get(userKind, claims.sub);
  if (!user) await requireArrived(realm.store, userKind, claims.sub);
  if (!user?.enabled || isBehind(carried.user, user.epoch)) return undefined;
  if (isFromKeycloak(claims) && !(await acceptsKeycloakToken(realm, client, user, claims))) return undefined;
  return {
    claims,
    client,
    user: await publishedUser(realm, user),
    grantScopes: claims.scope?.split(' ') ?? [],
    agreedRoles,
  };
}

/** A client that a token names, unless it has been disabled or deleted since it had that epoch. */
async function liveClient(realm: Realm, id: string, epoch: Epoch | undefined): Promise<Client | undefined> {
  const client = await realm.clients.get(id);
  if (!client) await requireClientArrived(realm.store, id);
  return client?.enabled && !isBehind(epoch, client.epoch) ? client : undefined;
}

async function hasEnded({ store }: Realm, sessionId: string): Promise<boolean> {
  return (await store.knows(sessionKind, sessionId)) && !(await store.get(sessionKind, sessionId));
}

/**
 * Whether the grant is missing or expired here only because another site's write has not been replicated yet. The token
 * is then accepted.
 */
async function isOnItsWay(realm: Realm, grantId: string, { sid = '', iat }: AccessClaims): Promise<boolean> {
  if (realm.store.peers.length === 0) return false;
  return realm.store.dryRun(async (transaction) => {
    const [grant, session] = await Promise.all([
      transaction.get(grantKind, grantId),
      transaction.get(sessionKind, sid),
    ]);
    if (!grant && (await transaction.knows(grantKind, grantId))) return false;
    if (!session) return !(await transaction.knows(sessionKind, sid));
    // The token shows a use that this site may not have heard of. Its time is rounded down.
    return endAfterUse(realm, session.start, (iat + 1) * SECOND) > transaction.now;
  });
}

export interface IdTokenHint {
  userId: string;
  clientId: string;
  sessionId: string | undefined;
  /** For an offline session, with several sites: the session that it came from. */
  offlineFrom: string | undefined;
}

type IdClaims = Pick<AccessClaims, 'sub' | 'azp' | 'sid'> & { ballast?: { offlineFrom: string } };

/** A hint is about a past login, so it may be expired and its key retired (RP-Initiated Logout, section 2). */
export async function readIdTokenHint(realm: Realm, token: string): Promise<IdTokenHint | undefined> {
  try {
    await compactVerify(token, (header) => realm.verifier.keyFor(header));
    const { typ, iss, sub, azp, sid, ballast } = decodeJwt<IdClaims>(token);
    if (typ !== 'ID' || iss !== realm.issuer) return undefined;
    return { userId: sub, clientId: azp, sessionId: sid, offlineFrom: ballast?.offlineFrom };
  } catch (error) {
    if (error instanceof errors.JOSEError) return undefined;
    throw error;
  }
}
