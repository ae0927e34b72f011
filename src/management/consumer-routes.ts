import { z } from 'zod';
import { consumerName, consumerSchema } from '../config/resources/consumer.js';
import { DAY, duration, formatDuration, timestamp } from '../config/values.js';
import { optionalText, texts, time } from '../http/reply-fields.js';
import {
  type Consumer,
  createConsumer,
  deleteConsumer,
  getConsumer,
  type Issued,
  listConsumers,
  revokeApiKey,
  rotateApiKey,
  updateConsumer,
} from '../realms/consumers.js';
import { readResources } from '../realms/setup/edit.js';
import { mapPage } from '../store/queries/page.js';
import { requireOperator } from './callers.js';
import { listOf, pageQuery, repeatableOf } from './input.js';
import { listReply } from './replies.js';
import type { ApiCaller } from './route.js';
import { type Route, route } from './route.js';
import { requireVersion, withVersion } from './versions.js';

const CONSUMERS = '/realms/:realm/consumers';

const newConsumer = consumerSchema.extend({ name: consumerName });
const rotation = z.strictObject({ overlap: duration(0, 90 * DAY).prefault('1d') });

export const consumerView = z.object({
  name: z.string(),
  enabled: z.boolean(),
  roles: texts,
  rateLimit: z.object({ limit: z.int(), per: z.string() }).nullable(),
  createdAt: time,
  keys: z.array(z.object({ id: z.string(), createdAt: time, expiresAt: time.nullable() })),
});
export const issuedView = consumerView.extend({
  key: optionalText.describe('Shown once. A repeated request gets null.'),
});

function show({ name, enabled, roles, rateLimit, createdAt, keys }: Consumer): z.output<typeof consumerView> {
  return {
    name,
    enabled,
    roles,
    rateLimit: rateLimit ? { limit: rateLimit.limit, per: formatDuration(rateLimit.per) } : null,
    createdAt: timestamp(createdAt),
    keys: keys.map((key) => ({
      id: key.id,
      createdAt: timestamp(key.createdAt),
      expiresAt: key.expiresAt ? timestamp(key.expiresAt) : null,
    })),
  };
}

function showIssued({ consumer, key }: Issued): z.output<typeof issuedView> {
  return { ...show(consumer), key: key ?? null };
}

/** It replaces the route's limit, which guards services that all tenants share. */
function requireRightToLimit(caller: ApiCaller, { rateLimit }: z.output<typeof consumerSchema>): void {
  if (rateLimit !== undefined) requireOperator(caller, 'rateLimit');
}

export const consumerRoutes: Route[] = [
  route({
    method: 'GET',
    path: CONSUMERS,
    summary: 'List consumers',
    query: pageQuery,
    reply: listReply(consumerView),
    handle: async ({ realm, query: { limit, cursor } }) =>
      listOf(mapPage(await listConsumers(realm, cursor, limit + 1), show), limit, ({ name }) => name),
  }),
  route({
    method: 'POST',
    path: CONSUMERS,
    summary: 'Make a consumer and its first API key',
    body: newConsumer,
    reply: issuedView,
    creates: true,
    async handle({ realm, caller, body: { name, ...settings }, request }) {
      requireRightToLimit(caller, settings);
      return showIssued(await createConsumer(realm, name, settings, repeatableOf(request)));
    },
  }),
  route({
    method: 'GET',
    path: `${CONSUMERS}/:name`,
    summary: 'Show a consumer',
    reply: consumerView,
    versioned: true,
    handle: async ({ realm, params, reply }) =>
      withVersion(reply, show(await readResources(realm, (resources) => getConsumer(resources, params.name)))),
  }),
  route({
    method: 'PATCH',
    path: `${CONSUMERS}/:name`,
    summary: 'Change, disable or enable a consumer',
    body: consumerSchema,
    reply: consumerView,
    versioned: true,
    async handle({ realm, caller, params, body, request, reply }) {
      requireRightToLimit(caller, body);
      const after = await updateConsumer(realm, params.name, body, (before) => requireVersion(request, show(before)));
      return withVersion(reply, show(after));
    },
  }),
  route({
    method: 'DELETE',
    path: `${CONSUMERS}/:name`,
    summary: 'Delete a consumer',
    versioned: true,
    handle: ({ realm, params, request }) =>
      deleteConsumer(realm, params.name, (before) => requireVersion(request, show(before))),
  }),
  route({
    method: 'POST',
    path: `${CONSUMERS}/:name/keys`,
    summary: 'Issue a new API key, and end the older ones after an overlap',
    body: rotation,
    reply: issuedView,
    creates: true,
    handle: async ({ realm, params, body, request }) =>
      showIssued(await rotateApiKey(realm, params.name, body.overlap, repeatableOf(request))),
  }),
  route({
    method: 'DELETE',
    path: `${CONSUMERS}/:name/keys/:keyId`,
    summary: 'Revoke an API key',
    handle: ({ realm, params }) => revokeApiKey(realm, params.name, params.keyId),
  }),
];
