/** The replies of `/overview` and `/status`, and the items of `/errors`. `DELETE /errors/{fingerprint}` dismisses one. */
import { z } from 'zod';
import { optionalText, texts, time } from '../http/reply-fields.js';
import { batteryView } from './battery.js';

const alertView = z.object({
  severity: z.enum(['critical', 'warning']).describe('`critical`: requests or logins are failing now.'),
  code: z.string().describe('Stable, for programs.'),
  subject: z.object({
    type: z.enum(['tenant', 'service', 'site', 'shard', 'node', 'jobs', 'battery', 'errors']),
    name: z.string().describe('The realm, route, site, shard, node or type of job. Empty if there is only one.'),
  }),
  realm: optionalText.describe('The realm that it concerns, if it is just one.'),
  summary: z.string(),
  advice: z.string().describe('What to do.'),
});

export const nodeView = z.object({
  id: z.string().describe('New at each start.'),
  name: z.string().describe("The host's name and the management port."),
  roles: z.array(z.enum(['identity', 'gateway'])),
  version: z.string(),
  state: z
    .enum(['ready', 'degraded', 'not-ready', 'silent', 'unknown'])
    .describe('`silent`: its reports have stopped. `unknown`: they cannot reach the node that was asked.'),
  faults: texts.describe('What was degraded at its last report.'),
  startedAt: time,
  reportedAt: time,
});

const points = z.array(z.int());

const seriesView = z.object({
  requests: points.describe('All requests in each step, the oldest first. The last step is still being counted.'),
  refused: points.describe('Those with a 4xx status.'),
  errors: points.describe('Those with a 5xx status.'),
});

const trafficView = z.object({
  from: time.describe('When the first step begins.'),
  stepSeconds: z.int(),
  total: seriesView,
  routes: z
    .array(seriesView.extend({ route: z.string().describe('Empty if no route matched.'), realm: optionalText }))
    .describe('Those with the most errors first, and then the busiest.'),
  consumers: z.array(seriesView.extend({ consumer: z.string(), realm: optionalText })),
});

const breaker = z.enum(['closed', 'suspect', 'open']);

const tenantView = z.object({
  realm: z.string(),
  purpose: z.string().describe('What Ballast calls this server for.'),
  queued: z.int(),
  inFlight: z.int(),
  calls: z.int().describe('In the last minute.'),
  failures: z.int().describe('Those of them that brought no answer.'),
  breaker: breaker.describe("The best of its endpoints' breakers, since one endpoint is enough."),
  endpoints: z.array(z.object({ name: z.string(), breaker })),
});

const siteLinkView = z.object({
  site: z.string(),
  shard: z.string(),
  state: z.string().describe('`streaming` when all is well.'),
  inTouch: z.boolean(),
  lagSeconds: z.number().nullable(),
  unmerged: z.number(),
});

const complete = z.boolean().describe('False if this is only what one node knows, as while the database is down.');
const alerts = z.array(alertView).describe('The gravest first.');

export const overviewView = z.object({
  at: time,
  site: optionalText,
  complete,
  troubles: alerts,
  nodes: z.array(nodeView),
  traffic: trafficView,
  tenants: z.array(tenantView).describe("Realms' own servers that have been called, those in trouble first."),
  sites: z.array(siteLinkView),
  battery: batteryView.nullable().describe("Null for a realm's admin."),
});

export const statusView = z.object({
  node: nodeView.describe('The one that answers.'),
  complete,
  troubles: alerts,
  nodes: z.array(nodeView),
});

export const errorView = z.object({
  fingerprint: z.string(),
  name: z.string().describe('Its class, such as `TypeError`.'),
  message: z.string().describe('Of the latest, with quoted text and all that looks like a secret masked.'),
  stack: z.string().describe('One frame a line.'),
  during: z.string().describe('The message of its log line.'),
  count: z.int(),
  firstAt: time,
  lastAt: time,
  node: z.string().describe('Where the latest happened.'),
  version: z.string(),
  requestId: optionalText.describe('Finds the latest in the log.'),
});

export type Alert = z.output<typeof alertView>;
export type NodeView = z.output<typeof nodeView>;
export type Overview = z.output<typeof overviewView>;
export type Status = z.output<typeof statusView>;
