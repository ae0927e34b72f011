/** Keycloak's SAML protocol mappers, as the attributes of an assertion. */
import { MAX_MAPPERS, type TokenRole, tokenRoleSchema } from '../../../config/claims.js';
import { clientRoleId } from '../../../config/role-id.js';
import { type SamlClient, samlClientSchema } from '../../../config/saml.js';
import type { ExportedClient, ExportedMapper } from '../../read/export-schema.js';
import { isOn } from '../../read/export-values.js';
import { browserFlowOf } from '../flows.js';
import type { Translation } from '../translation.js';
import { mappedRoles, ownMappers, SAML_SCOPE, scopeNamesOf, stockScopesOf } from './client-scopes.js';
import { couldUsersEdit } from './editable-attributes.js';
import { splitRole, USER_FIELDS, withOwnKeys } from './mappers.js';

type Attribute = NonNullable<SamlClient['attributes']>[number];

const ROLE_LIST: ExportedMapper = { protocolMapper: 'saml-role-list-mapper', config: { 'attribute.name': 'Role' } };

/** Any other word is `basic` in Keycloak, even the format's own URI. */
export const NAME_FORMATS = new Map([
  ['URI Reference', 'uri'],
  ['Unspecified', 'unspecified'],
]);

export interface SamlMappers {
  attributes: Attribute[];
  tokenRoles: TokenRole[];
  /** What its scopes let into an assertion. */
  roles: string[];
  lacking: string[];
}

/** Where an attribute's values come from, or why it has none. */
function sourceOf({ protocolMapper, config }: ExportedMapper): object | string {
  const field = config['user.attribute'];
  const from = USER_FIELDS.find((known) => known === field);
  const repeated = !isOn(config.single);
  switch (protocolMapper) {
    case 'saml-user-property-mapper':
      return from || field === 'id' ? { from: field } : `Ballast has no property ${field}`;
    case 'saml-user-attribute-mapper':
      return from ? { from } : { attribute: field, inherit: isOn(config['aggregate.attrs']) ? 'merge' : 'fallback' };
    case 'saml-role-list-mapper':
      return { from: 'roleNames', repeated };
    case 'saml-group-membership-mapper':
      return { from: config['full.path'] === 'true' ? 'groups' : 'groupNames', repeated };
    case 'saml-hardcode-attribute-mapper':
      return { value: config['attribute.value'] };
    default:
      return `Ballast has no ${protocolMapper}`;
  }
}

function attributeOf(mapper: ExportedMapper): Attribute | string {
  const { config } = mapper;
  const source = sourceOf(mapper);
  if (typeof source === 'string') return source;
  const { data, error } = samlClientSchema.shape.attributes.unwrap().element.safeParse({
    name: config['attribute.name'],
    friendlyName: config['friendly.name']?.trim() || undefined,
    nameFormat: NAME_FORMATS.get(config['attribute.nameformat'] ?? ''),
    ...withOwnKeys(source, config),
  });
  return data ?? error.issues.map(({ path, message }) => `${path.join('.')} ${message}`.trim()).join('; ');
}

function tokenRoleOf({ protocolMapper, config }: ExportedMapper): unknown {
  if (protocolMapper === 'saml-hardcode-role-mapper') return { name: config.role };
  if (protocolMapper !== 'saml-role-name-mapper') return undefined;
  const { name, client } = splitRole(config.role ?? '');
  return { name: config['new.role.name'], insteadOf: client === undefined ? name : clientRoleId(client, name) };
}

export function readSamlMappers(translation: Translation, client: ExportedClient): SamlMappers {
  const { realm, notices } = translation;
  const read: SamlMappers = { attributes: [], tokenRoles: [], roles: [], lacking: [] };
  // A SAML request names no scopes, so only the default ones count.
  const { always } = scopeNamesOf(realm, client);
  const hasStockList = always.has(SAML_SCOPE) && stockScopesOf(realm).some(({ name }) => name === SAML_SCOPE);
  const all = [...(hasStockList ? [ROLE_LIST] : [])];
  for (const scope of realm.clientScopes?.filter(({ name, protocol }) => always.has(name) && protocol === 'saml') ??
    []) {
    const roles = mappedRoles(translation, 'clientScope', scope.name);
    read.roles.push(...roles);
    if (roles.length === 0) all.push(...scope.protocolMappers);
    else if (scope.protocolMappers.length > 0) {
      notices.add('claim', client.clientId, `scope ${scope.name}: an attribute cannot be kept for a role's holders`);
    }
  }
  all.push(...ownMappers(realm, client).filter(({ protocol }) => protocol === undefined || protocol === 'saml'));

  // Keycloak runs only one role list.
  const roleList = all.findLast(({ protocolMapper }) => protocolMapper === ROLE_LIST.protocolMapper);
  for (const mapper of all) {
    const { protocolMapper: type, name = type } = mapper;
    const leaveOut = (reason: string): void =>
      notices.add('claim', client.clientId, `${name}: ${reason}`, { needs: mapper.config['attribute.name'] });
    const tokenRole = tokenRoleOf(mapper);
    if (type === ROLE_LIST.protocolMapper && mapper !== roleList) continue;
    if (type === 'saml-organization-membership-mapper' && realm.organizations.length === 0) continue;
    // Keycloak gives this to each new client. It does nothing unless the login has levels of authentication.
    if (type === 'saml-authn-context-class-ref-mapper' && browserFlowOf(realm, client).levels?.length === 0) continue;
    if (type.includes('nameid')) {
      read.lacking.push('a NameID from a mapper');
    } else if (read.attributes.length + read.tokenRoles.length >= MAX_MAPPERS) {
      leaveOut(`over ${MAX_MAPPERS} mappers`);
    } else if (tokenRole) {
      const role = tokenRoleSchema.safeParse(tokenRole).data;
      if (role) read.tokenRoles.push(role);
      else leaveOut('its role has no valid name');
    } else {
      const made = attributeOf(mapper);
      if (typeof made === 'string') leaveOut(made);
      else read.attributes.push(made);
      if (typeof made !== 'string' && made.attribute && couldUsersEdit(realm, made.attribute)) {
        notices.add('editable_claim', client.clientId, `${made.name}, from ${made.attribute}`);
      }
    }
  }
  return read;
}
