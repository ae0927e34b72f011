/** How the API shows one kind of resource: its path, its reply and its version. */
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { asWritten, type Written } from '../../config/as-written.js';
import type { AnyDefinition, ResourceDefinition } from '../../config/resources/definition.js';
import { mapSecrets } from '../../config/resources/paths.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import { type Manager, managerOf } from '../../realms/resources/ownership.js';
import type { Resources } from '../../realms/resources/resources.js';
import type { ApiCaller, Call } from '../route.js';
import { requireVersion, withVersion } from '../versions.js';

export type RealmPath = `/realms/:realm${string}`;
export type RealmCall<Body = unknown> = Call<RealmPath, unknown, Body>;

/** The reply of every kind has these. */
export const COMMON_FIELDS = {
  uid: z.string().describe("It never changes, and is never used again. An import keeps Keycloak's."),
  managedBy: z
    .enum(['file', 'api'])
    .describe('What the config file declares, itself or through a template, the API does not change.'),
};

export interface Common {
  uid: string;
  managedBy: Manager;
}

export interface Exposure<Settings = object, View extends Common = Common> {
  definition: ResourceDefinition<Settings>;
  /** That of one resource. Its last parameter, if it has one besides the realm, is the name. */
  path: RealmPath;
  view: z.ZodType<View, View>;
  show(resource: Resource<Settings>, common: Common, resources: Resources): View | Promise<View>;
  /** Throws if this caller must not replace, change or delete the resource. */
  guard?(caller: ApiCaller, resource: Resource<Settings>): void;
}

/** `clientScopes` lie under `/client-scopes`. */
export function pathOf({ kind, name }: Pick<AnyDefinition, 'kind' | 'name'>, parameter = 'name'): RealmPath {
  const segment = kind.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
  return `/realms/:realm/${segment}${name ? `/:${parameter}` : ''}`;
}

export function listPathOf({ path }: Pick<Exposure, 'path'>): RealmPath {
  return path.replace(/\/:\w+$/, '') as RealmPath;
}

/** As the file writes them, with null for each secret. */
export function visible(definition: AnyDefinition, settings: object): Written {
  return mapSecrets(definition, asWritten(definition, settings), () => null);
}

export const wholeView = z.object({
  name: z.string(),
  ...COMMON_FIELDS,
  settings: z
    .record(z.string(), z.unknown())
    .describe('As a PUT takes them, but with null for each secret. A PUT must send those again.'),
});

const keyedView = z
  .looseObject({ name: z.string().optional(), ...COMMON_FIELDS })
  .describe('With its settings, as the file writes them, and null for each secret.');

/** What a kind gets unless it needs more. One that is replaced whole keeps its settings apart, as the body of a `PUT`. */
export function usualExposure<Settings extends object>(definition: ResourceDefinition<Settings>): Exposure<Settings> {
  const isWhole = definition.layering === 'whole';
  return {
    definition,
    path: pathOf(definition),
    view: isWhole ? wholeView : keyedView,
    show({ name, settings: stated }, common) {
      const settings = visible(definition as AnyDefinition, stated);
      return { name, ...common, ...(isWhole ? { settings } : settings) };
    },
  };
}

export function nameIn({ params }: { params: unknown }): string | undefined {
  const { id, name } = params as { id?: string; name?: string };
  return id ?? name;
}

export async function shown<Settings, View extends Common>(
  exposure: Exposure<Settings, View>,
  resources: Resources,
  resource: Resource<Settings>,
): Promise<View> {
  const common = { uid: resource.record.uid, managedBy: await managerOf(resources, resource as Resource) };
  return exposure.show(resource, common, resources);
}

/** It covers the secrets too. It is keyed, so that it is no way to test guesses at one. */
function versionOf({ masterKey }: Resources, { settings }: Resource<unknown>, view: Common): object {
  return masterKey.macs('resource version', JSON.stringify([view, settings])).slice(0, 1);
}

/** Gives the resource as a reply, with its `ETag`. */
export async function answer<Settings, View extends Common>(
  exposure: Exposure<Settings, View>,
  reply: FastifyReply,
  resources: Resources,
  resource: Resource<Settings>,
): Promise<View> {
  const view = await shown(exposure, resources, resource);
  withVersion(reply, versionOf(resources, resource, view));
  return view;
}

async function requireWritable<Settings>(
  exposure: Exposure<Settings>,
  { request, caller }: RealmCall,
  resources: Resources,
  resource: Resource<Settings> | undefined,
): Promise<void> {
  requireVersion(request, resource && versionOf(resources, resource, await shown(exposure, resources, resource)));
  if (resource) exposure.guard?.(caller, resource);
}

/** The resource that a call is to write, if there is one, once the call's `If-Match` and its caller have been checked. */
export async function findToWrite<Settings>(
  exposure: Exposure<Settings>,
  call: RealmCall,
  resources: Resources,
): Promise<Resource<Settings> | undefined> {
  const resource = await resources.find(exposure.definition, nameIn(call));
  await requireWritable(exposure, call, resources, resource);
  return resource;
}

/** As `findToWrite`, for a call that makes nothing. */
export async function getToWrite<Settings>(
  exposure: Exposure<Settings>,
  call: RealmCall,
  resources: Resources,
): Promise<Resource<Settings>> {
  const resource = await resources.get(exposure.definition, nameIn(call));
  await requireWritable(exposure, call, resources, resource);
  return resource;
}
