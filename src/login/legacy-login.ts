import type { Sealer } from '../crypto/sealer.js';
import { orderedId } from '../crypto/secret.js';
import { CallFault } from '../outbound/call-fault.js';
import { GATEWAY_CLIENT } from '../realms/clients/clients.js';
import { findDelegatedUser, syncAccount } from '../realms/federation/delegated-users.js';
import { type Identity, idOfSubject } from '../realms/federation/identity.js';
import { legacyKind } from '../realms/kinds/gateways.js';
import { storedSealer } from '../realms/kinds/stored-seals.js';
import { type User, userKind } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import type { Access } from '../realms/sessions/access.js';
import { findLiveGrant, openGrant, resumeGrant } from '../realms/sessions/grants.js';
import { endSession, latestEnd } from '../realms/sessions/sessions.js';
import { findUserByName } from '../realms/users/users.js';
import { asUnavailable } from './delegated-verifier.js';
import type { Proof } from './password-verifier.js';
import { stillCurrent } from './password-verifier.js';
import type { RequestContext } from './request-context.js';
import { admit, begin } from './sign-in.js';

type Parts = Pick<RequestContext, 'realm' | 'connectors'>;

function valueSealer(realm: Realm): Sealer<string> {
  return storedSealer(realm.masterKey, 'legacy session');
}

/**
 * The id of an old session's record. If the session was exchanged under the previous master key, it keeps the id from
 * then.
 */
async function ticketId({ masterKey, store }: Realm, value: string): Promise<string> {
  const [current, ...others] = masterKey.macs('legacy session', value);
  for (const id of others) if (await store.get(legacyKind, id)) return id;
  return current as string;
}

/**
 * The old system may let anyone register any name. So a username alone matches a local user only with `matchUsername`.
 */
async function accountOf(realm: Realm, identity: Identity): Promise<User | undefined> {
  const id = idOfSubject(identity.subject);
  const byId =
    (await findDelegatedUser(realm, identity.subject)) ??
    (id === undefined ? undefined : await realm.store.get(userKind, id));
  if (byId) return byId.serviceAccountOf ? undefined : byId;
  return realm.legacy?.matchUsername ? findUserByName(realm, identity.username, false) : undefined;
}

async function proofOf(realm: Realm, identity: Identity): Promise<Proof> {
  const known = await accountOf(realm, identity);
  return async (transaction) => {
    const current = known && (await stillCurrent(transaction, known));
    if (known && !current) return 'disabled';
    // Such an account's profile comes from its operator or its directory.
    if (current && (realm.delegate || current.delegated?.subject !== identity.subject)) return current;
    return syncAccount(realm, transaction, identity, known?.id);
  };
}

function faultOf(error: unknown): CallFault {
  if (error instanceof CallFault) return error;
  throw error;
}

/** While the old system is unreachable, a session that it accepted earlier keeps working, at any gateway. */
async function resumeUnasked(realm: Realm, value: string, fault: CallFault): Promise<Access | undefined> {
  const earlier = (await realm.store.get(legacyKind, await ticketId(realm, value)))?.opened ?? asUnavailable(fault);
  const live = await findLiveGrant(realm, realm.store, earlier.grantId);
  return live && resumeGrant(realm, GATEWAY_CLIENT, live);
}

/**
 * Ends the Ballast session that was opened for an old session which is now refused. Otherwise a later outage would let
 * it in again.
 */
async function endExchanged(realm: Realm, value: string): Promise<undefined> {
  const id = await ticketId(realm, value);
  // Most refused values were never exchanged, and cost no write.
  if (!(await realm.store.get(legacyKind, id))?.opened) return;
  await realm.store.transact(async (transaction) => {
    const earlier = (await transaction.get(legacyKind, id))?.opened;
    const live = earlier && (await findLiveGrant(realm, transaction, earlier.grantId));
    if (live) await endSession(transaction, live.session.id);
    if (earlier) await transaction.patch(legacyKind, id, { opened: null });
  });
}

/**
 * Opens a Ballast session for the holder of an old session, and returns the same one each time. Once Ballast has ended
 * that session, the old one cannot open another. Otherwise the next request would undo a logout.
 */
export async function signInByLegacy(
  { realm, connectors }: Parts,
  value: string,
  caller: { ip: string; userAgent?: string | undefined },
): Promise<Access | undefined> {
  const verdict = await connectors.voucherOf(realm)?.vouch(value).catch(faultOf);
  if (verdict instanceof CallFault) return resumeUnasked(realm, value, verdict);
  if (verdict?.outcome !== 'accepted') return endExchanged(realm, value);
  const proof = await proofOf(realm, verdict.identity);
  const legacy = valueSealer(realm).seal(realm.name, value);

  return realm.store.transact(async (transaction) => {
    const user = await proof(transaction);
    if (typeof user === 'string') return undefined;
    const earlier = (await transaction.get(legacyKind, await ticketId(realm, value)))?.opened;
    if (earlier?.userId === user.id) {
      const live = await findLiveGrant(realm, transaction, earlier.grantId);
      return live && resumeGrant(realm, GATEWAY_CLIENT, live);
    }
    const admission = await admit(
      realm,
      transaction,
      { user, progress: begin(realm, user, []) },
      { ...caller, legacy, via: { protocol: 'legacy', clientId: GATEWAY_CLIENT.id } },
    );
    if (admission.is !== 'admitted') return undefined;
    const { signedIn } = admission;
    const { now } = transaction;
    const request = { id: orderedId(now), client: GATEWAY_CLIENT, scopes: [] };
    const opened = { userId: user.id, grantId: request.id };
    await transaction.patch(legacyKind, await ticketId(realm, value), {
      opened,
      expiresAt: latestEnd(realm, signedIn.session.start),
    });
    const access = await openGrant(realm, transaction, signedIn, request);
    return 'denied' in access ? undefined : access;
  });
}

/**
 * Ends a session that came from the old system, if the old system now refuses it. The session goes on while the old
 * system is unreachable, and after it is removed from the realm's settings. That is how the old system gets turned off.
 */
export async function isStillVouchedFor({ realm, connectors }: Parts, { session, user }: Access): Promise<boolean> {
  const voucher = connectors.voucherOf(realm);
  const value = valueSealer(realm).open(realm.name, session?.start.legacy ?? '');
  if (!voucher || !session || value === undefined) return true;
  try {
    const verdict = await voucher.vouch(value);
    const proof =
      verdict.outcome === 'accepted' &&
      (await accountOf(realm, verdict.identity))?.id === user.id &&
      (await proofOf(realm, verdict.identity));
    return await realm.store.transact(async (transaction) => {
      if (proof && typeof (await proof(transaction)) !== 'string') return true;
      await endSession(transaction, session.id);
      // Some systems keep one cookie across their logout and the next login, so the value must be able to open a new
      // session.
      if ((await transaction.get(legacyKind, await ticketId(realm, value)))?.opened?.userId === user.id) {
        await transaction.patch(legacyKind, await ticketId(realm, value), { opened: null });
      }
      return false;
    });
  } catch (error) {
    if (error instanceof CallFault) return true;
    throw error;
  }
}
