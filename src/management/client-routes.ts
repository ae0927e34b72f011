import { z } from 'zod';
import { clientAsWritten } from '../config/as-written.js';
import { clientId, clientSettings } from '../config/realm.js';
import { type ClientSettings, clientResource } from '../config/resources/client.js';
import { toggle } from '../config/values.js';
import { randomToken } from '../crypto/secret.js';
import { optionalText, texts } from '../http/reply-fields.js';
import { clientOf } from '../realms/clients.js';
import { combine } from '../realms/kinds/layers.js';
import { once } from '../realms/receipts.js';
import { nameTaken } from '../realms/resources/names.js';
import type { Edits, Resource } from '../realms/resources/resource.js';
import type { Resources } from '../realms/resources/resources.js';
import { writeResource } from '../realms/resources/write.js';
import { editResources } from '../realms/setup/edit.js';
import { clientAsEntered } from './entered-addresses.js';
import { addressable, clearable, repeatableOf } from './input.js';
import { managedBy } from './replies.js';
import { answer, deleteRoute, type Exposed, getCurrent, listRoute, shown, showRoute } from './resource-routes.js';
import { type Route, route } from './route.js';

const CLIENTS = '/realms/:realm/clients';

/** Only a digest is kept, and a fast one, so a secret must be too long to guess. */
const secret = z.string().min(32, 'must be at least 32 characters long').max(1024);

const newClient = z
  .strictObject({
    id: addressable(clientId),
    generateSecret: toggle.optional().describe('Has Ballast choose a secret, which the reply shows once.'),
    secret: secret.optional().describe('Or a secret of your own. With neither, and no keys, the client is public.'),
    ...clientSettings.shape,
  })
  .refine((client) => !(client.generateSecret && client.secret), {
    path: ['generateSecret'],
    error: 'cannot stand beside secret',
  });
const changes = z.strictObject(clearable({ secret, ...clientSettings.shape }));

export const clientView = z
  .looseObject({
    id: z.string(),
    managedBy,
    confidential: z.boolean(),
    serviceAccountId: optionalText,
    name: z.string().optional(),
    enabled: z.boolean(),
    grants: texts,
    redirectUris: texts,
  })
  .describe('With its other settings, as the file writes them.');
export const issuedView = clientView.extend({
  secret: optionalText.describe('If Ballast chose it. Shown once: a repeated request gets null.'),
});

const clients: Exposed<ClientSettings, z.output<typeof clientView>> = {
  definition: clientResource,
  path: `${CLIENTS}/:id`,
  view: clientView,
  show({ name, settings: stated, record: { serviceAccountId = null } }, managedBy) {
    const client = clientOf(name, stated);
    const { id, enabled, grants, redirectUris, confidential = false } = client;
    const settings = clientAsWritten({ ...client, postLogoutRedirectUris: stated.postLogoutRedirectUris });
    return { id, managedBy, confidential, serviceAccountId, ...settings, enabled, grants, redirectUris };
  },
  // It covers the secret too, without being a way to test guesses at it.
  version: ({ settings }) => ({ ...settings, secretDigest: undefined }),
};

/** Disabling is always allowed, and outlasts every declaration. It ends the client's tokens. */
function changeClient(
  resources: Resources,
  { name, layers }: Resource<ClientSettings>,
  { enabled, ...edits }: Edits<ClientSettings>,
): Promise<Resource<ClientSettings>> {
  const suspended = enabled === undefined ? undefined : enabled === false;
  const isStatedOff = combine(clientResource, [layers.imported, layers.declared, layers.edited]).enabled === false;
  const settings = suspended === false && isStatedOff ? { ...edits, enabled: true } : edits;
  return writeResource(resources, clientResource, name, {
    by: 'api',
    suspended,
    settings: Object.keys(settings).length > 0 ? settings : undefined,
  });
}

export const clientRoutes: Route[] = [
  listRoute(clients, 'List clients'),
  route({
    method: 'POST',
    path: CLIENTS,
    summary: 'Make a client',
    body: newClient,
    example: { id: 'wiki', generateSecret: true, redirectUris: ['https://wiki.example.com/callback'] },
    reply: issuedView,
    creates: true,
    handle: ({ realm, caller, body: { id, generateSecret, ...stated }, request }) =>
      editResources(realm, async (resources) => {
        let generated: string | undefined;
        await once(realm, resources.transaction, repeatableOf(request), async () => {
          if (generateSecret) generated = randomToken();
          const settings = await clientAsEntered(realm, caller, {}, { secret: generated, ...stated });
          if (await resources.has(clientResource.kind, id)) throw nameTaken(clientResource);
          await writeResource(resources, clientResource, id, { by: 'api', settings });
          return id;
        });
        return {
          ...(await shown(clients, resources, await resources.get(clientResource, id))),
          secret: generated ?? null,
        };
      }),
  }),
  showRoute(clients, 'Show a client'),
  route({
    method: 'PATCH',
    path: clients.path,
    summary: 'Change, disable or enable a client',
    body: changes,
    example: { name: 'Wiki', accessTtl: null },
    reply: clientView,
    versioned: true,
    handle: (call) =>
      editResources(call.realm, async (resources) => {
        const before = await getCurrent(clients, call, resources);
        const edits = await clientAsEntered(call.realm, call.caller, before.settings, call.body);
        return answer(clients, call.reply, resources, await changeClient(resources, before, edits));
      }),
  }),
  deleteRoute(clients, 'Delete a client, with its roles and its service account'),
  route({
    method: 'POST',
    path: `${CLIENTS}/:id/secret`,
    summary: "Replace a client's secret with a random one",
    reply: issuedView,
    creates: true,
    handle: ({ realm, params: { id }, request }) =>
      editResources(realm, async (resources) => {
        let generated: string | undefined;
        await once(realm, resources.transaction, repeatableOf(request), async () => {
          generated = randomToken();
          await changeClient(resources, await resources.get(clientResource, id), { secret: generated });
          return id;
        });
        return {
          ...(await shown(clients, resources, await resources.get(clientResource, id))),
          secret: generated ?? null,
        };
      }),
  }),
];
