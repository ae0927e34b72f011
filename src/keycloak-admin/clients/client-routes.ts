import { z } from 'zod';
import { clientResource } from '../../config/resources/client.js';
import { MAX_NAME_LENGTH } from '../../config/values.js';
import { flag } from '../../keycloak/read/export-values.js';
import {
  type ClientRepresentation,
  type StoredClient,
  showClient,
  showClientWithoutKeys,
} from '../../keycloak/show/client.js';
import { showUser } from '../../keycloak/show/user.js';
import { may } from '../../management/permissions.js';
import type { Route } from '../../management/route.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { type ResourceRecord, resourceKind } from '../../realms/kinds/resources.js';
import { userKind } from '../../realms/kinds/users.js';
import { readableSecretOf } from '../../realms/resources/client-effects.js';
import { deleteDespiteUses } from '../../realms/resources/delete.js';
import { ofKind } from '../../realms/resources/resources.js';
import { writeResource } from '../../realms/resources/write.js';
import { requireAsStrongAs } from '../../realms/roles/escalation.js';
import { everyPage } from '../../store/queries/page.js';
import { Failure } from '../../telemetry/errors.js';
import { KeycloakError } from '../errors.js';
import { pagingQuery, pairsIn, windowOf } from '../query.js';
import { adminRoute, Created, REALM } from '../route.js';
import type { Editing } from '../translation.js';
import { clientBody } from './bodies.js';
import { CLIENT, clientAt, reading, writing } from './finding.js';
import { createClient, updateClient } from './put-client.js';
import { newSecret, secretEdits, visibleSecret } from './secrets.js';

const MAX_CLIENTS = 10_000;
const PAGE_SIZE = 200;

const listQuery = pagingQuery.extend({
  clientId: z.string().max(MAX_NAME_LENGTH).optional(),
  search: flag,
  q: z.string().max(4096).optional(),
});

function mayWriteClients({ caller, realm }: Editing): boolean {
  return may(caller, 'clients:write', realm.name);
}

function representationFor(editing: Editing, client: StoredClient): ClientRepresentation {
  return mayWriteClients(editing) ? showClient(client) : showClientWithoutKeys(client);
}

async function shownTo(editing: Editing, client: StoredClient): Promise<object> {
  const mayWrite = mayWriteClients(editing);
  const access = { view: true, configure: mayWrite, manage: mayWrite };
  return { ...representationFor(editing, client), secret: await visibleSecret(editing, client), access };
}

/** In the order of their names. */
async function* clientsMatching(
  editing: Editing,
  { clientId, search, q }: z.output<typeof listQuery>,
): AsyncGenerator<StoredClient> {
  const { realm, resources } = editing;
  if (clientId && !search && !q) {
    const client = await resources.find(clientResource, clientId);
    if (client) yield client;
    return;
  }
  // As in Keycloak, `q` goes before `clientId`.
  const [wanted, containing] = q ? [pairsIn(q), undefined] : [[], clientId?.toLowerCase() || undefined];
  const query = { ...ofKind(clientResource), containing, within: 'lower_name' as const, limit: PAGE_SIZE };
  const pages = everyPage<ResourceRecord>((last) =>
    realm.store.page(resourceKind, { ...query, after: last?.identity.name }),
  );
  for await (const page of pages) {
    for (const record of page) {
      await endOfSlice();
      const client = await resources.open(clientResource, record);
      const attributes = wanted.length > 0 ? representationFor(editing, client).attributes : {};
      if (wanted.every(([key, value]) => attributes[key] === value)) yield client;
    }
  }
}

async function listClients(editing: Editing, query: z.output<typeof listQuery>): Promise<object[]> {
  const [start, end] = windowOf(query);
  const shown: object[] = [];
  let position = 0;
  for await (const client of clientsMatching(editing, query)) {
    if (position >= end) break;
    if (position++ < start || shown.push(await shownTo(editing, client)) <= MAX_CLIENTS) continue;
    const message = `A list has at most ${MAX_CLIENTS} clients. Page through it with first and max.`;
    throw new Failure('invalid', 'list_too_long', message);
  }
  return shown;
}

async function showSecret(editing: Editing, client: StoredClient): Promise<object> {
  if (client.settings.secretDigest === undefined) return { type: 'secret' };
  await requireAsStrongAs(editing.resources, client);
  const value = readableSecretOf(editing.realm.name, client);
  if (value !== undefined) return { type: 'secret', value };
  const remedy =
    client.layers.declared?.secretDigest === client.settings.secretDigest
      ? 'It is in the config file, or in the PUT that declared the realm.'
      : 'POST to this path for a new one, or PUT the client with the secret that it has.';
  throw new Failure('conflict', 'secret_unknown', `Ballast has only a digest of this client's secret. ${remedy}`);
}

export const clientsOwnRoutes: Route[] = [
  adminRoute({
    method: 'GET',
    path: `${REALM}/clients`,
    query: listQuery,
    handle: (call) => reading(call, (editing) => listClients(editing, call.query)),
  }),
  adminRoute({
    method: 'POST',
    path: `${REALM}/clients`,
    body: clientBody,
    handle: (call) =>
      writing(call, async (editing) => new Created((await createClient(editing, call.body)).record.uid)),
  }),
  adminRoute({
    method: 'GET',
    path: CLIENT,
    handle: (call) =>
      reading(call, async (editing) => shownTo(editing, await clientAt(editing.resources, call.params.id))),
  }),
  adminRoute({
    method: 'PUT',
    path: CLIENT,
    body: clientBody,
    handle: (call) =>
      writing(call, async (editing) => {
        await updateClient(editing, await clientAt(editing.resources, call.params.id), call.body);
      }),
  }),
  adminRoute({
    method: 'DELETE',
    path: CLIENT,
    handle: (call) =>
      writing(call, async ({ resources }) =>
        deleteDespiteUses(resources, clientResource, await clientAt(resources, call.params.id)),
      ),
  }),
  adminRoute({
    method: 'GET',
    path: `${CLIENT}/client-secret`,
    needs: 'clients:write',
    handle: (call) =>
      reading(call, async (editing) => showSecret(editing, await clientAt(editing.resources, call.params.id))),
  }),
  adminRoute({
    method: 'POST',
    path: `${CLIENT}/client-secret`,
    handle: (call) =>
      writing(call, async (editing) => {
        const client = await clientAt(editing.resources, call.params.id);
        const { publicClient, protocol, clientAuthenticatorType } = showClient(client);
        // In Ballast, a secret would change how such a client authenticates.
        if (publicClient || protocol === 'saml' || clientAuthenticatorType === 'client-jwt') {
          throw new Failure('invalid', 'no_secret', 'This client does not authenticate with a secret.');
        }
        const value = newSecret();
        await writeResource(editing.resources, clientResource, client.name, {
          by: 'api',
          settings: secretEdits(value),
        });
        return { type: 'secret', value };
      }),
  }),
  adminRoute({
    method: 'GET',
    path: `${CLIENT}/service-account-user`,
    async handle(call) {
      const { name, settings, record } = await reading(call, ({ resources }) => clientAt(resources, call.params.id));
      const id = settings.grants?.includes('client_credentials') ? record.serviceAccountId : undefined;
      const account = id === undefined ? undefined : await call.realm.store.get(userKind, id);
      if (account) return showUser(call.realm, account);
      const error = `Service account not enabled for the client '${name}'`;
      throw new KeycloakError(400, 'no_service_account', 'The client has no service account.', { error });
    },
  }),
];
