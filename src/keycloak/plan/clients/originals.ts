/** Keeps of a client or a scope what the translation loses, so that the admin API can show it as it was written. */
import { isDeepStrictEqual } from 'node:util';
import { MAX_MAPPERS } from '../../../config/claims.js';
import { clientSettings } from '../../../config/realm.js';
import type { ClientSettings } from '../../../config/resources/client.js';
import {
  MAX_ORIGINAL_KEYS,
  MAX_ORIGINAL_TEXT,
  type OriginalClient,
  type OriginalMapper,
  type OriginalScope,
  type Spelling,
} from '../../../config/resources/original.js';
import { isFileKey, MAX_NAME_LENGTH } from '../../../config/values.js';
import { derivedId } from '../../../crypto/secret.js';
import type { ExportedClient, ExportedMapper, ExportedRealm, ExportedScope } from '../../read/export-schema.js';
import { oneLine } from '../../read/export-values.js';
import { unhonoured } from '../../read/fields/unhonoured.js';
import { type Attributes, attributesOf, type ClientFields, fieldsOf } from '../../show/client-settings.js';
import { spelled } from '../../show/spelling.js';
import { OPENID_CONNECT } from './mappers.js';

/** Ballast has no use for these, and stores them nowhere. */
const SECRET_ATTRIBUTE = /private\.key$|^client\.secret\.rotated$/;

/** Ballast may have withheld one of these grants. The client must then not be shown as having it. */
const GRANT_FIELDS = ['standardFlowEnabled', 'directAccessGrantsEnabled'];

function storable(attributes: Attributes): [string, string][] {
  return (Object.entries(attributes) as [string, string][])
    .filter(([key]) => key.length <= MAX_NAME_LENGTH && isFileKey(key) && !SECRET_ATTRIBUTE.test(key))
    .filter(([, value]) => value.length <= MAX_ORIGINAL_TEXT)
    .slice(0, MAX_ORIGINAL_KEYS);
}

function isKeycloakAttribute(key: string): boolean {
  const [finding] = unhonoured('client', { attributes: { [key]: 'any' } });
  return finding === undefined || finding.what !== undefined;
}

/** What admins noted on the client for themselves. */
export function annotationsOf(client: ExportedClient): Pick<ClientSettings, 'description' | 'attributes'> {
  const own = storable(client.attributes).filter(([key]) => !isKeycloakAttribute(key));
  const attributes =
    own.length > 0 ? clientSettings.shape.attributes.safeParse(Object.fromEntries(own)).data : undefined;
  const description = oneLine(client.description);
  return { ...(description && { description }), ...(attributes && { attributes }) };
}

/** One whose id or name is missing, or is an earlier one's, gets its own. That is the same at each import. */
function originalMappers(place: string[], protocol: string, mappers: ExportedMapper[]): OriginalMapper[] | undefined {
  if (mappers.length > MAX_MAPPERS) return undefined;
  return mappers.map(({ id, protocolMapper, name = protocolMapper, config, ...mapper }, index) => {
    const isOwn = id !== undefined && mappers.findIndex((other) => other.id === id) === index;
    const isNameOwn = mappers.findIndex((other) => (other.name ?? other.protocolMapper) === name) === index;
    return {
      id: isOwn ? id : derivedId('mapper', ...place, String(index)),
      name: isNameOwn ? name : `${name} ${index + 1}`,
      protocol: mapper.protocol || protocol,
      protocolMapper,
      config: Object.fromEntries(storable(config)),
    };
  });
}

function spellings<Value>(plain: object, written: [string, Value | undefined][]): Record<string, Spelling<Value>> {
  const shown = new Map(Object.entries(plain));
  const differing = written.filter(([key, value]) => !isDeepStrictEqual(value, shown.get(key)));
  return Object.fromEntries(differing.map(([key, value]) => [key, spelled(value, shown.get(key))]));
}

/** @param settings What the client has become. */
export function originalClient(
  realm: Pick<ExportedRealm, 'realm' | 'clientTemplates'>,
  client: ExportedClient,
  settings: ClientSettings,
): OriginalClient {
  const [fields, attributes] = [fieldsOf(settings), attributesOf(settings)];
  const hasGrants = !client.bearerOnly && !settings.saml;
  const written = (Object.keys(fields) as (keyof ClientFields)[])
    .filter((key) => client[key] !== undefined || key === 'baseUrl')
    .filter((key) => key !== 'protocol' && !(hasGrants && GRANT_FIELDS.includes(key)))
    .map((key): [string, unknown] => [key, client[key]]);
  const absent = Object.keys(attributes).map((key): [string, undefined] => [key, undefined]);
  const all = [...client.protocolMappers, ...inheritedMappers(realm, client)];
  const mappers = originalMappers([realm.realm, 'client', client.clientId], fields.protocol, all);
  return {
    fields: spellings(fields, written),
    attributes: spellings(attributes, [...new Map([...absent, ...storable(client.attributes)])]),
    mappers: mappers && spelled(mappers, settings.saml?.attributes),
  };
}

/** Templates are what Keycloak had before client scopes. */
export function inheritedMappers(
  { clientTemplates }: Pick<ExportedRealm, 'clientTemplates'>,
  client: ExportedClient,
): ExportedMapper[] {
  const template = clientTemplates.find(({ name }) => name === client.clientTemplate);
  return client.useTemplateMappers === false ? [] : (template?.protocolMappers ?? []);
}

export function originalScope(realm: ExportedRealm, scope: ExportedScope): OriginalScope {
  const { name, description, attributes, protocolMappers } = scope;
  const protocol = scope.protocol || OPENID_CONNECT;
  const lists = { default: realm.defaultDefaultClientScopes, optional: realm.defaultOptionalClientScopes };
  return {
    protocol,
    description: description?.slice(0, MAX_ORIGINAL_TEXT),
    attributes: Object.fromEntries(storable(attributes)),
    mappers: originalMappers([realm.realm, 'scope', name], protocol, protocolMappers),
    forNewClients: (['default', 'optional'] as const).find((use) => lists[use].includes(name)),
  };
}
