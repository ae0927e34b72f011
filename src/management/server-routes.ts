/** The servers that a realm calls: its delegate, its identity providers and its webhooks. */

import { z } from 'zod';
import { realmAsWritten, type Written } from '../config/as-written.js';
import { webhookSchema } from '../config/audit.js';
import { delegateSchema } from '../config/delegate.js';
import { identityProviderSchema } from '../config/identity-provider.js';
import type { ResourceDefinition } from '../config/resources/definition.js';
import { delegateResource } from '../config/resources/delegate.js';
import { providerResource } from '../config/resources/identity-provider.js';
import { mapSecrets } from '../config/resources/paths.js';
import { webhookResource } from '../config/resources/webhook.js';
import { toggle } from '../config/values.js';
import type { Resource } from '../realms/resources/resource.js';
import { existing } from '../realms/resources/resources.js';
import { writeResource } from '../realms/resources/write.js';
import { editResources } from '../realms/setup/edit.js';
import { Failure } from '../telemetry/errors.js';
import { type Server, serverAsEntered } from './entered-addresses.js';
import { parse } from './input.js';
import { managedBy } from './replies.js';
import { answer, deleteRoute, type Exposed, findCurrent, listRoute, showRoute } from './resource-routes.js';
import { type Call, type Route, route } from './route.js';

const SORTS = {
  delegate: {
    definition: delegateResource,
    path: '/realms/:realm/delegate',
    schema: delegateSchema,
    example: { type: 'http', endpoints: ['https://accounts.example.com/check'] },
  },
  identityProviders: {
    definition: providerResource,
    path: '/realms/:realm/identity-providers/:name',
    schema: identityProviderSchema,
    example: { type: 'oidc', issuer: 'https://login.example.com', clientId: 'ballast', clientSecret: 'CLIENT_SECRET' },
  },
  webhooks: {
    definition: webhookResource,
    path: '/realms/:realm/webhooks/:name',
    schema: webhookSchema,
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

function exposedOf(sort: Sort): Exposed<Server, z.output<typeof serverView>> {
  const definition = SORTS[sort].definition as ResourceDefinition<Server>;
  return {
    definition,
    path: SORTS[sort].path,
    view: serverView,
    show({ name, settings: server }, managedBy) {
      const section = realmAsWritten({ [sort]: definition.name ? { [name]: server } : server })[sort] as Written;
      const settings = mapSecrets(definition, definition.name ? (section[name] as Written) : section, () => null);
      return { name, managedBy, origin: 'url' in server ? new URL(server.url).origin : undefined, settings };
    },
    // Keyed, since it covers the secrets.
    version: ({ settings }, { masterKey }) => masterKey.macs('server version', JSON.stringify(settings)),
  };
}

function routesOf(sort: Sort): Route[] {
  const { path, schema, example } = SORTS[sort];
  const exposed = exposedOf(sort);
  const { definition } = exposed;
  const what = definition.noun;

  function requireRight({ caller }: Pick<Call, 'caller'>, before: Resource<Server> | undefined): void {
    if (sort !== 'webhooks' || !before || before.settings.publicOnly || caller.isOperator) return;
    throw new Failure('forbidden', 'forbidden', 'An operator made this webhook, and only one can change it.');
  }
  function write(
    call: Call<typeof path>,
    next: (before: Server | undefined) => Promise<Server>,
  ): Promise<z.output<typeof serverView>> {
    const name = definition.name && parse(z.object({ name: definition.name }), call.params).name;
    return editResources(call.realm, async (resources) => {
      const before = await findCurrent(exposed, call, resources);
      requireRight(call, before);
      const settings = await next(before?.settings);
      return answer(
        exposed,
        call.reply,
        resources,
        await writeResource(resources, definition, name, { by: 'api', settings }),
      );
    });
  }

  const switchRoute = route({
    method: 'PATCH',
    path,
    summary: `Disable or enable the ${what}`,
    body: z.strictObject({ enabled: toggle }),
    reply: serverView,
    versioned: true,
    handle: (call) => write(call, async (before) => ({ ...existing(definition, before), ...call.body })),
  });

  return [
    ...(definition.name ? [listRoute(exposed, `List ${what}s`)] : []),
    showRoute(exposed, `Show the ${what}`),
    route({
      method: 'PUT',
      path,
      summary: `Set the ${what}, as the file writes it`,
      body: schema,
      example,
      reply: serverView,
      creates: true,
      versioned: true,
      handle: (call) =>
        write(call, (before) => {
          call.reply.status(before ? 200 : 201);
          return serverAsEntered(call.realm, call.caller, before, call.body);
        }),
    }),
    deleteRoute(exposed, `Remove the ${what}`, requireRight),
    ...(sort === 'identityProviders' ? [switchRoute] : []),
  ];
}

export const serverRoutes: Route[] = (Object.keys(SORTS) as Sort[]).flatMap(routesOf);
