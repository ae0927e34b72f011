import { z } from 'zod';
import { delegateResource } from '../config/resources/delegate.js';
import { providerResource } from '../config/resources/identity-provider.js';
import { type Finding, tryDelegate, tryProvider } from '../connectors/trials.js';
import { guardOf } from '../outbound/address-guard.js';
import { providerSettings } from '../realms/federation/providers.js';
import { existing } from '../realms/resources/resources.js';
import { type Route, route } from './route.js';

export const trialView = z.object({
  ok: z.boolean(),
  endpoints: z.array(
    z.object({ endpoint: z.string(), ok: z.boolean(), stage: z.string().optional(), message: z.string().optional() }),
  ),
});

async function report(trial: Promise<Finding[]>): Promise<z.output<typeof trialView>> {
  const endpoints = await trial;
  return { ok: endpoints.every(({ ok }) => ok), endpoints };
}

export const trialRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/realms/:realm/delegate/test',
    summary: "Try each of the delegate's endpoints from this node, with no real user's password",
    reply: trialView,
    isSlow: true,
    async handle({ realm }) {
      const delegate = existing(delegateResource, realm.delegate);
      return report(tryDelegate(realm.name, delegate, guardOf(delegate, realm)));
    },
  }),
  route({
    method: 'POST',
    path: '/realms/:realm/identity-providers/:name/test',
    summary: "Fetch an identity provider's metadata and keys from this node, even if it is disabled",
    reply: trialView,
    isSlow: true,
    async handle({ realm, params: { name } }) {
      const provider = existing(providerResource, await providerSettings(realm, name));
      return report(tryProvider(realm.name, name, provider, guardOf(provider, realm), realm));
    },
  }),
];
