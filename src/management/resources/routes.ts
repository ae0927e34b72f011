/** The routes that read and write resources. They follow from a kind's definition, and a kind replaces only those that it must. */
import { z } from 'zod';
import { isMap } from '../../config/as-written.js';
import type { AnyDefinition, Name } from '../../config/resources/definition.js';
import { resourceKind } from '../../realms/kinds/resources.js';
import { once } from '../../realms/limits/receipts.js';
import { deleteByApi } from '../../realms/resources/delete.js';
import type { Edit } from '../../realms/resources/layer-changes.js';
import type { Edits, Resource } from '../../realms/resources/open-resource.js';
import { nameTaken } from '../../realms/resources/rename.js';
import { existing, ofKind, type Resources } from '../../realms/resources/resources.js';
import { writeResource } from '../../realms/resources/write.js';
import { editResources, readResources } from '../../realms/setup/edit.js';
import { withExactNames } from '../exact-names.js';
import { addressable, listOf, parse, repeatableOf, requireFileKey, searchQuery } from '../input.js';
import { listReply } from '../replies.js';
import { type Route, route } from '../route.js';
import { isAsShown, withoutReadOnly, withoutUnchangedKeys } from '../sent-back.js';
import {
  answer,
  type Exposure,
  findToWrite,
  getToWrite,
  listPathOf,
  nameIn,
  type RealmCall,
  shown,
} from './exposure.js';
import { memberRoutes } from './member-routes.js';
import { MergePatch } from './merge-patch.js';
import { referenceRoutes } from './reference-routes.js';

/** What a kind may say of one of its routes. */
type Described = Partial<Pick<Route, 'summary' | 'example'>>;

function listRoute<Settings>(exposure: Exposure<Settings>): Route {
  const { definition } = exposure;
  return route({
    method: 'GET',
    path: listPathOf(exposure),
    summary: `List ${definition.noun}s`,
    query: searchQuery,
    reply: listReply(exposure.view),
    async handle({ realm, query: { limit, cursor, search } }) {
      const page = await realm.store.page(resourceKind, {
        ...ofKind(definition as AnyDefinition),
        containing: search || undefined,
        within: 'lower_name',
        after: cursor,
        limit: limit + 1,
      });
      const items = await readResources(realm, (resources) =>
        Promise.all(
          page.items.map(async (record) => shown(exposure, resources, await resources.open(definition, record))),
        ),
      );
      return listOf({ ...page, items }, limit, (_, index) => page.items[index]?.identity.name ?? '');
    },
  });
}

function showRoute<Settings>(exposure: Exposure<Settings>): Route {
  const { definition, path, view } = exposure;
  return route({
    method: 'GET',
    path,
    summary: definition.isDeclaredByKey ? `Show the ${definition.noun}'s settings` : `Show the ${definition.noun}`,
    reply: view,
    versioned: true,
    handle: (call) =>
      readResources(call.realm, async (resources) =>
        answer(exposure, call.reply, resources, await resources.get(definition, nameIn(call))),
      ),
  });
}

export function deleteRoute<Settings>(exposure: Exposure<Settings>, described: Described = {}): Route {
  const { definition, path } = exposure;
  return route({
    method: 'DELETE',
    path,
    summary: `Delete the ${definition.noun}`,
    ...described,
    versioned: true,
    handle: (call) =>
      editResources(call.realm, async (resources) =>
        deleteByApi(resources, definition, await getToWrite(exposure, call, resources)),
      ),
  });
}

export interface Planned<Settings> extends Name {
  settings: Edits<Settings>;
}

/** Makes a resource, unless the request is a repeat. Either way it gives what the request made, as that is now. */
export async function createOnce<Settings>(
  { definition }: Exposure<Settings>,
  { realm, request }: RealmCall,
  resources: Resources,
  plan: () => Planned<Settings> | Promise<Planned<Settings>>,
): Promise<Resource<Settings>> {
  const key = await once(realm, resources.transaction, repeatableOf(request), async () => {
    const { name, parent = definition.parentOf?.(name), settings: planned } = await plan();
    const settings = withExactNames(realm, definition, planned, request.body);
    if (await resources.has(definition.kind, name)) throw nameTaken(definition as AnyDefinition);
    return (await writeResource(resources, definition, { name, parent }, { by: 'api', settings })).key;
  });
  return existing(definition, await resources.findByKey(definition, key));
}

interface Creation<Settings, Body extends z.ZodType> extends Described {
  body: Body;
  plan(call: RealmCall<z.output<Body>>, resources: Resources): Planned<Settings> | Promise<Planned<Settings>>;
}

export function postRoute<Settings, Body extends z.ZodType>(
  exposure: Exposure<Settings>,
  { plan, ...described }: Creation<Settings, Body>,
): Route {
  return route({
    method: 'POST',
    path: listPathOf(exposure),
    summary: `Make the ${exposure.definition.noun}`,
    ...described,
    reply: exposure.view,
    creates: true,
    handle: (call) =>
      editResources(call.realm, async (resources) =>
        shown(exposure, resources, await createOnce(exposure, call, resources, () => plan(call, resources))),
      ),
  });
}

export type Changes<Settings> = Omit<Edit<Settings>, 'by'>;

interface Patching<Settings, Body extends z.ZodObject> extends Described {
  body: Body;
  /** Checks a body that has lost its read-only keys. Left out: the keys that it changes are checked against `body`. */
  read?(sent: unknown, shown: object): z.output<Body>;
  edit(
    call: RealmCall<z.output<Body>>,
    before: Resource<Settings>,
    resources: Resources,
  ): Changes<Settings> | Promise<Changes<Settings>>;
}

export function patchRoute<Settings, Body extends z.ZodObject>(
  exposure: Exposure<Settings>,
  { edit, read, ...described }: Patching<Settings, Body>,
): Route {
  const { definition, path, view } = exposure;
  const changesIn = read ?? ((sent, current) => parse(described.body, withoutUnchangedKeys(sent, current)));
  return route({
    method: 'PATCH',
    path,
    summary: `Change the ${definition.noun}`,
    ...described,
    checksBody: true,
    reply: view,
    versioned: true,
    handle: (call) =>
      editResources(call.realm, async (resources) => {
        const before = await getToWrite(exposure, call, resources);
        const current = await shown(exposure, resources, before);
        const body = changesIn(withoutReadOnly(call.request.body, current, described.body), current);
        if (Object.keys(body).length === 0) return answer(exposure, call.reply, resources, before);
        const changes = await edit({ ...call, body }, before, resources);
        const settings = withExactNames(call.realm, definition, changes.settings, call.request.body);
        const after = await writeResource(resources, definition, nameIn(call), { by: 'api', ...changes, settings });
        return answer(exposure, call.reply, resources, after);
      }),
  });
}

interface Replacing<Settings> extends Described {
  /** Gives the settings as they are to be stored. Left out: as they were sent. */
  entered?(call: RealmCall<Settings>, before: Settings | undefined): Promise<Settings>;
}

/** A `PUT` takes the settings alone, or the reply of a `GET`, which has them under `settings`. */
const WHOLE_REPLY = z.strictObject({ settings: z.looseObject({}) });

export function putRoute<Settings>(
  exposure: Exposure<Settings>,
  { entered = async ({ body }) => body, ...described }: Replacing<Settings> = {},
): Route {
  const { definition, path, view } = exposure;
  const named = definition.name && z.object({ name: addressable(definition.name) });
  return route({
    method: 'PUT',
    path,
    summary: `Set the ${definition.noun}, as the file writes it`,
    ...described,
    body: definition.schema,
    checksBody: true,
    reply: view,
    creates: true,
    versioned: true,
    handle(call) {
      const name = named && parse(named, call.params).name;
      return editResources(call.realm, async (resources) => {
        const before = await findToWrite(exposure, call, resources);
        if (!before && name !== undefined) requireFileKey('name', name);
        let sent = call.request.body;
        if (before && isMap(sent) && 'settings' in sent) {
          const current = await shown(exposure, resources, before);
          sent = parse(WHOLE_REPLY, withoutReadOnly(sent, current, WHOLE_REPLY)).settings;
          // Only a change needs the secrets again.
          if (isAsShown(sent, Reflect.get(current, 'settings'))) return answer(exposure, call.reply, resources, before);
        }
        const body = withExactNames(call.realm, definition, parse(definition.schema, sent) as Settings, sent);
        const settings = await entered({ ...call, body }, before?.settings);
        const after = await writeResource(resources, definition, name, { by: 'api', settings });
        call.reply.status(before ? 200 : 201);
        return answer(exposure, call.reply, resources, after);
      });
    },
  });
}

function usualPost(exposure: Exposure, name: z.ZodType<string>): Route {
  const body = (exposure.definition.schema as z.ZodObject).safeExtend({ name: addressable(name) });
  return postRoute(exposure, { body, plan: ({ body: { name, ...settings } }) => ({ name: name as string, settings }) });
}

function usualPatch(exposure: Exposure): Route {
  const { definition } = exposure;
  const renaming = definition.canRename && definition.name && { name: addressable(definition.name).optional() };
  const mergePatch = new MergePatch(definition, renaming || {});
  return patchRoute(exposure, {
    body: mergePatch.schema,
    read: (sent, current) => mergePatch.changesTo(current, sent),
    edit: ({ body: { name, ...changes } }, before) => ({
      name: (name as string | undefined)?.trim(),
      settings: mergePatch.editFor(before, changes),
    }),
  });
}

/** @param own Each replaces the usual route with its method and path, if there is one. */
export function routesOf<Settings>(typed: Exposure<Settings>, own: Route[] = []): Route[] {
  const exposure = typed as unknown as Exposure;
  const { definition, path } = exposure;
  const [{ name }, isWhole] = [definition, definition.layering === 'whole'];
  const unlessOwn = (method: Route['method'], at: string, make: () => Route): Route[] =>
    own.some((route) => route.method === method && route.path === at) ? [] : [make()];
  return [
    ...(name ? [listRoute(exposure)] : []),
    showRoute(exposure),
    ...(isWhole ? unlessOwn('PUT', path, () => putRoute(exposure)) : []),
    ...(!isWhole && name ? unlessOwn('POST', listPathOf(exposure), () => usualPost(exposure, name)) : []),
    ...(isWhole ? [] : unlessOwn('PATCH', path, () => usualPatch(exposure))),
    // A realm always has its settings.
    ...(isWhole || name ? unlessOwn('DELETE', path, () => deleteRoute(exposure)) : []),
    ...own,
    ...memberRoutes(exposure),
    ...referenceRoutes(exposure),
  ];
}
