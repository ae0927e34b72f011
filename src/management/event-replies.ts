/** What the routes of the audit log take and give. */
import { z } from 'zod';
import { EVENT_TYPES, eventPattern } from '../config/audit.js';
import { count, name, realmName } from '../config/values.js';
import { texts, time } from '../http/reply-fields.js';

const moment = z.iso
  .datetime({ offset: true, error: 'must be a time such as 2030-01-31T09:00:00Z' })
  .transform(Date.parse);

export const eventFilter = z.strictObject({
  type: eventPattern.optional().meta({ examples: ['login.*'] }),
  userId: name.optional().describe('Whom it is about.'),
  actorId: name.optional().describe('Who did it.'),
  clientId: name.optional(),
  sessionId: name.optional(),
  requestId: name.optional(),
  ip: name.optional(),
  reason: name.optional(),
  from: moment.optional().describe('At or after this time.'),
  to: moment.optional().describe('Before this time.'),
});

const change = z.object({
  key: z.string(),
  action: z.enum(['added', 'changed', 'removed']),
  from: z.unknown().optional(),
  to: z.unknown().optional(),
});

export const eventReply = z.object({
  id: z.string(),
  at: time,
  realm: z.string(),
  type: z.enum(EVENT_TYPES),
  actor: z
    .object({ type: z.string(), id: z.string().optional(), name: z.string().optional() })
    .optional()
    .describe('Who did it. Missing if Ballast did it by itself, or nobody was signed in.'),
  ip: z.string().optional(),
  userAgent: z.string().optional(),
  requestId: z.string().optional(),
  userId: z.string().optional().describe('Whom it is about.'),
  username: z.string().optional(),
  clientId: z.string().optional(),
  sessionId: z.string().optional(),
  name: z.string().optional().describe('Of the role, group, consumer, key or other thing that changed.'),
  uid: z.string().optional().describe('Of the client, role, group or consumer.'),
  protocol: z.string().optional(),
  methods: texts.optional().describe('How the user showed who they are.'),
  provider: z.string().optional(),
  reason: z.string().optional(),
  changes: z.array(change).optional().describe('A secret, or a long value, has neither `from` nor `to`.'),
  count: z.int().optional().describe('Set if it stands for that many failures, which were not recorded one by one.'),
  site: z.string().optional().describe('Where the change came from, or whose value was chosen.'),
  record: z.string().optional(),
  field: z.string().optional(),
});

export const activityQuery = z.strictObject({
  realm: realmName.optional().describe('Left out: every realm that the caller may see.'),
  minutes: count(1, 1440).default(60),
});

const counts = { logins: z.int(), failures: z.int(), unavailable: z.int() };
const realmCounts = z.array(z.object({ realm: z.string(), ...counts }));

export const activityReply = z.object({
  minutes: z.array(z.object({ at: time, ...counts })).describe('Each minute, the oldest first, up to the present one.'),
  total: z.object(counts),
  busiest: realmCounts.describe('The ten realms with the most attempts.'),
  failing: realmCounts.describe('The ten realms with the most that failed or were unavailable.'),
  unavailableShards: texts.optional().describe('Shards that did not answer, whose counts are missing.'),
});
