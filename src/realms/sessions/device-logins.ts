/**
 * The device grant (RFC 8628). The record replicates, since the start, the approval and the polls may each reach
 * another site. The device's code holds the whole request, so a site that lacks the record can make it.
 */

import { randomInt } from 'node:crypto';
import { normalizeText } from '../../config/unicode.js';
import { MINUTE, SECOND } from '../../config/values.js';
import { Sealer } from '../../crypto/sealer.js';
import { digest, orderedId } from '../../crypto/secret.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import type { Client } from '../clients/clients.js';
import { type DeviceLogin, type DeviceRequest, deviceLoginKind } from '../kinds/sessions.js';
import { mayBeSpentHere } from '../limits/receipts.js';
import { isWithin } from '../limits/throttle.js';
import type { Realm } from '../realm.js';
import type { Access, Denial } from './access.js';
import { grantApproved, meetsChallenge } from './codes.js';
import { giveConsent } from './consents.js';
import { copyOf } from './session-copy.js';
import type { SignedIn } from './sessions.js';

export const DEVICE_CODE_LIFE = 10 * MINUTE;
export const POLL_INTERVAL = 5 * SECOND;
/** A device that keeps to the interval may still be early, after a poll that was held up on its way. */
const POLL_LEEWAY = SECOND;
/** No vowels, so no words, and nothing that looks like a digit (RFC 8628, section 6.1). */
const LETTERS = 'BCDFGHJKLMNPQRSTVWXZ';
const CODE_LENGTH = 8;
/** For each source address. */
export const STARTS = { limit: 60, per: MINUTE };
const WRONG_CODES = { limit: 10, per: 10 * MINUTE };

/** Only the device has the device code. The link is shown to the user, and cannot be exchanged for a token. */
function sealerOf(realm: Realm, purpose: 'device code' | 'device link'): Sealer<DeviceRequest> {
  return new Sealer(realm.masterKey, purpose);
}

function newUserCode(): string {
  const letters = Array.from({ length: CODE_LENGTH }, () => LETTERS[randomInt(LETTERS.length)]).join('');
  return `${letters.slice(0, CODE_LENGTH / 2)}-${letters.slice(CODE_LENGTH / 2)}`;
}

function idOf(userCode: string): string {
  return digest(
    normalizeText(userCode)
      .toUpperCase()
      .replace(/[^A-Z\d]/g, ''),
  );
}

export interface StartedLogin {
  deviceCode: string;
  userCode: string;
  /** With several sites, a link carries this, so that it works before replication has arrived. */
  copy: string | undefined;
}

export function startDeviceLogin(
  realm: Realm,
  source: string,
  asked: Omit<DeviceRequest, 'userCode' | 'grantId' | 'expiresAt' | 'home'>,
): Promise<StartedLogin | 'throttled'> {
  return realm.store.transact(async (transaction) => {
    if (!(await isWithin(realm, transaction, `device logins ${source}`, STARTS))) return 'throttled';
    let userCode = newUserCode();
    while (await transaction.knows(deviceLoginKind, idOf(userCode))) userCode = newUserCode();
    const [expiresAt, home] = [transaction.now + DEVICE_CODE_LIFE, realm.store.site];
    const request = { ...asked, userCode, grantId: orderedId(transaction.now), expiresAt, home };
    await transaction.patch(deviceLoginKind, idOf(userCode), { request, expiresAt });
    return {
      deviceCode: sealerOf(realm, 'device code').seal(realm.name, request),
      userCode,
      copy: home && sealerOf(realm, 'device link').seal(realm.name, request),
    };
  });
}

async function adopt(transaction: Transaction, request: DeviceRequest): Promise<void> {
  const { userCode, home = '', expiresAt } = request;
  if (!transaction.peers.includes(home) || expiresAt <= transaction.now) return;
  if (await transaction.knows(deviceLoginKind, idOf(userCode))) return;
  await transaction.weakly(() => transaction.patch(deviceLoginKind, idOf(userCode), { request, expiresAt }));
}

/** A user's code is short, and may be drawn again. The grant's id tells its logins apart. */
export type DeviceLoginName = Pick<DeviceRequest, 'userCode' | 'grantId'>;

async function find(records: Records, { userCode, grantId }: DeviceLoginName): Promise<DeviceLogin | undefined> {
  const login = await records.get(deviceLoginKind, idOf(userCode));
  return login?.request.grantId === grantId ? login : undefined;
}

function ifUndecided(login: DeviceLogin | undefined): DeviceRequest | undefined {
  return login && !login.approval && !login.denied ? login.request : undefined;
}

export async function findUndecided(records: Records, name: DeviceLoginName): Promise<DeviceRequest | undefined> {
  return ifUndecided(await find(records, name));
}

/** Looks up what a user typed, within the limit on guesses. */
export function guessUserCode(
  realm: Realm,
  source: string,
  typed: string,
  copy = '',
): Promise<DeviceRequest | 'wrong' | 'throttled'> {
  const carried = sealerOf(realm, 'device link').open(realm.name, copy);
  return realm.store.transact(async (transaction) => {
    if (carried) await adopt(transaction, carried);
    const request = ifUndecided(await transaction.get(deviceLoginKind, idOf(typed)));
    // A right guess is free, but writes the count too, so that it cannot slip through in a burst of wrong ones.
    const isAllowed = await isWithin(realm, transaction, `device codes ${source}`, WRONG_CODES, request ? 0 : 1);
    return isAllowed ? (request ?? 'wrong') : 'throttled';
  });
}

/** Tells whether the login was still waiting for it. */
export function approveDeviceLogin(
  realm: Realm,
  name: DeviceLoginName,
  { client, scopes, roles }: { client: Client; scopes: string[]; roles: string[] },
  { user, session, assurance }: SignedIn,
): Promise<boolean> {
  return realm.store.transact(async (transaction) => {
    if (!(await findUndecided(transaction, name))) return false;
    const roleKeys = realm.roleGraph.roles.keysOf(roles);
    const consent = client.consent ? await giveConsent(transaction, user.id, client, scopes, roleKeys) : undefined;
    const approval = {
      grantId: name.grantId,
      sessionId: session.id,
      assurance,
      scopes,
      consent,
      copy: copyOf(realm, session),
    };
    await transaction.patch(deviceLoginKind, idOf(name.userCode), { approval });
    return true;
  });
}

/** Tells whether the login was still waiting for it. */
export function denyDeviceLogin(realm: Realm, name: DeviceLoginName): Promise<boolean> {
  return realm.store.transact(async (transaction) => {
    if (!(await findUndecided(transaction, name))) return false;
    await transaction.patch(deviceLoginKind, idOf(name.userCode), { denied: true });
    return true;
  });
}

export function readDeviceCode(realm: Realm, text: string): DeviceRequest | undefined {
  return sealerOf(realm, 'device code').open(realm.name, text);
}

async function keepWaiting(transaction: Transaction, { id, polledAt }: DeviceLogin): Promise<Denial> {
  if (transaction.now - polledAt < POLL_INTERVAL - POLL_LEEWAY) {
    return { denied: 'The polls come too often.', error: 'slow_down' };
  }
  await transaction.patch(deviceLoginKind, id, { polledAt: transaction.now });
  return { denied: 'The user has yet to decide.', error: 'authorization_pending' };
}

export async function pollDeviceLogin(
  realm: Realm,
  client: Client,
  presented: { deviceCode: string; verifier: string | undefined },
): Promise<Access | Denial> {
  const request = readDeviceCode(realm, presented.deviceCode);
  if (request?.clientId !== client.id) return { denied: "The device_code is not valid, or is another client's." };
  if (!meetsChallenge(request.challenge, presented.verifier)) return { denied: 'The code_verifier does not match.' };
  const { grantId, home, expiresAt, nonce } = request;

  return realm.store.transact(async (transaction): Promise<Access | Denial> => {
    await adopt(transaction, request);
    const login = await find(transaction, request);
    if (!login) return { denied: 'The device_code has expired.', error: 'expired_token' };
    if (login.denied) return { denied: 'The login was refused.', error: 'access_denied' };
    if (login.approval?.grantId !== grantId) return keepWaiting(transaction, login);
    if (login.spent || !(await mayBeSpentHere(realm, { id: grantId, home, expiresAt }))) {
      return { denied: 'The device_code was already used.' };
    }
    await transaction.patch(deviceLoginKind, login.id, { spent: true });
    return { ...(await grantApproved(realm, transaction, client, login.approval)), nonce };
  });
}
