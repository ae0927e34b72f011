/** The audit log's records. They stay at their site. */
import type { EventType } from '../../config/audit.js';
import type { Actor } from '../../store/actor.js';
import { value } from '../../store/records/fields.js';
import { defineKind } from '../../store/records/kind.js';

/** The protocol and the client through which a user signed in. */
export interface Via {
  protocol?: 'oidc' | 'saml' | 'device' | 'account' | 'password' | 'token_exchange' | 'legacy' | 'keycloak' | undefined;
  clientId?: string | undefined;
}

/** A secret has neither `from` nor `to`. */
export interface SettingChange {
  key: string;
  action: 'added' | 'changed' | 'removed';
  from?: unknown;
  to?: unknown;
}

export interface AuditEvent extends Via, Pick<Actor, 'ip' | 'userAgent' | 'requestId'> {
  type: EventType;
  at: number;
  actor?: Pick<Actor, 'type' | 'id' | 'name'> | undefined;
  /** Whom it is about. */
  userId?: string | undefined;
  username?: string | undefined;
  sessionId?: string | undefined;
  /** Of the role, group, consumer or key. */
  name?: string | undefined;
  /** Of the client, role, group or consumer. A later one of the same name has another. */
  uid?: string | undefined;
  methods?: string[] | undefined;
  provider?: string | undefined;
  reason?: string | undefined;
  changes?: SettingChange[] | undefined;
  /** Set if it stands for that many failures, which were not recorded one by one. */
  count?: number | undefined;
  /** Where the change came from, or whose value was chosen. */
  site?: string | undefined;
  record?: string;
  field?: string;
}

export const eventKind = defineKind({
  table: 'events',
  fields: { event: value<AuditEvent>() },
  columns: {
    type: ({ event }) => event.type,
    user_id: ({ event }) => event.userId,
    // Users' own doings are found by `user_id`, which spares each login a write to this index.
    actor_id: ({ event }) => (event.actor?.id === event.userId ? undefined : event.actor?.id),
    weight: ({ event }) => String(event.count ?? 1),
  },
});

/** How far a database's journal has been counted. */
export interface Bookmark {
  cursor: string;
  /** A cursor means nothing in a database that was restored, which has another writer. */
  writer: string;
  at: number;
}

/** The counts are columns, which `store/tallies.ts` writes. One more record, in no realm, holds the bookmark. */
export const tallyKind = defineKind({ table: 'tallies', fields: { bookmark: value<Bookmark | undefined>() } });
