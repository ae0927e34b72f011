/** Lets in a login that the realm's old Keycloak has vouched for. */
import { SECOND } from '../config/values.js';
import type { OldLogin, OldSession } from '../connectors/old-keycloak.js';
import type { Epoch } from '../link/access-token.js';
import type { Client } from '../realms/clients/clients.js';
import { knownScopes, offeredScopes } from '../realms/clients/offered-scopes.js';
import { OFFLINE_ACCESS } from '../realms/clients/standard-scopes.js';
import { findProvider } from '../realms/federation/providers.js';
import { receiptKind, sessionKind } from '../realms/kinds/sessions.js';
import type { User } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import type { Access } from '../realms/sessions/access.js';
import { giveConsent, isWithdrawn, rolesAtStake } from '../realms/sessions/consents.js';
import { grantedScopes } from '../realms/sessions/granted-scopes.js';
import { openGrant } from '../realms/sessions/grants.js';
import {
  closedTo,
  contendForSession,
  methodsOf,
  receiptsEnd,
  sessionReceipt,
} from '../realms/sessions/keycloak-logins.js';
import { effectiveRoles } from '../realms/users/account.js';
import type { Transaction } from '../store/transaction.js';
import type { Origin } from './origin.js';
import { admit, begin } from './sign-in.js';

/** Where the records of a Keycloak token or code are. */
export interface Ids {
  session: string;
  grant: string;
}

/** A login that Keycloak has accepted, with its client and user in Ballast. */
interface Vouched {
  client: Client;
  user: User;
  session: OldSession;
  login: OldLogin;
  ids: Ids;
}

/**
 * A refusal, whose message is the cause for the log. It is thrown to abort the transaction, so that no half-opened
 * session is left.
 */
export class Unwelcome extends Error {}

/**
 * A login with no `auth_time` counts as very old. A session that is already older than the realm's limit starts its
 * lifetime anew.
 */
function timesOf(realm: Realm, { typ }: OldSession, { auth_time = 0 }: OldLogin): { at: number; since: number } {
  const { now } = realm.store;
  const { max, offlineMax } = realm.settings.sessions;
  const at = Math.min(Math.max(auth_time * SECOND, 0), now);
  return { at, since: at > 0 && at + (typ === 'Offline' ? offlineMax : max) > now ? at : now };
}

/**
 * Records the consent that the user gave in Keycloak. Keycloak renews a token only while that consent covers the
 * token's scopes.
 */
async function carryConsent(
  realm: Realm,
  transaction: Transaction,
  client: Client,
  user: User,
  scopes: string[],
): Promise<Epoch> {
  if (await isWithdrawn(transaction, user.id, client.id, {})) throw new Unwelcome('consent_withdrawn');
  const roles = rolesAtStake(realm, client, user, grantedScopes(realm, client, scopes, effectiveRoles(realm, user)));
  return giveConsent(transaction, user.id, client, knownScopes(client, scopes), realm.roleGraph.roles.keysOf(roles));
}

/** Opens the grant, and the session unless another of its tokens has. It throws `Unwelcome` if it may not. */
export async function admitOldLogin(
  realm: Realm,
  transaction: Transaction,
  { client, user, session, login, ids }: Vouched,
  caller: Pick<Origin, 'ip' | 'userAgent'>,
): Promise<Access> {
  await contendForSession(transaction, ids.session, user.id);
  const closed = await closedTo(realm, transaction, { client, userId: user.id, sessionId: ids.session });
  if (closed) throw new Unwelcome(closed);
  const earlier = await transaction.get(sessionKind, ids.session);
  if (earlier && earlier.start.userId !== user.id) throw new Unwelcome('another_users_session');

  const isOffline = session.typ === 'Offline';
  const methods = methodsOf(client, user, login);
  const progress = begin(realm, user, methods, {
    earlier: timesOf(realm, session, login),
    provider: (await findProvider(realm, login.identity_provider))?.alias,
  });
  const via = { protocol: 'keycloak', clientId: client.id } as const;
  const opens = { id: ids.session, offlineFrom: isOffline ? session.sid : undefined };
  const admission = await admit(
    realm,
    transaction,
    { user, progress },
    { ...caller, sessionId: ids.session, opens, via },
  );
  if (admission.is !== 'admitted') {
    throw new Unwelcome(admission.is === 'refused' ? admission.refusal : 'action_required');
  }
  // This receipt outlasts the session's record and its tombstone, so that an expired session is never opened again.
  if (!earlier) {
    const receipt = { request: session.typ, made: String(transaction.now) };
    await transaction.patch(receiptKind, sessionReceipt(ids.session), { receipt, expiresAt: receiptsEnd(realm) });
  }

  const online = login.scopes.filter((name) => name !== OFFLINE_ACCESS);
  // Up to Keycloak 24, no token names a scope that is kept out of the `scope` claim, such as `roles`.
  const unlisted = offeredScopes(client).filter(({ always, listed }) => always && !listed);
  const scopes = [...online, ...unlisted.map(({ name }) => name), ...(isOffline ? [OFFLINE_ACCESS] : [])];
  const consent = client.consent ? await carryConsent(realm, transaction, client, user, scopes) : undefined;
  const access = await openGrant(realm, transaction, admission.signedIn, { id: ids.grant, client, scopes, consent });
  if ('denied' in access) throw new Unwelcome('not_allowed');
  return access;
}
