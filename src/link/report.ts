/** What each process tells the site about itself. A gateway sends it over the link. */
import { z } from 'zod';
import { SECOND } from '../config/values.js';
import { exceptionGroup, MAX_PENDING_GROUPS } from '../telemetry/exceptions.js';

/** Traffic is counted in steps of this length. Step 0 began in 1970, so all nodes' steps line up. */
export const STEP = 15 * SECOND;
export const STEPS = 60;
/** The steps of the last minute, from which alerts are raised. */
export const RECENT_STEPS = 4;

/**
 * How many of each thing a report may hold. A process that has more reports those in the worst state, and then the
 * busiest.
 */
export const MOST = { series: 50, tenants: 200, endpoints: 10, upstreams: 50, shards: 100, stops: 10, characters: 300 };

const text = z.string().max(MOST.characters);
const amount = z.int().nonnegative();
const moment = amount.max(8e15);
const points = z.array(amount).length(STEPS);

/** It ends with the step in which the report was made. */
const series = z.object({ requests: points, refused: points, errors: points });
const namedSeries = series.extend({ name: text, realm: text.nullable() });

const tenant = z.object({
  realm: text,
  purpose: text,
  queued: amount,
  inFlight: amount,
  /** These two are of the last minute. */
  calls: amount,
  failures: amount,
  lastFault: text.nullable(),
  /** How long calls have been in flight with none of them ending. */
  stalledSeconds: amount,
  /** The level is 0 closed, 1 suspect, 2 open. */
  endpoints: z.array(z.object({ name: text, level: amount.max(2) })).max(MOST.endpoints),
});

export const nodeReport = z.object({
  id: z.uuid(),
  name: text,
  roles: z.array(z.enum(['identity', 'gateway'])).max(2),
  version: text,
  startedAt: moment,
  at: moment,
  /** Set in the last report of a process that was asked to stop. */
  hasStopped: z.boolean(),
  /** The ids of earlier processes in its place that were asked to stop, but whose last report was not stored. */
  stoppedUnheard: z.array(z.uuid()).max(MOST.stops),
  /** The roles that cannot serve. */
  unready: z.array(z.enum(['identity', 'gateway'])).max(2),
  faults: z.array(text).max(10),
  battery: z.object({ on: z.boolean(), until: moment, setAt: moment, mode: z.enum(['manual', 'auto']).optional() }),
  shardsDown: z.array(text).max(MOST.shards),
  // The next six fields are optional, since the first release does not send them.
  /** The shards in `shardsDown` that answer, but that this process may not use. */
  shardsRefused: z.array(text).max(MOST.shards).optional(),
  writeFaults: z
    .array(z.object({ shard: text, cause: text }))
    .max(MOST.shards)
    .optional(),
  /** By how many seconds the gateway's clock is ahead of identity's, and identity's is ahead of its database's. */
  clockAhead: z.object({ gateway: z.number(), identity: z.number() }).optional(),
  hasExpiredCertificate: z.boolean().optional(),
  isStateUnsaved: z.boolean().optional(),
  isKeyLost: z.boolean().optional(),
  isFeedDown: z.boolean(),
  isRedisDown: z.boolean(),
  missingWorkers: amount,
  /** Those whose breaker is open or whose health check fails, once for each of their routes. */
  upstreamsDown: z.array(z.object({ route: text, upstream: text, isLast: z.boolean() })).max(MOST.upstreams),
  total: series,
  routes: z.array(namedSeries).max(MOST.series),
  consumers: z.array(namedSeries).max(MOST.series),
  tenants: z.array(tenant).max(MOST.tenants),
});

export const delivery = z.object({
  report: nodeReport,
  /** A batch is sent unchanged until it is stored. Its number keeps a repeat from being counted twice. */
  batch: z.object({ number: amount, exceptions: z.array(exceptionGroup).max(MAX_PENDING_GROUPS) }),
});

export type Series = z.output<typeof series>;
export type NamedSeries = z.output<typeof namedSeries>;
export type TenantReport = z.output<typeof tenant>;
export type NodeReport = z.output<typeof nodeReport>;
export type Delivery = z.output<typeof delivery>;
