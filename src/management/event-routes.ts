import { z } from 'zod';
import { timestamp } from '../config/values.js';
import { activityOf } from '../realms/audit/activity.js';
import { searchEvents } from '../realms/audit/event-search.js';
import { showEvent } from '../realms/audit/events.js';
import type { Realms } from '../realms/registry/realms.js';
import { Failure } from '../telemetry/errors.js';
import { maySee } from './callers.js';
import { EXPORT_FORMATS, sendEvents } from './event-export.js';
import { activityQuery, activityReply, eventFilter, eventReply } from './event-replies.js';
import { pageQuery } from './input.js';
import { listReply } from './replies.js';
import type { ApiCaller } from './route.js';
import { type Route, route } from './route.js';

/** The realms to count, unless it is all of them. */
async function countedRealms(
  realms: Realms,
  caller: ApiCaller,
  named: string | undefined,
): Promise<readonly string[] | undefined> {
  if (named === undefined) return caller.readsAll ? undefined : caller.adminOf;
  if (!maySee(caller, named)) throw new Failure('forbidden', 'forbidden', 'None of your roles allows this.');
  return [(await realms.get(named)).name];
}

export function eventRoutes(realms: Realms): Route[] {
  return [
    route({
      method: 'GET',
      path: '/realms/:realm/events',
      summary: "Search this site's audit events, the newest first. A page may be short and still have a next one",
      query: z.strictObject({ ...eventFilter.shape, ...pageQuery.shape }),
      reply: listReply(eventReply),
      async handle({ realm: { name, store }, query: { limit, cursor, ...filter } }) {
        const { events, next } = await searchEvents(store, filter, { limit, cursor });
        return {
          items: events.map((record) => showEvent(name, record)),
          next: next === undefined ? null : Buffer.from(next).toString('base64url'),
        };
      },
    }),
    route({
      method: 'GET',
      path: '/realms/:realm/events/export',
      summary: 'Download all the events that match, as CSV or JSON lines',
      query: z.strictObject({ ...eventFilter.shape, format: z.enum(['csv', 'jsonl']).default('csv') }),
      isSlow: true,
      streams: Object.values(EXPORT_FORMATS).map(({ type }) => type),
      handle: ({ realm, query: { format, ...filter }, reply }) => sendEvents(reply, realm.store, filter, format),
    }),
    route({
      method: 'GET',
      path: '/activity',
      summary: "Count this site's logins by minute and by realm",
      access: 'filtered',
      query: activityQuery,
      reply: activityReply,
      async handle({ caller, query }) {
        const counted = await countedRealms(realms, caller, query.realm);
        const { minutes, unavailableShards, ...rest } = await activityOf(realms.shards, query.minutes, counted);
        return {
          ...rest,
          minutes: minutes.map((minute) => ({ ...minute, at: timestamp(minute.at) })),
          unavailableShards: unavailableShards.length > 0 ? unavailableShards : undefined,
        };
      },
    }),
  ];
}
