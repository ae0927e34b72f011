import { type EventType, typesOf } from '../../config/audit.js';
import { idBoundary } from '../../store/event-ids.js';
import { inByteOrder, mergePages, PAGE_BYTES, type Page } from '../../store/queries/page.js';
import type { Query } from '../../store/queries/rows.js';
import type { RealmStore } from '../../store/realm-store.js';
import { type AuditEvent, eventKind } from '../kinds/audit.js';
import type { EventRecord } from './events.js';

const EXACT_FIELDS = ['userId', 'clientId', 'sessionId', 'requestId', 'ip', 'reason'] as const;
const BATCH = 500;
/** For one page. A filter that no index serves may match nothing among millions. */
const MAX_EXAMINED = 5000;

export type EventFilter = { [Field in (typeof EXACT_FIELDS)[number] | 'actorId']?: string | undefined } & {
  /** A pattern such as `login.*`, or a list of types. */
  type?: string | EventType[] | undefined;
  from?: number | undefined;
  to?: number | undefined;
};

export interface EventPage {
  events: EventRecord[];
  /** Where the search goes on, if it is not at its end. */
  next: string | undefined;
}

function typesIn({ type }: EventFilter): EventType[] | undefined {
  return typeof type === 'string' ? typesOf(type) : type;
}

/** Ranges of indexes that hold every match between them. */
function rangesFor(filter: EventFilter): Query<'type' | 'user_id' | 'actor_id'>['where'][] {
  const { userId, actorId } = filter;
  if (userId !== undefined) return [{ user_id: userId }];
  if (actorId !== undefined) return [{ actor_id: actorId }, { user_id: actorId }];
  return typesIn(filter)?.map((type) => ({ type })) ?? [{}];
}

function matcher(filter: EventFilter): (event: AuditEvent) => boolean {
  const types = typesIn(filter);
  return (event) =>
    (types?.includes(event.type) ?? true) &&
    (filter.actorId === undefined || filter.actorId === event.actor?.id) &&
    EXACT_FIELDS.every((field) => filter[field] === undefined || filter[field] === event[field]);
}

async function readBatch(
  store: RealmStore,
  filter: EventFilter,
  after: string,
  limit: number,
): Promise<Page<EventRecord>> {
  const pages = await Promise.all(rangesFor(filter).map((where) => store.page(eventKind, { where, after, limit })));
  return mergePages(pages, (first, second) => inByteOrder(first.id, second.id), limit);
}

/** The newest first. The work is bounded, so a page may be short, or empty, and still have a next one. */
export async function searchEvents(
  store: RealmStore,
  filter: EventFilter,
  { cursor = '', limit }: { cursor?: string | undefined; limit: number },
): Promise<EventPage> {
  const { from = 0, to } = filter;
  const matches = matcher(filter);
  const events: EventRecord[] = [];
  let next = to !== undefined && idBoundary(to) > cursor ? idBoundary(to) : cursor;
  let [examined, bytes] = [0, 0];
  while (examined < MAX_EXAMINED && bytes < PAGE_BYTES) {
    // The first batch is all that most searches need.
    const batch = await readBatch(store, filter, next, examined === 0 ? limit + 1 : BATCH);
    examined += batch.items.length;
    bytes += batch.bytes;
    for (const record of batch.items) {
      if (record.event.at < from) return { events, next: undefined };
      if (matches(record.event)) {
        if (events.length === limit) return { events, next };
        events.push(record);
      }
      next = record.id;
    }
    if (batch.isLast) return { events, next: undefined };
  }
  return { events, next };
}
