/** Keycloak's two lists of events, read from this site's audit log. */

import { z } from 'zod';
import type { EventType } from '../../config/audit.js';
import { matcherOf } from '../../config/claim-pattern.js';
import { clientResource } from '../../config/resources/client.js';
import { settingsResource } from '../../config/resources/settings.js';
import { label } from '../../config/values.js';
import { ADMIN_EVENT_TYPES, showAdminEvents, showUserEvents, USER_EVENT_TYPES } from '../../keycloak/show/event.js';
import type { Route } from '../../management/route.js';
import { type EventFilter, searchEvents } from '../../realms/audit/event-search.js';
import type { EventRecord } from '../../realms/audit/events.js';
import { waitForTurn } from '../../realms/limits/realm-turns.js';
import type { Realm } from '../../realms/realm.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import { readResources } from '../../realms/setup/edit.js';
import { Failure } from '../../telemetry/errors.js';
import { pagingQuery, period, windowOf } from '../query.js';
import { adminRoute, REALM } from '../route.js';

const USUAL_MAX = 100;
const MAX_PAGE = 1000;
const MAX_EVENTS = 10_000;
/** Each examines up to 5,000 events. */
const MAX_PAGES = 20;

const text = label.optional().transform((given) => given || undefined);
const several = z
  .preprocess((given) => (given === undefined ? [] : [given].flat()), z.array(label).max(200))
  .default([]);

const eventQuery = pagingQuery.extend({
  dateFrom: period.optional(),
  dateTo: period.optional(),
  direction: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['asc', 'desc']))
    .default('desc'),
});

function isAmong(wanted: string[], value: string): boolean {
  return wanted.length === 0 || wanted.includes(value);
}

/** The log is read from its newest event back, so the oldest come first only once all that match are known. */
async function listEvents<Shown>(
  realm: Realm,
  query: z.output<typeof eventQuery>,
  filter: EventFilter,
  show: (record: EventRecord, realmId: string) => Shown[] | Promise<Shown[]>,
): Promise<Shown[]> {
  const [start, end] = windowOf(query, USUAL_MAX);
  const needed = query.direction === 'asc' ? Number.POSITIVE_INFINITY : end;
  const { uid } = (await readResources(realm, (resources) => resources.get(settingsResource))).record;
  const bounded = { ...filter, from: query.dateFrom?.start, to: query.dateTo?.end };
  const found: Shown[] = [];
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES && found.length <= MAX_EVENTS; pages++) {
    const limit = pages === 0 ? Math.min(Math.max(needed, 1), MAX_PAGE) : MAX_PAGE;
    const { events, next } = await searchEvents(realm.store, bounded, { cursor, limit });
    for (const record of events) found.push(...(await show(record, uid)));
    if (next === undefined || found.length >= needed) {
      return (query.direction === 'asc' ? found.reverse() : found).slice(start, end);
    }
    cursor = next;
    await waitForTurn(realm.name);
  }
  const message = 'This search goes through too many events. Narrow it with dateFrom and dateTo, or by user.';
  throw new Failure('invalid', 'list_too_long', message);
}

/** Finds the id of the realm's client whose service account caused an event. It reads each client once. */
function clientFinder(realm: Realm): (record: EventRecord) => Promise<string | undefined> {
  const clients = new Map<string, Resource | undefined>();
  return async ({ event: { actor } }) => {
    const name = actor?.type === 'service-account' ? actor.name : undefined;
    if (name === undefined) return undefined;
    if (!clients.has(name)) {
      clients.set(name, await readResources(realm, (resources) => resources.find(clientResource, name)));
    }
    // An operators' client may have the same name.
    const { serviceAccountId, uid } = clients.get(name)?.record ?? {};
    return serviceAccountId === actor?.id ? uid : undefined;
  };
}

export const eventRoutes: Route[] = [
  adminRoute({
    method: 'GET',
    path: `${REALM}/events`,
    query: eventQuery.extend({ type: several, client: text, user: text, ipAddress: text }),
    handle({ realm, query }) {
      const isWanted = (type: string): boolean => isAmong(query.type, type);
      const type = Object.entries(USER_EVENT_TYPES).flatMap(([own, types]) => (types?.some(isWanted) ? own : []));
      const filter = { type: type as EventType[], clientId: query.client, userId: query.user, ip: query.ipAddress };
      return listEvents(realm, query, filter, (record, realmId) =>
        showUserEvents(record, realmId).filter((event) => isWanted(event.type)),
      );
    },
  }),
  adminRoute({
    method: 'GET',
    path: `${REALM}/admin-events`,
    query: eventQuery.extend({
      operationTypes: several,
      resourceTypes: several,
      resourcePath: text,
      authRealm: text,
      authClient: text,
      authUser: text,
      authIpAddress: text,
    }),
    handle({ realm, query }) {
      const { operationTypes, resourceTypes, authRealm, authClient } = query;
      const fitsPath = matcherOf(query.resourcePath ?? '*');
      const filter = { type: ADMIN_EVENT_TYPES, actorId: query.authUser, ip: query.authIpAddress };
      const clientOf = clientFinder(realm);
      return listEvents(realm, query, filter, async (record, realmId) =>
        showAdminEvents(record, realmId, await clientOf(record)).filter(
          ({ operationType, resourceType, resourcePath = '', authDetails }) =>
            isAmong(operationTypes, operationType) &&
            isAmong(resourceTypes, resourceType) &&
            fitsPath(resourcePath) &&
            (authRealm === undefined || authRealm === authDetails.realmId) &&
            (authClient === undefined || authClient === authDetails.clientId),
        ),
      );
    },
  }),
  ...(['events', 'admin-events'] as const).map((list) =>
    adminRoute({
      method: 'DELETE',
      path: `${REALM}/${list}`,
      async handle() {
        const reason = 'The audit log holds admins to account, so nobody can delete from it';
        throw new Failure('forbidden', 'log_is_permanent', `${reason}. Events expire after audit.retention.`);
      },
    }),
  ),
];
