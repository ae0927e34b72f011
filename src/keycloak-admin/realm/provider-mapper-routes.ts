/** A provider's mappers. They are its `rules` and its `profile`, so each change writes the provider. */
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Written } from '../../config/as-written.js';
import { type Mapping, mappingsOf, showProviderMappers } from '../../keycloak/show/provider-mapper.js';
import type { Call, Route } from '../../management/route.js';
import { editResources, readResources } from '../../realms/setup/edit.js';
import { KeycloakError } from '../errors.js';
import { adminRoute, Created } from '../route.js';
import { refusal, sentBody } from '../translation.js';
import { type StoredProvider, translateMapper, writeProvider } from './provider-edits.js';
import { PROVIDER, providerAt } from './provider-routes.js';

const MAPPERS = `${PROVIDER}/mappers` as const;
const MAPPER = `${MAPPERS}/:id` as const;

type MapperCall = Pick<Call<typeof MAPPERS>, 'realm' | 'caller' | 'params'>;

function withId(mappings: Mapping[], id: string): Mapping {
  const found = mappings.find(({ mapper }) => mapper?.id === id);
  if (found) return found;
  throw new KeycloakError(404, 'unknown_mapper', 'The provider has no such mapper.', { error: 'Model not found' });
}

function requireFreeName(others: Mapping[], { mapper }: Mapping): void {
  if (others.some((other) => other.mapper?.name === mapper?.name)) throw refusal('name', 'another mapper has it');
}

/** @param change Gives the same list if there is nothing to write. */
function editMappings(
  { realm, caller, params }: MapperCall,
  change: (mappings: Mapping[], provider: StoredProvider) => Mapping[],
): Promise<void> {
  return editResources(realm, async (resources) => {
    const provider = await providerAt(resources, params.alias);
    const before = mappingsOf(realm, provider);
    const mappings = change(before, provider);
    if (mappings !== before) await writeProvider({ realm, caller, resources }, provider, { mappings });
  });
}

export const providerMapperRoutes: Route[] = [
  adminRoute({
    method: 'GET',
    path: MAPPERS,
    handle: ({ realm, params }) =>
      readResources(realm, async (resources) => showProviderMappers(realm, await providerAt(resources, params.alias))),
  }),
  adminRoute({
    method: 'POST',
    path: MAPPERS,
    body: sentBody,
    async handle(call) {
      const id = randomUUID();
      await editMappings(call, (mappings, { name }) => {
        const added = translateMapper(call.realm, name, id, call.body);
        requireFreeName(mappings, added);
        return [...mappings, added];
      });
      return new Created(id);
    },
  }),
  adminRoute({
    method: 'GET',
    path: MAPPER,
    handle: ({ realm, params }) =>
      readResources(
        realm,
        async (resources) => withId(mappingsOf(realm, await providerAt(resources, params.alias)), params.id).mapper,
      ),
  }),
  adminRoute({
    method: 'PUT',
    path: MAPPER,
    body: sentBody,
    handle: (call) =>
      editMappings(call, (mappings, { name }) => {
        const { id } = call.params;
        const old = withId(mappings, id);
        const sent: Written = { ...old.mapper, ...call.body, id, identityProviderAlias: name };
        if (isDeepStrictEqual(sent, old.mapper)) return mappings;
        const changed = translateMapper(call.realm, name, id, sent);
        if (sent.name !== old.mapper?.name) requireFreeName(mappings, changed);
        return mappings.map((mapping) => (mapping === old ? changed : mapping));
      }),
  }),
  adminRoute({
    method: 'DELETE',
    path: MAPPER,
    handle: (call) =>
      editMappings(call, (mappings) => {
        withId(mappings, call.params.id);
        // Two rules that are alike show as mappers with one id.
        return mappings.filter(({ mapper }) => mapper?.id !== call.params.id);
      }),
  }),
];
