/** Ballast's claims and SAML attributes as the protocol mappers that would give them, for those that came from none. */
import { CLAIM_TARGETS, type ClaimTarget, type DeclaredScope, EACH_CLIENT, type Mapper } from '../../config/claims.js';
import type { OriginalMapper } from '../../config/resources/original.js';
import type { SamlClient } from '../../config/saml.js';
import { derivedId } from '../../crypto/secret.js';
import { FOR_SERVICES, GROUPS, OWN_KEYS, PROFILE_ATTRIBUTES, USER_FIELDS } from '../plan/clients/mappers.js';
import { NAME_FORMATS } from '../plan/clients/saml-mappers.js';

type Config = OriginalMapper['config'];
type Attribute = NonNullable<SamlClient['attributes']>[number];
type Typed = [protocolMapper: string, config: Config];

/** A mapper that has no id yet, and whose name may be another's too. */
export type MapperDraft = [name: string, ...Typed];

export interface MapperRepresentation extends OriginalMapper {
  consentRequired: false;
}

/** What Keycloak calls the mappers of its standard claims. Admin code looks them up by these names. */
const USUAL_NAMES = new Map([
  ['preferred_username', 'username'],
  ['name', 'full name'],
  ['realm_access.roles', 'realm roles'],
  [`resource_access.${EACH_CLIENT}.roles`, 'client roles'],
  ['clientHost', 'Client Host'],
  ['clientAddress', 'Client IP Address'],
  ...['given_name', 'family_name', 'email_verified', 'phone_number', 'phone_number_verified']
    .concat(Object.keys(PROFILE_ATTRIBUTES))
    .map((claim): [string, string] => [claim, claim.replaceAll('_', ' ')]),
]);

const ID_TOKEN: ClaimTarget[] = ['idToken'];
const TYPE_LABELS = { string: 'String', number: 'long', boolean: 'boolean', json: 'JSON' };
const NOTES = { provider: 'identity_provider', serviceClientId: 'client_id', serviceAddress: 'clientAddress' };

export function switchesFor(targets: readonly ClaimTarget[]): Config {
  return {
    'access.token.claim': String(targets.includes('accessToken')),
    'id.token.claim': String(targets.includes('idToken')),
    'userinfo.token.claim': String(targets.includes('userinfo')),
    'introspection.token.claim': String(targets.includes('introspection')),
  };
}

function ownKeys(keys: object): Config {
  const text = JSON.stringify(keys);
  return text === '{}' ? {} : { [OWN_KEYS]: text };
}

function withClientId(text: string | undefined): string | undefined {
  return text?.replaceAll(EACH_CLIENT, () => '${client_id}');
}

function typeOf({ type, from, value }: Mapper): keyof typeof TYPE_LABELS {
  if (type) return type;
  if (from === 'createdAt' || typeof value === 'number') return 'number';
  return from === 'emailVerified' || typeof value === 'boolean' ? 'boolean' : 'string';
}

function sourceOf({ name, from, attribute, value, inherit, client, prefix, many }: Mapper): Typed {
  const field = attribute ?? USER_FIELDS.find((known) => known === from);
  if (field !== undefined) {
    const config = {
      'user.attribute': field,
      multivalued: many ? 'true' : undefined,
      'aggregate.attrs': inherit === 'merge' ? 'true' : undefined,
      // Keycloak always falls back on the groups' attributes.
      ...(attribute !== undefined && !inherit && ownKeys({ inherit: null })),
    };
    return ['oidc-usermodel-attribute-mapper', config];
  }
  const multivalued = String(many ?? true);
  switch (from) {
    case 'realmRoles':
      return ['oidc-usermodel-realm-role-mapper', { multivalued, 'usermodel.realmRoleMapping.rolePrefix': prefix }];
    case 'clientRoles':
      return [
        'oidc-usermodel-client-role-mapper',
        {
          multivalued,
          'claim.name': withClientId(name),
          'usermodel.clientRoleMapping.clientId': client,
          'usermodel.clientRoleMapping.rolePrefix': withClientId(prefix),
        },
      ];
    case 'groups':
    case 'groupNames':
      return ['oidc-group-membership-mapper', { 'full.path': String(from === 'groups'), ...ownKeys({ many }) }];
    case 'name':
      return ['oidc-full-name-mapper', ownKeys({ name: name === 'name' ? undefined : name, many })];
    case 'provider':
    case 'serviceClientId':
    case 'serviceAddress':
      return ['oidc-usersessionmodel-note-mapper', { 'user.session.note': NOTES[from], ...ownKeys({ many }) }];
    case 'clientId':
      return ['oidc-hardcoded-claim-mapper', { 'claim.value': EACH_CLIENT, ...ownKeys({ from, value: null, many }) }];
    case undefined:
      return ['oidc-hardcoded-claim-mapper', { 'claim.value': String(value), ...ownKeys({ many }) }];
    default: {
      const property = from === 'createdAt' ? 'createdTimestamp' : from;
      return ['oidc-usermodel-property-mapper', { 'user.attribute': property, ...ownKeys({ many }) }];
    }
  }
}

function ofClaim(claim: Mapper): MapperDraft {
  const [type, config] = sourceOf(claim);
  const named = { 'claim.name': claim.name, 'jsonType.label': TYPE_LABELS[typeOf(claim)] };
  const name = USUAL_NAMES.get(claim.name) ?? claim.name;
  return [name, type, { ...named, ...config, ...switchesFor(claim.in ?? CLAIM_TARGETS) }];
}

function ofAudiences({ audience = [], idAudience = [] }: DeclaredScope): MapperDraft[] {
  return [...new Set([...audience, ...idAudience])].map((one) => {
    const targets = [...(audience.includes(one) ? FOR_SERVICES : []), ...(idAudience.includes(one) ? ID_TOKEN : [])];
    return [`audience ${one}`, 'oidc-audience-mapper', { 'included.custom.audience': one, ...switchesFor(targets) }];
  });
}

/** Keycloak writes a client's role as `client.role`. */
function ofTokenRoles({ tokenRoles = [] }: DeclaredScope, types: [added: string, renamed: string]): MapperDraft[] {
  return tokenRoles.map(({ name, client, insteadOf }) => {
    const shown = client === undefined ? name : `${client}.${name}`;
    if (insteadOf === undefined) return [`role ${shown}`, types[0], { role: shown }];
    return [`role ${shown}`, types[1], { role: insteadOf.replace(':', '.'), 'new.role.name': shown }];
  });
}

export function mappersOfScope(scope: DeclaredScope): MapperDraft[] {
  const { includes = [], claims = [] } = scope;
  const ofGroups = GROUPS.flatMap(([group, members]) => (includes.includes(group) ? members : []));
  const resolver: MapperDraft = ['audience resolve', 'oidc-audience-resolve-mapper', switchesFor(FOR_SERVICES)];
  return [
    ...[...ofGroups, ...claims].map(ofClaim),
    ...(includes.includes('clientRoles') || includes.includes('roleAudience') ? [resolver] : []),
    ...ofAudiences(scope),
    ...ofTokenRoles(scope, ['oidc-hardcoded-role-mapper', 'oidc-role-name-mapper']),
  ];
}

function samlSourceOf({ from, attribute, inherit, value, repeated }: Attribute): Typed {
  const [single, extra] = [String(!repeated), { repeated: repeated || undefined }];
  if (attribute !== undefined) {
    const own = ownKeys({ ...extra, inherit: inherit ? undefined : null });
    const config = { 'user.attribute': attribute, 'aggregate.attrs': String(inherit === 'merge'), ...own };
    return ['saml-user-attribute-mapper', config];
  }
  switch (from) {
    case undefined:
      return ['saml-hardcode-attribute-mapper', { 'attribute.value': value }];
    case 'roleNames':
    case 'roles':
      return ['saml-role-list-mapper', { single, ...(from === 'roles' && ownKeys({ from })) }];
    case 'groups':
    case 'groupNames':
      return ['saml-group-membership-mapper', { single, 'full.path': String(from === 'groups') }];
    case 'name':
      return ['saml-user-property-mapper', { 'user.attribute': 'lastName', ...ownKeys({ from }) }];
    default:
      return ['saml-user-property-mapper', { 'user.attribute': from }];
  }
}

/** @param own The scope that holds the client's own changes to roles. */
export function mappersOfAssertion(attributes: Attribute[], own: DeclaredScope): MapperDraft[] {
  const ofAttributes = attributes.map((attribute): MapperDraft => {
    const { name, friendlyName, nameFormat } = attribute;
    const [type, config] = samlSourceOf(attribute);
    const [format = 'Basic'] = [...NAME_FORMATS].find(([, known]) => known === nameFormat) ?? [];
    const named = { 'attribute.name': name, 'friendly.name': friendlyName, 'attribute.nameformat': format };
    return [friendlyName ?? name, type, { ...named, ...config }];
  });
  return [...ofAttributes, ...ofTokenRoles(own, ['saml-hardcode-role-mapper', 'saml-role-name-mapper'])];
}

/** Gives each a name of its own, and an id that follows from that name. @param owner The `uid` of the client or scope. */
export function identified(
  owner: string,
  protocol: string,
  drafts: MapperDraft[],
  taken: string[] = [],
): OriginalMapper[] {
  const names = new Set(taken);
  return drafts.map(([wanted, protocolMapper, config]) => {
    let name = wanted;
    for (let count = 2; names.has(name); count++) name = `${wanted} ${count}`;
    names.add(name);
    const stated = Object.fromEntries(Object.entries(config).filter(([, value]) => value));
    return { id: derivedId('mapper', owner, name), name, protocol, protocolMapper, config: stated };
  });
}

export function showMapper({ id, name, protocol, protocolMapper, config }: OriginalMapper): MapperRepresentation {
  return { id, name, protocol, protocolMapper, consentRequired: false, config };
}
