import { z } from 'zod';
import { realmName, timestamp } from '../config/values.js';
import { optionalText, time } from '../http/reply-fields.js';
import type { Realms } from '../realms/registry/realms.js';
import type { FailedJobQuery } from '../store/jobs/jobs.js';
import { inByteOrder } from '../store/queries/page.js';
import { Failure } from '../telemetry/errors.js';
import { listOf, pageQuery } from './input.js';
import { listReply } from './replies.js';
import { type Route, route } from './route.js';

const jobsQuery = pageQuery.extend({
  realm: realmName.optional(),
  state: z.enum(['dead', 'retrying']).default('dead'),
});

/** A cursor is a realm's name and a job's id, on a line each. */
function positionIn(cursor: string): FailedJobQuery['after'] {
  const [realm = '', ...id] = cursor.split('\n');
  return { realm, id: id.join('\n') };
}

export const jobView = z.object({
  realm: z.string(),
  id: z.string(),
  type: z.string(),
  state: z.enum(['dead', 'retrying']),
  attempts: z.int(),
  lastError: optionalText,
  at: time.describe('When it died, or when it is tried next.'),
});

export function jobRoutes(realms: Realms): Route[] {
  return [
    route({
      method: 'GET',
      path: '/jobs',
      summary: 'List failed jobs',
      query: jobsQuery,
      reply: listReply(jobView),
      async handle({ query: { realm, state, limit, cursor } }) {
        // An empty list for a mistyped name would look like good news.
        if (realm !== undefined) await realms.get(realm);
        const asked = { realm, state, after: cursor ? positionIn(cursor) : undefined, limit: limit + 1 };
        const { items, unavailable } = await realms.shards.gather(({ jobs }) => jobs.failed(asked));
        items.sort((first, second) => inByteOrder(first.realm, second.realm) || inByteOrder(first.id, second.id));
        const shown = items.map((job) => ({ ...job, state, at: timestamp(job.at) }));
        return listOf(
          { items: shown, isLast: shown.length <= limit },
          limit,
          (job) => `${job.realm}\n${job.id}`,
          unavailable,
        );
      },
    }),
    route({
      method: 'POST',
      path: '/realms/:realm/jobs/:id/retry',
      summary: 'Make a failed job due now',
      access: 'operators',
      async handle({ realm, params }) {
        if (await (await realms.shards.find(realm.name))?.shard.jobs.retry(realm.name, params.id)) return;
        throw new Failure('not-found', 'unknown_job', 'The realm has no such job that is dead or waits for a retry.');
      },
    }),
    route({
      method: 'DELETE',
      path: '/realms/:realm/jobs/:id',
      summary: 'Discard a dead job',
      access: 'operators',
      async handle({ realm, params }) {
        if (await (await realms.shards.find(realm.name))?.shard.jobs.discardDead(realm.name, params.id)) return;
        throw new Failure('not-found', 'unknown_job', 'The realm has no such dead job.');
      },
    }),
  ];
}
