/** The servers that a realm calls: its delegate, its identity providers and its webhooks. */
import { z } from 'zod';
import type { Webhook } from '../../config/audit.js';
import { delegateResource } from '../../config/resources/delegate.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import { webhookResource } from '../../config/resources/webhook.js';
import { toggle } from '../../config/values.js';
import { Failure } from '../../telemetry/errors.js';
import { type Server, serverAsEntered } from '../entered-addresses.js';
import type { Route } from '../route.js';
import { type Exposure, usualExposure, visible, wholeView } from './exposure.js';
import { patchRoute, putRoute, routesOf } from './routes.js';

export const serverView = wholeView.extend({
  origin: z.string().optional().describe("A webhook's, whose whole address may hold a secret."),
});

/** An address that a realm's admin enters comes under the address guard. */
function guardedPut<Settings extends Server>(exposure: Exposure<Settings>, example: object): Route {
  return putRoute(exposure, {
    example,
    entered: ({ realm, caller, body }, before) => serverAsEntered(realm, caller, before, body) as Promise<Settings>,
  });
}

const delegate = usualExposure(delegateResource);

export const delegateRoutes: Route[] = routesOf(delegate, [
  guardedPut(delegate, { type: 'http', endpoints: ['https://accounts.example.com/check'] }),
]);

const providers = usualExposure(providerResource);

export const providerRoutes: Route[] = routesOf(providers, [
  guardedPut(providers, {
    type: 'oidc',
    issuer: 'https://login.example.com',
    clientId: 'ballast',
    clientSecret: 'CLIENT_SECRET',
  }),
  patchRoute(providers, {
    summary: 'Disable or enable the identity provider',
    body: z.strictObject({ enabled: toggle }),
    edit: ({ body }, { settings }) => ({ settings: { ...settings, ...body } }),
  }),
]);

const webhooks: Exposure<Webhook, z.output<typeof serverView>> = {
  ...usualExposure(webhookResource),
  view: serverView,
  show: ({ name, settings }, common) => ({
    name,
    ...common,
    origin: new URL(settings.url).origin,
    settings: visible(webhookResource, settings),
  }),
  guard({ isOperator }, { settings }) {
    if (isOperator || settings.publicOnly) return;
    throw new Failure('forbidden', 'forbidden', 'An operator made this webhook, and only one can change it.');
  },
};

export const webhookRoutes: Route[] = routesOf(webhooks, [
  guardedPut(webhooks, {
    url: 'https://siem.example.com/events',
    secret: 'A_RANDOM_SECRET_OF_32_CHARACTERS_OR_MORE',
    events: ['login.failed'],
  }),
]);
