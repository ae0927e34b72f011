/**
 * Reads a transaction's events off the records that it changes, so that no route can forget one. Each function names the
 * fields that it shows. A field that is added to a record, and may be a secret, is therefore not shown by accident.
 */

import { isDeepStrictEqual } from 'node:util';
import type { Written } from '../../config/as-written.js';
import { resourceEventType } from '../../config/audit.js';
import { clientResource } from '../../config/resources/client.js';
import { timestamp } from '../../config/values.js';
import type { MasterKey } from '../../crypto/master-key.js';
import type { AnyKind } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import type { SettingChange } from '../kinds/audit.js';
import { isDeleting, realmKind } from '../kinds/realm-record.js';
import { kindIn, resourceId, resourceKind } from '../kinds/resources.js';
import { type Consent, consentKind, deviceLoginKind, failureKind, grantKind, sessionKind } from '../kinds/sessions.js';
import { keyKind } from '../kinds/signing-keys.js';
import { type Factor, factorKind, identityKind, type User, userKind } from '../kinds/users.js';
import { userOfCount } from '../limits/lockout.js';
import { type ResourceChange, resourceChanges, settingChanges } from '../resources/diff.js';
import { Resources } from '../resources/resources.js';
import { HELD_KINDS } from '../resources/user-holders.js';
import { isBehindEpochs } from '../revocations/epochs.js';
import { about, eventsIn, type NewEvent } from './events.js';

type Reader = (transaction: Transaction, masterKey: MasterKey) => NewEvent[] | Promise<NewEvent[]>;

const VERBS = { added: 'created', changed: 'updated', disabled: 'updated', deleted: 'deleted' } as const;
const DISABLED: SettingChange = { key: 'enabled', action: 'changed', from: true, to: false };

function eventsOfChange({ definition, name, formerName, action, settings }: ResourceChange, uid?: string): NewEvent[] {
  const subject = { name, uid, clientId: definition === clientResource ? name : undefined };
  const events: NewEvent[] = [];
  if (formerName !== undefined) {
    const changes = settingChanges({ name: formerName }, { name });
    events.push({ type: resourceEventType(definition, 'renamed'), ...subject, changes });
  }
  if (action !== 'changed' || settings.length > 0) {
    const changes = action === 'disabled' ? [DISABLED, ...settings] : settings;
    events.push({ type: resourceEventType(definition, VERBS[action]), ...subject, changes });
  }
  return events;
}

async function resourceEvents(transaction: Transaction, masterKey: MasterKey): Promise<NewEvent[]> {
  const records = transaction.changes(resourceKind).flatMap(({ before, after }) => after ?? before ?? []);
  const uids = new Map(records.map(({ id, identity, uid }) => [resourceId(kindIn(id), identity.name), uid]));
  return (await resourceChanges(Resources.of(transaction, masterKey))).flatMap((change) =>
    eventsOfChange(change, uids.get(resourceId(change.definition.kind, change.name))),
  );
}

function realmEvents(transaction: Transaction): NewEvent[] {
  return transaction
    .changes(realmKind)
    .filter(({ before, after }) => before && !isDeepStrictEqual(before.epoch, after?.epoch))
    .map(() => ({ type: 'realm.signed_out' }));
}

function keyEvents(transaction: Transaction): NewEvent[] {
  return transaction.changes(keyKind).flatMap(({ id: name, before, after }): NewEvent[] => {
    if (!after) return [{ type: 'key.deleted', name }];
    if (before) return after.withdrawn && !before.withdrawn ? [{ type: 'key.withdrawn', name }] : [];
    const { algorithm, signsFrom } = after.pair;
    return [{ type: 'key.created', name, changes: settingChanges({}, { algorithm, signsFrom: timestamp(signsFrom) }) }];
  });
}

/** @param before Missing, like `after`, if the user did not exist. */
function lifeEvents(before: Written | undefined, after: Written | undefined): NewEvent[] {
  const changes = settingChanges(before ?? {}, after ?? {});
  const verb = before && after ? 'updated' : after ? 'created' : 'deleted';
  return changes.length > 0 ? [{ type: `user.${verb}`, changes }] : [];
}

function listed(items: string[]): string[] | undefined {
  return items.length > 0 ? items.toSorted() : undefined;
}

/** A user's roles and groups by name. A list that the transaction leaves as it is shows in no event, and is not read. */
async function heldNames(resources: Resources, user: User, other: User | undefined): Promise<Written> {
  const entries = HELD_KINDS.filter((kind) => !isDeepStrictEqual(user[kind], other?.[kind])).map(async (kind) => [
    kind,
    listed(await Promise.all(user[kind].map((key) => resources.lastNameOf(kind, key)))),
  ]);
  return Object.fromEntries(await Promise.all(entries));
}

async function userFields(
  resources: Resources,
  user: User | undefined,
  other: User | undefined,
): Promise<Written | undefined> {
  if (!user) return undefined;
  return {
    username: user.username,
    email: user.email?.address,
    emailVerified: user.email?.verified,
    firstName: user.firstName,
    lastName: user.lastName,
    enabled: user.enabled,
    ...(await heldNames(resources, user, other)),
    attributes: user.attributes,
    secondFactors: listed(user.secondFactors),
    requiredActions: listed(user.requiredActions),
    delegated: user.delegated ? true : undefined,
  };
}

/** A new hash of the same password keeps its `setAt`. */
function hasNewPassword({ password: before }: User, { password: after }: User): boolean {
  return before?.setAt !== after?.setAt || (before === undefined) !== (after === undefined);
}

async function userEvents(transaction: Transaction, masterKey: MasterKey): Promise<NewEvent[]> {
  const resources = Resources.of(transaction, masterKey);
  const all = transaction.changes(userKind).map(async ({ before, after }) => {
    const events = lifeEvents(await userFields(resources, before, after), await userFields(resources, after, before));
    if (before && after && hasNewPassword(before, after)) events.push({ type: 'credential.password_changed' });
    if (before && after && !isDeepStrictEqual(before.epoch, after.epoch)) events.push({ type: 'user.signed_out' });
    return events.map((event) => ({ ...event, ...about(after ?? before) }));
  });
  return (await Promise.all(all)).flat();
}

function factorFields(factor: Factor | undefined): Written {
  return { type: factor?.credential.type, label: factor?.label };
}

function factorEvents(transaction: Transaction): NewEvent[] {
  return transaction.changes(factorKind).flatMap(({ id: name, before, after }): NewEvent[] => {
    const changes = settingChanges(factorFields(before), factorFields(after));
    if (changes.length === 0) return [];
    const verb = before && after ? 'renamed' : after ? 'added' : 'removed';
    return [{ type: `credential.factor_${verb}`, name, userId: (after ?? before)?.userId, changes }];
  });
}

function federatedIdentityEvents(transaction: Transaction): NewEvent[] {
  return transaction.changes(identityKind).flatMap(({ before, after }): NewEvent[] => {
    if (before?.identity.userId === after?.identity.userId) return [];
    const sides = [
      ['credential.provider_unlinked', before],
      ['credential.provider_linked', after],
    ] as const;
    return sides.flatMap(([type, link]) =>
      link ? { type, userId: link.identity.userId, provider: link.identity.alias, name: link.identity.subject } : [],
    );
  });
}

async function consentFields(resources: Resources, consent: Consent | undefined): Promise<Written> {
  const roles = await Promise.all((consent?.given?.roles ?? []).map((key) => resources.lastNameOf('roles', key)));
  return { scopes: consent?.given?.scopes, roles: listed(roles) };
}

async function consentEvents(transaction: Transaction, masterKey: MasterKey): Promise<NewEvent[]> {
  const resources = Resources.of(transaction, masterKey);
  const events = transaction.changes(consentKind).map(async ({ before, after }): Promise<NewEvent[]> => {
    const changes = settingChanges(await consentFields(resources, before), await consentFields(resources, after));
    if (!after || changes.length === 0) return [];
    return [{ type: after.given ? 'consent.given' : 'consent.withdrawn', ...after.parties, changes }];
  });
  return (await Promise.all(events)).flat();
}

/** A user's own login forgets their failures too, which is no event. */
function unlockEvents(transaction: Transaction): NewEvent[] {
  if (['visitor', 'user'].includes(transaction.actor?.type ?? 'visitor')) return [];
  const userIds = transaction
    .changes(failureKind)
    .filter(({ before, after }) => before && after && after.baseline > before.baseline)
    .map(({ id }) => userOfCount(id));
  return [...new Set(userIds)].map((userId) => ({ type: 'user.unlocked', userId }));
}

async function sessionEvents(transaction: Transaction): Promise<NewEvent[]> {
  const loggedOut = eventsIn(transaction).flatMap(({ event }) =>
    event.type === 'session.logout' ? event.sessionId : [],
  );
  const events: NewEvent[] = [];
  for (const { id: sessionId, before, after } of transaction.changes(sessionKind)) {
    // A session that a raised epoch had already ended is only being cleaned up, which is no event.
    if (!before || after || (await isBehindEpochs(transaction, before))) continue;
    if (!loggedOut.includes(sessionId)) events.push({ type: 'session.ended', sessionId, userId: before.start.userId });
  }
  return events;
}

async function grantEvents(transaction: Transaction): Promise<NewEvent[]> {
  const events: NewEvent[] = [];
  for (const { before, after } of transaction.changes(grantKind)) {
    if (!before || after) continue;
    const { sessionId, clientId } = before.terms;
    const session =
      (await transaction.get(sessionKind, sessionId)) ??
      transaction.changes(sessionKind).find(({ id }) => id === sessionId)?.before;
    events.push({ type: 'session.token_revoked', sessionId, clientId, userId: session?.start.userId });
  }
  return events;
}

async function deviceEvents(transaction: Transaction): Promise<NewEvent[]> {
  const events: NewEvent[] = [];
  for (const { before, after } of transaction.changes(deviceLoginKind)) {
    if (!after?.approval || before?.approval) continue;
    const { sessionId } = after.approval;
    const userId = (await transaction.get(sessionKind, sessionId))?.start.userId;
    events.push({
      type: 'login.device_approved',
      protocol: 'device',
      clientId: after.request.clientId,
      sessionId,
      userId,
    });
  }
  return events;
}

const READERS: [kinds: AnyKind[], read: Reader][] = [
  [[realmKind, resourceKind], resourceEvents],
  [[realmKind], realmEvents],
  [[keyKind], keyEvents],
  [[userKind], userEvents],
  [[factorKind], factorEvents],
  [[identityKind], federatedIdentityEvents],
  [[consentKind], consentEvents],
  [[failureKind], unlockEvents],
  [[sessionKind], sessionEvents],
  [[grantKind], grantEvents],
  [[deviceLoginKind], deviceEvents],
];

async function withUsername(transaction: Transaction, event: NewEvent): Promise<NewEvent> {
  if (event.userId === undefined || event.username !== undefined) return event;
  return { ...event, username: (await transaction.get(userKind, event.userId))?.username };
}

export async function changeEvents(transaction: Transaction, masterKey: MasterKey): Promise<NewEvent[]> {
  // A realm's log is deleted with it, and each step of that writes the realm's record.
  if (transaction.changes(realmKind).some(({ after }) => !after || isDeleting(after))) return [];
  const events: NewEvent[][] = [];
  for (const [kinds, read] of READERS) {
    if (kinds.some((kind) => transaction.hasChanged(kind))) events.push(await read(transaction, masterKey));
  }
  return Promise.all(events.flat().map((event) => withUsername(transaction, event)));
}
