/** Writes the audit log of one realm at one site. */

import { typesOf, type Webhook } from '../../config/audit.js';
import { DEFAULT_RETENTION } from '../../config/audit-retention.js';
import { webhookResource } from '../../config/resources/webhook.js';
import { timestamp } from '../../config/values.js';
import type { MasterKey } from '../../crypto/master-key.js';
import { endOfSlice } from '../../queues/time-slice.js';
import type { Actor } from '../../store/actor.js';
import { newEventId } from '../../store/event-ids.js';
import type { RecordOf } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import type { SettingChange } from '../kinds/audit.js';
import { type AuditEvent, eventKind } from '../kinds/audit.js';
import { realmKind } from '../kinds/realm-record.js';
import { resourceKind } from '../kinds/resources.js';
import type { User } from '../kinds/users.js';
import { type PlainSettings, plainSettings } from '../resources/realm-settings.js';
import { Resources } from '../resources/resources.js';

export const WEBHOOK_JOB = 'webhook';
const MAX_CHANGES = 200;
const MAX_VALUE_LENGTH = 2048;
/** For what a caller sends unchecked, such as the name of its browser. */
const MAX_TEXT_LENGTH = 256;

export type NewEvent = Omit<AuditEvent, 'at'>;
export type EventRecord = RecordOf<typeof eventKind>;
export type ShownEvent = NewEvent & { id: string; at: string; realm: string };

export interface Delivery {
  webhook: string;
  eventId: string;
}

export function actorOf({ id, username }: User): Actor {
  return { type: 'user', id, name: username };
}

export function about(user: User | undefined): Pick<AuditEvent, 'userId' | 'username'> {
  return { userId: user?.id, username: user?.username };
}

function bounded(changes: SettingChange[]): SettingChange[] {
  const kept = changes.slice(0, MAX_CHANGES).map((change) => {
    const { key, action, from, to } = change;
    return JSON.stringify([from, to]).length > MAX_VALUE_LENGTH ? { key, action } : change;
  });
  return changes.length > MAX_CHANGES ? [...kept, { key: '*', action: 'changed' }] : kept;
}

/**
 * Who did it, and from where, comes from the transaction, unless the event says. Most events need no call of this,
 * since `change-events.ts` reads them off the transaction.
 */
export function recordEvent(transaction: Transaction, event: NewEvent): void {
  const { now, actor } = transaction;
  const known = actor && actor.type !== 'visitor' ? { type: actor.type, id: actor.id, name: actor.name } : undefined;
  transaction.create(eventKind, newEventId(now), {
    event: {
      ...event,
      at: now,
      actor: event.actor ?? known,
      ip: (event.ip ?? actor?.ip)?.slice(0, MAX_TEXT_LENGTH),
      userAgent: (event.userAgent ?? actor?.userAgent)?.slice(0, MAX_TEXT_LENGTH),
      requestId: actor?.requestId,
      changes: event.changes?.length ? bounded(event.changes) : undefined,
    },
  });
}

export function recordSingleSignOn(transaction: Transaction, user: User, more: Omit<NewEvent, 'type'>): void {
  recordEvent(transaction, { type: 'login.single_sign_on', actor: actorOf(user), ...about(user), ...more });
}

/** Those that the transaction has recorded so far. */
export function eventsIn(transaction: Transaction): EventRecord[] {
  return transaction.changes(eventKind).flatMap(({ before, after }) => (after && !before ? after : []));
}

function wants({ events }: Webhook, { type }: AuditEvent): boolean {
  return events?.some((pattern) => typesOf(pattern).includes(type)) ?? true;
}

/** How long a realm keeps its events, and where it sends them. */
export interface AuditSettings {
  settings: PlainSettings;
  webhooks?: Record<string, Webhook> | undefined;
}

async function auditSettingsIn(transaction: Transaction, masterKey: MasterKey): Promise<AuditSettings | undefined> {
  const record = await transaction.get(realmKind, transaction.realm);
  const webhooks = await Resources.of(transaction, masterKey).all(webhookResource);
  return (
    record && {
      settings: plainSettings(record),
      webhooks: Object.fromEntries(webhooks.map(({ name, settings }) => [name, settings])),
    }
  );
}

/**
 * The last step of a transaction that has events: it gives each its expiry, and a job for each webhook that wants it.
 *
 * @param loaded The realm, if this process has it, which saves a login from reading and unsealing its record.
 */
export async function dispatchEvents(
  transaction: Transaction,
  masterKey: MasterKey,
  loaded?: AuditSettings,
): Promise<void> {
  const events = eventsIn(transaction);
  if (events.length === 0) return;
  const isCurrent = !transaction.hasChanged(realmKind) && !transaction.hasChanged(resourceKind);
  const realm = loaded && isCurrent ? loaded : await auditSettingsIn(transaction, masterKey);
  const expiresAt = transaction.now + (realm?.settings.audit?.retention ?? DEFAULT_RETENTION);
  for (const { id, event } of events) {
    await endOfSlice();
    await transaction.patch(eventKind, id, { expiresAt });
    for (const [name, webhook] of Object.entries(realm?.webhooks ?? {})) {
      if (!wants(webhook, event)) continue;
      const payload: Delivery = { webhook: name, eventId: id };
      transaction.enqueue({ type: WEBHOOK_JOB, key: `${name}/${id}`, destination: name, payload });
    }
  }
}

/** As the API, an export and a webhook give it. */
export function showEvent(realm: string, { id, event: { at, ...event } }: EventRecord): ShownEvent {
  return { id, at: timestamp(at), realm, ...event };
}
