import { z } from 'zod';
import { clientAsWritten } from '../config/as-written.js';
import { clientId, clientSettings } from '../config/realm.js';
import { toggle } from '../config/values.js';
import { randomToken } from '../crypto/secret.js';
import { optionalText, texts } from '../http/reply-fields.js';
import { clientOf, statedSettings } from '../realms/clients.js';
import type { ClientRecord } from '../realms/kinds/setup.js';
import type { Realm } from '../realms/realm.js';
import { once } from '../realms/receipts.js';
import type { Declarations } from '../realms/setup/declarations.js';
import { type Editing, editSetup, shrinkSetup } from '../realms/setup/edit.js';
import { addClient, changeClient, deleteClient } from '../realms/setup/edit-clients.js';
import { existing, managerOf, readSetup, type Setup } from '../realms/setup/setup.js';
import { clientAsEntered } from './entered-addresses.js';
import { addressable, clearable, pageOf, repeatableOf, searchQuery } from './input.js';
import { listReply, managedBy } from './replies.js';
import { type Route, route } from './route.js';
import { requireVersion, withVersion } from './versions.js';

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

function find({ clients }: Setup, id: string): ClientRecord {
  return existing(clients.get(id), 'client');
}

function show(setup: Setup, record: ClientRecord): z.output<typeof clientView> {
  const client = clientOf(record);
  const { id, enabled, grants, redirectUris, confidential = false, serviceAccountId = null } = client;
  const settings = clientAsWritten({
    ...client,
    postLogoutRedirectUris: statedSettings(record).postLogoutRedirectUris,
  });
  const manager = managerOf(setup, ['clients', id]);
  return { id, managedBy: manager, confidential, serviceAccountId, ...settings, enabled, grants, redirectUris };
}

/** It covers the secret too, without being a way to test guesses at it. */
function versionOf(record: ClientRecord): object {
  return { ...statedSettings(record), secretDigest: undefined };
}

export function clientRoutes(declarations: Declarations): Route[] {
  const read = (realm: Realm): Promise<Setup> => readSetup(realm, declarations.templates);
  const editing = (realm: Realm, id: string): Editing => ({
    realm,
    templates: declarations.templates,
    part: ['clients', id],
  });
  const one = { path: `${CLIENTS}/:id`, versioned: true } as const;

  return [
    route({
      method: 'GET',
      path: CLIENTS,
      summary: 'List clients',
      query: searchQuery,
      reply: listReply(clientView),
      async handle({ realm, query }) {
        const setup = await read(realm);
        const page = pageOf([...setup.clients.values()], query);
        return { ...page, items: page.items.map((client) => show(setup, client)) };
      },
    }),
    route({
      method: 'POST',
      path: CLIENTS,
      summary: 'Make a client',
      body: newClient,
      example: { id: 'wiki', generateSecret: true, redirectUris: ['https://wiki.example.com/callback'] },
      reply: issuedView,
      creates: true,
      async handle({ realm, caller, body: { id, generateSecret, ...settings }, request }) {
        let generated: string | undefined;
        const after = await editSetup(editing(realm, id), (transaction, setup) => {
          generated = undefined;
          return once(realm, transaction, repeatableOf(request), async () => {
            if (generateSecret) generated = randomToken();
            const wanted = await clientAsEntered(realm, caller, undefined, { secret: generated, ...settings });
            await addClient(transaction, setup, id, wanted);
            return id;
          });
        });
        return { ...show(after, find(after, id)), secret: generated ?? null };
      },
    }),
    route({
      ...one,
      method: 'GET',
      summary: 'Show a client',
      reply: clientView,
      async handle({ realm, params, reply }) {
        const setup = await read(realm);
        withVersion(reply, versionOf(find(setup, params.id)));
        return show(setup, find(setup, params.id));
      },
    }),
    route({
      ...one,
      method: 'PATCH',
      summary: 'Change, disable or enable a client',
      body: changes,
      example: { name: 'Wiki', accessTtl: null },
      reply: clientView,
      async handle({ realm, caller, params: { id }, body, request, reply }) {
        const after = await editSetup(editing(realm, id), async (transaction, setup) => {
          const before = find(setup, id);
          requireVersion(request, versionOf(before));
          return changeClient(transaction, setup, before, await clientAsEntered(realm, caller, before, body));
        });
        withVersion(reply, versionOf(find(after, id)));
        return show(after, find(after, id));
      },
    }),
    route({
      ...one,
      method: 'DELETE',
      summary: 'Delete a client, with its roles and its service account',
      handle: ({ realm, params: { id }, request }) =>
        shrinkSetup(editing(realm, id), (transaction, setup) => {
          requireVersion(request, versionOf(find(setup, id)));
          return deleteClient(transaction, setup, find(setup, id));
        }),
    }),
    route({
      method: 'POST',
      path: `${CLIENTS}/:id/secret`,
      summary: "Replace a client's secret with a random one",
      reply: issuedView,
      creates: true,
      async handle({ realm, params: { id }, request }) {
        let generated: string | undefined;
        const after = await editSetup(editing(realm, id), (transaction, setup) => {
          generated = undefined;
          return once(realm, transaction, repeatableOf(request), async () => {
            generated = randomToken();
            await changeClient(transaction, setup, find(setup, id), { secret: generated });
            return id;
          });
        });
        return { ...show(after, find(after, id)), secret: generated ?? null };
      },
    }),
  ];
}
