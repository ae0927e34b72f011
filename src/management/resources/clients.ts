import { z } from 'zod';
import { asWritten } from '../../config/as-written.js';
import { clientId, clientSettings } from '../../config/realm.js';
import {
  type ClientSettings,
  clientResource,
  MIN_SECRET_LENGTH,
  withHiddenQueries,
} from '../../config/resources/client.js';
import { toggle } from '../../config/values.js';
import { randomToken } from '../../crypto/secret.js';
import { optionalText, texts } from '../../http/reply-fields.js';
import { clientOf } from '../../realms/clients/clients.js';
import { once } from '../../realms/limits/receipts.js';
import { writeResource } from '../../realms/resources/write.js';
import { editResources } from '../../realms/setup/edit.js';
import { clientAsEntered } from '../entered-addresses.js';
import { addressable, badInput, clearable, parse, repeatableOf, requireFileKey } from '../input.js';
import { type Route, route } from '../route.js';
import { withoutUnchangedKeys } from '../sent-back.js';
import { parseNewEntries, withStoredQueries } from './client-changes.js';
import { COMMON_FIELDS, type Exposure, listPathOf, pathOf, shown } from './exposure.js';
import { valueAt } from './merge-patch.js';
import { createOnce, deleteRoute, patchRoute, routesOf } from './routes.js';
import { withSwitch } from './switch.js';

const secret = z.string().min(MIN_SECRET_LENGTH, `must be at least ${MIN_SECRET_LENGTH} characters long`).max(1024);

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
    ...COMMON_FIELDS,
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

const clients: Exposure<ClientSettings, z.output<typeof clientView>> = {
  definition: clientResource,
  path: pathOf(clientResource, 'id'),
  view: clientView,
  show({ name, settings: stated, record: { serviceAccountId = null } }, common) {
    const client = clientOf(name, stated);
    const { id, enabled, grants, redirectUris, confidential = false } = client;
    const settings = asWritten(clientResource, { ...client, postLogoutRedirectUris: stated.postLogoutRedirectUris });
    return {
      id,
      ...common,
      confidential,
      serviceAccountId,
      ...withHiddenQueries(settings),
      enabled,
      grants,
      redirectUris,
    };
  },
};

export const clientRoutes: Route[] = routesOf(clients, [
  route({
    method: 'POST',
    path: listPathOf(clients),
    summary: 'Make a client',
    body: newClient,
    example: { id: 'wiki', generateSecret: true, redirectUris: ['https://wiki.example.com/callback'] },
    reply: issuedView,
    creates: true,
    handle: (call) =>
      editResources(call.realm, async (resources) => {
        const { id: name, generateSecret, ...stated } = withStoredQueries(call.body, {});
        requireFileKey('id', name);
        let secret: string | undefined;
        const client = await createOnce(clients, call, resources, async () => {
          if (generateSecret) secret = randomToken();
          return { name, settings: await clientAsEntered(call.realm, call.caller, {}, { secret, ...stated }) };
        });
        return { ...(await shown(clients, resources, client)), secret: secret ?? null };
      }),
  }),
  patchRoute(clients, {
    summary: 'Change, disable or enable a client',
    body: changes,
    example: { name: 'Wiki', accessTtl: null },
    read(sent, current) {
      const changed = parseNewEntries(changes, withoutUnchangedKeys(sent, current), current);
      // The default of `grants` follows `saml`, so beside it even the grants that were shown must be stored.
      const { grants } = (sent ?? {}) as { grants?: unknown };
      return changed.saml === undefined || grants === undefined
        ? changed
        : { ...changed, ...parse(changes, { grants }) };
    },
    async edit({ realm, caller, body, request }, before) {
      // The reply of a POST may have both, and sending it back must not make the client public.
      if (body.secret === null && valueAt(request.body, ['confidential']) === true) {
        throw badInput([
          { path: ['secret'], message: 'cannot be null beside confidential: true; leave one of them out' },
        ]);
      }
      const edits = withStoredQueries(body, before.settings);
      return withSwitch(clientResource, before, await clientAsEntered(realm, caller, before.settings, edits));
    },
  }),
  deleteRoute(clients, { summary: 'Delete a client, with its roles and its service account' }),
  route({
    method: 'POST',
    path: '/realms/:realm/clients/:id/secret',
    summary: "Replace a client's secret with a random one",
    reply: issuedView,
    creates: true,
    handle: ({ realm, params: { id }, request }) =>
      editResources(realm, async (resources) => {
        let secret: string | undefined;
        await once(realm, resources.transaction, repeatableOf(request), async () => {
          const { name } = await resources.get(clientResource, id);
          secret = randomToken();
          await writeResource(resources, clientResource, name, { by: 'api', settings: { secret } });
          return name;
        });
        const client = await resources.get(clientResource, id);
        return { ...(await shown(clients, resources, client)), secret: secret ?? null };
      }),
  }),
]);
