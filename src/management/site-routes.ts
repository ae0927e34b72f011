import { z } from 'zod';
import { realmName } from '../config/values.js';
import { optionalText, texts, time } from '../http/reply-fields.js';
import { listConflicts } from '../realms/merging/conflicts.js';
import { resolveAllConflicts, resolveConflict } from '../realms/merging/resolve-conflicts.js';
import type { Realms } from '../realms/registry/realms.js';
import type { Sites } from '../sites/sites.js';
import { statusOf } from '../sites/status.js';
import type { RecordKey } from '../store/queries/conflicted.js';
import { pageQuery } from './input.js';
import { listReply } from './replies.js';
import { type Route, route } from './route.js';

const conflictsQuery = pageQuery.extend({ realm: realmName.optional() });
const choice = z.strictObject({ site: z.string().max(100).optional() });
const choiceForAll = choice.extend({ realm: realmName.optional() });

/** A cursor is a realm's name, a table and an id, on a line each. */
function positionIn(cursor: string): RecordKey {
  const [realm = '', table = '', ...id] = cursor.split('\n');
  return { realm, table, id: id.join('\n') };
}

const siteLinkView = z.object({
  site: z.string(),
  shard: z.string(),
  state: z.string(),
  detail: optionalText,
  inTouch: z.boolean(),
  lagSeconds: z.number().nullable(),
  backlog: z.object({ unmerged: z.number(), unsentBytes: z.number().nullable() }),
  setAside: z.number(),
  samePartitionSettings: z.boolean(),
});

const sitesView = listReply(siteLinkView).extend({
  site: optionalText,
  shards: z.array(
    z.object({
      shard: z.string(),
      serves: z.enum(['everything', 'reads', 'nothing']),
      behind: z.unknown(),
      hasMajority: z.boolean(),
    }),
  ),
  setAside: z.array(
    z.object({ site: z.string(), kind: z.string(), realm: z.string(), id: z.string(), reason: z.string() }),
  ),
});

export const conflictView = z.object({
  id: z.string(),
  realm: z.string(),
  kind: z.string(),
  record: z.string(),
  name: z.string(),
  field: z.string(),
  member: z.string().optional(),
  values: z.array(z.object({ site: z.string(), at: time, value: z.unknown() })),
  holds: z.unknown(),
  decidedBy: z.enum(['safe-side', 'policy', 'earliest-claim']),
});

export function siteRoutes(realms: Realms, sites: Sites): Route[] {
  return [
    route({
      method: 'GET',
      path: '/sites',
      summary: "Show each link's state, lag and backlog",
      reply: sitesView,
      handle: async () => ({ ...(await statusOf(sites.all)), next: null }),
    }),
    route({
      method: 'GET',
      path: '/conflicts',
      summary: 'List values that sites wrote concurrently',
      query: conflictsQuery,
      reply: listReply(conflictView),
      async handle({ query: { realm, limit, cursor } }) {
        // An empty list for a mistyped name would look like good news.
        if (realm !== undefined) await realms.get(realm);
        const after = cursor ? positionIn(cursor) : undefined;
        const { items, last, unavailableShards } = await listConflicts(realms, { realm, after, limit });
        return {
          items: items.map(({ conflict }) => conflict),
          next: last ? Buffer.from([last.realm, last.table, last.id].join('\n')).toString('base64url') : null,
          unavailableShards: unavailableShards.length > 0 ? unavailableShards : undefined,
        };
      },
    }),
    route({
      method: 'POST',
      path: '/conflicts/resolve',
      summary: 'Resolve all conflicts, or those of one realm',
      body: choiceForAll,
      reply: z.object({ resolved: z.int(), left: z.array(z.unknown()), unavailableShards: texts.optional() }),
      async handle({ body, caller }) {
        if (body.realm !== undefined) await realms.get(body.realm);
        return resolveAllConflicts(realms, body, caller.actor);
      },
    }),
    route({
      method: 'POST',
      path: '/conflicts/:id/resolve',
      summary: "Keep the value that holds, or take one site's",
      body: choice,
      handle: ({ params, body, caller }) => resolveConflict(realms, params.id, body.site, caller.actor),
    }),
  ];
}
