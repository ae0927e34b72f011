/** The routes that every kind of resource has. */
import type { FastifyReply } from 'fastify';
import type { z } from 'zod';
import type { AnyDefinition, ResourceDefinition } from '../config/resources/definition.js';
import { resourceKind } from '../realms/kinds/resources.js';
import { deleteByApi } from '../realms/resources/delete.js';
import { type Manager, managerOf } from '../realms/resources/ownership.js';
import type { Resource } from '../realms/resources/resource.js';
import { ofKind, type Resources } from '../realms/resources/resources.js';
import { editResources, readResources } from '../realms/setup/edit.js';
import { listOf, searchQuery } from './input.js';
import { listReply } from './replies.js';
import { type Call, type Route, route } from './route.js';
import { requireVersion, withVersion } from './versions.js';

type RealmPath = `/realms/:realm${string}`;

/** How the API shows one kind of resource. */
export interface Exposed<Settings, View extends object> {
  definition: ResourceDefinition<Settings>;
  /** That of one resource. Its last parameter, if it has one besides the realm, is the name. */
  path: RealmPath;
  view: z.ZodType<View, View>;
  show(resource: Resource<Settings>, managedBy: Manager, resources: Resources): View;
  /** What its `ETag` covers. Left out: what is shown. */
  version?(resource: Resource<Settings>, resources: Resources): object;
}

export function nameIn({ params }: { params: unknown }): string | undefined {
  const { id, name } = params as { id?: string; name?: string };
  return id ?? name;
}

export async function shown<Settings, View extends object>(
  exposed: Exposed<Settings, View>,
  resources: Resources,
  resource: Resource<Settings>,
): Promise<View> {
  return exposed.show(resource, await managerOf(resources, resource as Resource), resources);
}

async function versionOf<Settings>(
  exposed: Exposed<Settings, object>,
  resources: Resources,
  resource: Resource<Settings>,
): Promise<object> {
  return exposed.version?.(resource, resources) ?? shown(exposed, resources, resource);
}

export async function answer<Settings, View extends object>(
  exposed: Exposed<Settings, View>,
  reply: FastifyReply,
  resources: Resources,
  resource: Resource<Settings>,
): Promise<View> {
  withVersion(reply, await versionOf(exposed, resources, resource));
  return shown(exposed, resources, resource);
}

/** The resource that a call names, once the call's `If-Match` has been checked against it. */
export async function findCurrent<Settings>(
  exposed: Exposed<Settings, object>,
  call: Call<RealmPath>,
  resources: Resources,
): Promise<Resource<Settings> | undefined> {
  const resource = await resources.find(exposed.definition, nameIn(call));
  requireVersion(call.request, resource && (await versionOf(exposed, resources, resource)));
  return resource;
}

export async function getCurrent<Settings>(
  exposed: Exposed<Settings, object>,
  call: Call<RealmPath>,
  resources: Resources,
): Promise<Resource<Settings>> {
  const resource = await resources.get(exposed.definition, nameIn(call));
  requireVersion(call.request, await versionOf(exposed, resources, resource));
  return resource;
}

export function listRoute<Settings>(exposed: Exposed<Settings, object>, summary: string): Route {
  const { definition } = exposed;
  return route({
    method: 'GET',
    path: exposed.path.replace(/\/:\w+$/, '') as RealmPath,
    summary,
    query: searchQuery,
    reply: listReply(exposed.view),
    async handle({ realm, query: { limit, cursor, search } }) {
      const query = {
        ...ofKind(definition as AnyDefinition),
        containing: search || undefined,
        within: 'lower_name',
      } as const;
      const page = await realm.store.page(resourceKind, { ...query, after: cursor, limit: limit + 1 });
      const items = await readResources(realm, (resources) =>
        Promise.all(
          page.items.map(async (record) => shown(exposed, resources, await resources.open(definition, record))),
        ),
      );
      return listOf({ ...page, items }, limit, (item) => page.items[items.indexOf(item)]?.identity.name ?? '');
    },
  });
}

export function showRoute<Settings>(exposed: Exposed<Settings, object>, summary: string): Route {
  return route({
    method: 'GET',
    path: exposed.path,
    summary,
    reply: exposed.view,
    versioned: true,
    handle: (call) =>
      readResources(call.realm, async (resources) =>
        answer(exposed, call.reply, resources, await resources.get(exposed.definition, nameIn(call))),
      ),
  });
}

/** @param check Throws if this caller must not delete it. */
export function deleteRoute<Settings>(
  exposed: Exposed<Settings, object>,
  summary: string,
  check?: (call: Call<RealmPath>, resource: Resource<Settings>) => void,
): Route {
  return route({
    method: 'DELETE',
    path: exposed.path,
    summary,
    versioned: true,
    handle: (call) =>
      editResources(call.realm, async (resources) => {
        const resource = await getCurrent(exposed, call, resources);
        check?.(call, resource);
        await deleteByApi(resources, exposed.definition, resource);
      }),
  });
}
