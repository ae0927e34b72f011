import { z } from 'zod';
import {
  type ConsumerSettings,
  consumerName,
  consumerResource,
  consumerSchema,
} from '../../config/resources/consumer.js';
import { DAY, duration, formatDuration, timestamp } from '../../config/values.js';
import { optionalText, texts, time } from '../../http/reply-fields.js';
import {
  type Consumer,
  consumerOf,
  createConsumer,
  type Issued,
  revokeApiKey,
  rotateApiKey,
} from '../../realms/setup/consumers.js';
import { keysOfKnown } from '../../realms/users/users.js';
import { requireOperator } from '../callers.js';
import { withExactNames } from '../exact-names.js';
import { repeatableOf } from '../input.js';
import { type ApiCaller, type Route, route } from '../route.js';
import { COMMON_FIELDS, type Common, type Exposure, pathOf } from './exposure.js';
import { patchRoute, routesOf } from './routes.js';

const CONSUMERS = '/realms/:realm/consumers';

const newConsumer = consumerSchema.extend({ name: consumerName });
const rotation = z.strictObject({ overlap: duration(0, 90 * DAY).prefault('1d') });

export const consumerView = z.object({
  name: z.string(),
  ...COMMON_FIELDS,
  enabled: z.boolean(),
  roles: texts,
  rateLimit: z.object({ limit: z.int(), per: z.string() }).nullable(),
  createdAt: time,
  keys: z.array(z.object({ id: z.string(), createdAt: time, expiresAt: time.nullable() })),
});
export const issuedView = consumerView.extend({
  key: optionalText.describe('Shown once. A repeated request gets null.'),
});

function show(
  { name, enabled, roles, rateLimit, createdAt, keys }: Consumer,
  common: Common,
): z.output<typeof consumerView> {
  return {
    name,
    ...common,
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

const consumers: Exposure<ConsumerSettings, z.output<typeof consumerView>> = {
  definition: consumerResource,
  path: pathOf(consumerResource),
  view: consumerView,
  show: (resource, common, { transaction }) => show(consumerOf(resource, transaction.now), common),
};

function showIssued({ consumer, key }: Issued): z.output<typeof issuedView> {
  return { ...show(consumer, { uid: consumer.uid, managedBy: 'api' }), key: key ?? null };
}

/** It replaces the route's limit, which guards services that all tenants share. */
function requireRightToLimit(caller: ApiCaller, { rateLimit }: z.output<typeof consumerSchema>): void {
  if (rateLimit !== undefined) requireOperator(caller, 'rateLimit');
}

export const consumerRoutes: Route[] = routesOf(consumers, [
  route({
    method: 'POST',
    path: CONSUMERS,
    summary: 'Make a consumer and its first API key',
    body: newConsumer,
    reply: issuedView,
    creates: true,
    async handle({ realm, caller, body, request }) {
      const { name, ...settings } = withExactNames(realm, consumerResource, body, request.body);
      requireRightToLimit(caller, settings);
      return showIssued(await createConsumer(realm, name, settings, repeatableOf(request)));
    },
  }),
  patchRoute(consumers, {
    summary: 'Change, disable or enable a consumer',
    body: consumerSchema,
    edit({ realm, caller, body, request }) {
      requireRightToLimit(caller, body);
      keysOfKnown(
        'role',
        withExactNames(realm, consumerResource, body, request.body).roles ?? [],
        realm.roleGraph.roles,
      );
      return { settings: body };
    },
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
]);
