import { z } from 'zod';
import { providerAlias } from '../../config/identity-provider.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import { label } from '../../config/values.js';
import { showProvider } from '../../keycloak/show/provider.js';
import { parse } from '../../management/input.js';
import type { Route } from '../../management/route.js';
import { mapInSlices } from '../../queues/time-slice.js';
import { deleteByApi } from '../../realms/resources/delete.js';
import { existing, type Resources } from '../../realms/resources/resources.js';
import { editResources, readResources } from '../../realms/setup/edit.js';
import { inByteOrder } from '../../store/queries/page.js';
import { Failure } from '../../telemetry/errors.js';
import { pagingQuery, windowOf } from '../query.js';
import { adminRoute, Created, REALM } from '../route.js';
import { sentBody } from '../translation.js';
import { type StoredProvider, writeProvider } from './provider-edits.js';

const PROVIDERS = `${REALM}/identity-provider/instances` as const;
export const PROVIDER = `${PROVIDERS}/:alias` as const;

export const namedProvider = z.object({ alias: providerAlias, providerId: label });

/** As in Keycloak, its `internalId` will do for its alias. */
export async function providerAt(resources: Resources, alias: string): Promise<StoredProvider> {
  const found = (await resources.find(providerResource, alias)) ?? (await resources.findByUid(providerResource, alias));
  return existing(providerResource, found);
}

/** Keycloak looks for the start of an alias, for a part of it between stars, and for all of it between quotes. */
function isFound(alias: string, search: string): boolean {
  const exact = /^"(.*)"$/s.exec(search)?.[1];
  if (exact !== undefined) return alias === exact;
  const [text, part] = [alias.toLowerCase(), search.toLowerCase().replaceAll('*', '')];
  return search.startsWith('*') ? text.includes(part) : text.startsWith(part);
}

export const providerRoutes: Route[] = [
  adminRoute({
    method: 'GET',
    path: PROVIDERS,
    query: pagingQuery.extend({ search: label.default('') }),
    handle: ({ realm, query }) =>
      readResources(realm, async (resources) => {
        const records = (await resources.stored(providerResource))
          .filter(({ identity }) => isFound(identity.name, query.search.trim()))
          .sort((first, second) => inByteOrder(first.identity.name, second.identity.name));
        return mapInSlices(records.slice(...windowOf(query)), async (record) =>
          showProvider(await resources.open(providerResource, record), query.briefRepresentation),
        );
      }),
  }),
  adminRoute({
    method: 'POST',
    path: PROVIDERS,
    body: sentBody,
    handle: ({ realm, caller, body }) =>
      editResources(realm, async (resources) => {
        const { alias } = parse(namedProvider, body);
        if (await resources.has(providerResource.kind, alias)) {
          throw new Failure('conflict', 'name_taken', `Identity Provider ${alias} already exists`);
        }
        await writeProvider({ realm, caller, resources }, undefined, { sent: body });
        return new Created(alias);
      }),
  }),
  adminRoute({
    method: 'GET',
    path: PROVIDER,
    handle: ({ realm, params }) =>
      readResources(realm, async (resources) => showProvider(await providerAt(resources, params.alias))),
  }),
  adminRoute({
    method: 'PUT',
    path: PROVIDER,
    body: sentBody,
    handle: ({ realm, caller, params, body }) =>
      editResources(realm, async (resources) => {
        await writeProvider({ realm, caller, resources }, await providerAt(resources, params.alias), { sent: body });
      }),
  }),
  adminRoute({
    method: 'DELETE',
    path: PROVIDER,
    handle: ({ realm, params }) =>
      editResources(realm, async (resources) =>
        deleteByApi(resources, providerResource, await providerAt(resources, params.alias)),
      ),
  }),
];
