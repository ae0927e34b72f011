/** The servers that a realm calls: its delegate, its identity providers and its webhooks. */
import { z } from 'zod';
import { realmAsWritten, type Written } from '../config/as-written.js';
import { webhookName, webhookSchema } from '../config/audit.js';
import { delegateSchema } from '../config/delegate.js';
import { identityProviderSchema, providerAlias } from '../config/identity-provider.js';
import { toggle } from '../config/values.js';
import { withoutSecrets } from '../realms/export/secrets.js';
import { type Realm, secretSettingsOf } from '../realms/realm.js';
import { type Server, type ServerPart, serverAt, withServer } from '../realms/sealed-settings.js';
import type { Declarations } from '../realms/setup/declarations.js';
import { editSetup } from '../realms/setup/edit.js';
import { setServer } from '../realms/setup/edit-servers.js';
import { existing, managerOf, readSetup, type Setup } from '../realms/setup/setup.js';
import { Failure } from '../telemetry/errors.js';
import { serverAsEntered } from './entered-addresses.js';
import { pageOf, parse, searchQuery } from './input.js';
import { listReply, managedBy } from './replies.js';
import { type Call, type Route, route } from './route.js';
import { requireVersion, withVersion } from './versions.js';

const SORTS = {
  delegate: {
    what: 'delegate',
    path: '/realms/:realm/delegate',
    schema: delegateSchema,
    example: { type: 'http', endpoints: ['https://accounts.example.com/check'] },
  },
  identityProviders: {
    what: 'identity provider',
    path: '/realms/:realm/identity-providers/:name',
    schema: identityProviderSchema,
    name: providerAlias,
    example: { type: 'oidc', issuer: 'https://login.example.com', clientId: 'ballast', clientSecret: 'CLIENT_SECRET' },
  },
  webhooks: {
    what: 'webhook',
    path: '/realms/:realm/webhooks/:name',
    schema: webhookSchema,
    name: webhookName,
    example: {
      url: 'https://siem.example.com/events',
      secret: 'A_RANDOM_SECRET_OF_32_CHARACTERS_OR_MORE',
      events: ['login.failed'],
    },
  },
} as const;

type Sort = keyof typeof SORTS;

export const serverView = z.object({
  name: z.string(),
  managedBy,
  origin: z.string().optional().describe("A webhook's, whose whole address may hold a secret."),
  settings: z
    .record(z.string(), z.unknown())
    .describe('As a PUT takes them, but with null for each secret. A PUT must send those again.'),
});

function show(setup: Setup, part: ServerPart, server: Server): z.output<typeof serverView> {
  const [sort, name] = part;
  const settings = serverAt(
    withoutSecrets(realmAsWritten(withServer({}, part, server)), { at: () => null }),
    part,
  ) as Written;
  const origin = 'url' in server ? new URL(server.url).origin : undefined;
  return { name: name ?? sort, managedBy: managerOf(setup, part), origin, settings };
}

/** Keyed, since it covers the secrets. */
function versionOf({ masterKey }: Realm, server: Server | undefined): object | undefined {
  return server && masterKey.macs('server version', JSON.stringify(server));
}

function routesOf(sort: Sort, declarations: Declarations): Route[] {
  const { what, path, schema, example } = SORTS[sort];
  const partOf = (params: object): ServerPart =>
    sort === 'delegate' ? [sort] : [sort, parse(z.object({ name: SORTS[sort].name }), params).name];
  const find = ({ masterKey }: Realm, setup: Setup, part: ServerPart): Server | undefined =>
    serverAt(secretSettingsOf(setup.realm, masterKey), part);

  function answer({ realm, params, reply }: Call<typeof path>, setup: Setup): z.output<typeof serverView> {
    const server = existing(find(realm, setup, partOf(params)), what);
    withVersion(reply, versionOf(realm, server) ?? {});
    return show(setup, partOf(params), server);
  }
  function write(
    call: Call<typeof path>,
    next: (before: Server | undefined) => Promise<Server | undefined>,
  ): Promise<Setup> {
    const [{ realm, request }, part] = [call, partOf(call.params)];
    return editSetup({ realm, templates: declarations.templates, part }, async (transaction, setup) => {
      const before = find(realm, setup, part);
      requireVersion(request, versionOf(realm, before));
      if (sort === 'webhooks' && before && !before.publicOnly && !call.caller.isOperator) {
        throw new Failure('forbidden', 'forbidden', 'An operator made this webhook, and only one can change it.');
      }
      return setServer(transaction, setup, realm.masterKey, part, await next(before));
    });
  }

  const switchRoute = route({
    method: 'PATCH',
    path,
    summary: `Disable or enable the ${what}`,
    body: z.strictObject({ enabled: toggle }),
    reply: serverView,
    versioned: true,
    handle: async (call) =>
      answer(call, await write(call, async (before) => ({ ...existing(before, what), ...call.body }))),
  });

  return [
    route({
      method: 'GET',
      path,
      summary: `Show the ${what}`,
      reply: serverView,
      versioned: true,
      handle: async (call) => answer(call, await readSetup(call.realm, declarations.templates)),
    }),
    route({
      method: 'PUT',
      path,
      summary: `Set the ${what}, as the file writes it`,
      body: schema,
      example,
      reply: serverView,
      creates: true,
      versioned: true,
      async handle(call) {
        const after = await write(call, (before) => {
          call.reply.status(before ? 200 : 201);
          return serverAsEntered(call.realm, call.caller, before, call.body);
        });
        return answer(call, after);
      },
    }),
    route({
      method: 'DELETE',
      path,
      summary: `Remove the ${what}`,
      versioned: true,
      async handle(call) {
        await write(call, async (before) => {
          existing(before, what);
          return undefined;
        });
      },
    }),
    ...(sort === 'identityProviders' ? [switchRoute] : []),
  ];
}

function listRoute(
  sort: Exclude<Sort, 'delegate'>,
  path: `/realms/:realm/${string}`,
  declarations: Declarations,
): Route {
  return route({
    method: 'GET',
    path,
    summary: `List ${SORTS[sort].what}s`,
    query: searchQuery,
    reply: listReply(serverView),
    async handle({ realm, query }) {
      const setup = await readSetup(realm, declarations.templates);
      const servers = Object.entries<Server>(secretSettingsOf(setup.realm, realm.masterKey)[sort] ?? {});
      const page = pageOf(
        servers.map(([id, server]) => ({ id, server })),
        query,
      );
      return { ...page, items: page.items.map(({ id, server }) => show(setup, [sort, id], server)) };
    },
  });
}

export function serverRoutes(declarations: Declarations): Route[] {
  return [
    ...routesOf('delegate', declarations),
    listRoute('identityProviders', '/realms/:realm/identity-providers', declarations),
    ...routesOf('identityProviders', declarations),
    listRoute('webhooks', '/realms/:realm/webhooks', declarations),
    ...routesOf('webhooks', declarations),
  ];
}
