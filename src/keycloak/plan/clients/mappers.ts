/** Keycloak's OpenID Connect protocol mappers, as Ballast's. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { ClaimGroup, ClientScope } from '../../../config/claims.js';
import {
  CLAIM_TARGETS,
  type ClaimSource,
  type ClaimTarget,
  EACH_CLIENT,
  isSelfStated,
  MAX_MAPPERS,
  type Mapper,
  mapperSchema,
  type TokenRole,
  tokenRoleSchema,
  typed,
} from '../../../config/claims.js';
import { clientRoleId } from '../../../config/role-id.js';
import { ADDRESS_PARTS } from '../../../realms/clients/standard-scopes.js';
import type { ExportedClient, ExportedMapper } from '../../read/export-schema.js';
import { isOn } from '../../read/export-values.js';
import type { Translation } from '../translation.js';
import { couldUsersEdit } from './editable-attributes.js';

type Config = ExportedMapper['config'];

/** Mappers, or why there are none. */
type Outcome = Mapper[] | string;

/** Keycloak reads these as attributes too. */
export const USER_FIELDS = ['username', 'email', 'firstName', 'lastName'] as const;

const PROPERTIES = new Map<string, ClaimSource>([
  ...[...USER_FIELDS, 'id' as const, 'emailVerified' as const].map((field) => [field, field] as const),
  ['createdTimestamp', 'createdAt'],
]);

const SESSION_NOTES = new Map<string, ClaimSource>([
  ['identity_provider', 'provider'],
  ['clientId', 'serviceClientId'],
  ['client_id', 'serviceClientId'],
  ['clientHost', 'serviceAddress'],
  ['clientAddress', 'serviceAddress'],
]);

const TYPES = new Map<string, Mapper['type']>([
  ['long', 'number'],
  ['int', 'number'],
  ['boolean', 'boolean'],
  ['JSON', 'json'],
]);

/** The claims of Keycloak's `profile` scope that come from attributes. */
export const PROFILE_ATTRIBUTES = {
  middle_name: 'middleName',
  nickname: 'nickname',
  profile: 'profile',
  picture: 'picture',
  website: 'website',
  gender: 'gender',
  birthdate: 'birthdate',
  zoneinfo: 'zoneinfo',
  locale: 'locale',
  updated_at: 'updatedAt',
};

export const ORIGINS_MAPPER_TYPE = 'oidc-allowed-origins-mapper';
export const ORGANIZATION_MAPPER = 'oidc-organization-membership-mapper';

const STANDARD_CLAIM = /^(phone_number(_verified)?|address\..*)$/;

export const FOR_SERVICES: ClaimTarget[] = ['accessToken', 'introspection'];

/** The mappers that each set of standard claims stands for. A set costs less than its mappers. */
export const GROUPS: [ClaimGroup, Mapper[]][] = [
  [
    'profile',
    [
      { name: 'preferred_username', from: 'username' },
      { name: 'name', from: 'name' },
      { name: 'given_name', from: 'firstName' },
      { name: 'family_name', from: 'lastName' },
    ],
  ],
  [
    'email',
    [
      { name: 'email', from: 'email' },
      { name: 'email_verified', from: 'emailVerified', type: 'boolean' },
    ],
  ],
  ['realmRoles', [{ name: 'realm_access.roles', from: 'realmRoles', in: FOR_SERVICES }]],
  ['clientRoles', [{ name: `resource_access.${EACH_CLIENT}.roles`, from: 'clientRoles', in: FOR_SERVICES }]],
];

export const OPENID_CONNECT = 'openid-connect';

/**
 * A mapper that is shown for one of Ballast's own claims has this in its config, if Keycloak's keys cannot say all. It holds
 * the claim's other keys as JSON, so that the claim stays the same when the mapper is written back.
 */
export const OWN_KEYS = 'ballast.claim';

/** A `null` takes a key away. */
const ownKeysSchema = z.record(
  z.string(),
  z.unknown().transform((value) => value ?? undefined),
);

/** The result is yet to be checked. */
export function withOwnKeys<Draft extends object>(draft: Draft, config: Config): Draft {
  const given = typed(config[OWN_KEYS] ?? '{}', 'json');
  return { ...draft, ...ownKeysSchema.safeParse(given).data };
}

export function isOpenIdConnect({ protocol }: { protocol?: string | undefined }): boolean {
  return !protocol || protocol === OPENID_CONNECT;
}

function named(config: Config): Pick<Mapper, 'name' | 'type'> {
  return { name: config['claim.name'] ?? '', type: TYPES.get(config['jsonType.label'] ?? '') };
}

function ofProperty(config: Config): Outcome {
  const property = config['user.attribute'] ?? '';
  const from = PROPERTIES.get(property);
  const { name, type } = named(config);
  // Keycloak reads every property as text.
  const asText = from === 'emailVerified' || from === 'createdAt' ? 'string' : undefined;
  return from ? [{ name, from, type: type ?? asText }] : `Ballast has no property ${property}`;
}

function ofAttribute(config: Config): Outcome {
  const attribute = config['user.attribute'];
  const from = USER_FIELDS.find((field) => field === attribute);
  const source = from ? { from } : { attribute, inherit: isOn(config['aggregate.attrs']) ? 'merge' : 'fallback' };
  return [{ ...named(config), ...(source as Partial<Mapper>), many: isOn(config.multivalued) || undefined }];
}

function ofRoles(config: Config, from: 'realmRoles' | 'clientRoles'): Outcome {
  const settings = from === 'realmRoles' ? 'usermodel.realmRoleMapping' : 'usermodel.clientRoleMapping';
  const perClient = (text: string): string =>
    from === 'clientRoles' ? text.replaceAll('${client_id}', EACH_CLIENT) : text;
  const { name, type } = named(config);
  const [prefix, client] = [config[`${settings}.rolePrefix`], config[`${settings}.clientId`]];
  const isList = isOn(config.multivalued) || /^(realm|resource)_access\./.test(name);
  return [
    { name: perClient(name), from, type, client, prefix: prefix && perClient(prefix), many: isList && undefined },
  ];
}

function ofNote(config: Config): Outcome {
  const note = config['user.session.note'] ?? '';
  const from = SESSION_NOTES.get(note);
  return from ? [{ ...named(config), from }] : `Ballast keeps no session note ${note}`;
}

function ofAddress(config: Config): Outcome {
  return Object.entries(ADDRESS_PARTS).map(([part, usual]) => ({
    name: `address.${part}`,
    attribute: config[`user.attribute.${usual}`] ?? usual,
  }));
}

function ofConstant(config: Config, clientId: string): Outcome {
  const value = config['claim.value'];
  if (config['claim.name'] === 'client_id' && value === clientId) return [{ name: 'client_id', from: 'clientId' }];
  return value === undefined ? [] : [{ ...named(config), value }];
}

function claimsOf({ protocolMapper, config }: ExportedMapper, clientId: string): Outcome {
  switch (protocolMapper) {
    case 'oidc-usermodel-property-mapper':
      return ofProperty(config);
    case 'oidc-usermodel-attribute-mapper':
      return ofAttribute(config);
    case 'oidc-full-name-mapper':
      return [{ name: 'name', from: 'name' }];
    case 'oidc-group-membership-mapper':
      return [{ name: named(config).name, from: config['full.path'] === 'true' ? 'groups' : 'groupNames' }];
    case 'oidc-usermodel-realm-role-mapper':
      return ofRoles(config, 'realmRoles');
    case 'oidc-usermodel-client-role-mapper':
      return ofRoles(config, 'clientRoles');
    case 'oidc-usersessionmodel-note-mapper':
      return ofNote(config);
    case 'oidc-address-mapper':
      return ofAddress(config);
    case 'oidc-hardcoded-claim-mapper':
      return ofConstant(config, clientId);
    default:
      return `Ballast has no ${protocolMapper}`;
  }
}

/** All that a mapper's translation takes from the client. */
export type MappedClient = Pick<ExportedClient, 'clientId' | 'attributes'>;

export function isLightweight({ attributes }: MappedClient): boolean {
  return isOn(attributes['client.use.lightweight.access.token.enabled']);
}

/** One of Keycloak's stock scopes, for a client with lightweight access tokens: none of its claims goes into those. */
export function lightened(scope: ClientScope): ClientScope {
  const ofGroups = GROUPS.filter(([group]) => scope.claims.includes(group)).flatMap(([, members]) => members);
  const mappers = [...ofGroups, ...(scope.mappers ?? [])].map((mapper) => ({
    ...mapper,
    in: (mapper.in ?? CLAIM_TARGETS).filter((target) => target !== 'accessToken'),
  }));
  return { ...scope, claims: scope.claims.includes('clientRoles') ? ['roleAudience'] : [], mappers };
}

/** Where a mapper's claim goes. The later switches follow the earlier ones in a file from before they existed. */
export function targetsOf({ protocolMapper, config }: ExportedMapper, client: MappedClient): ClaimTarget[] {
  const isOnByDefault = ['oidc-audience-resolve-mapper', ORIGINS_MAPPER_TYPE].includes(protocolMapper);
  const inFullToken = config['access.token.claim'] ?? String(isOnByDefault);
  const switches = {
    accessToken: isLightweight(client) ? config['lightweight.claim'] : inFullToken,
    idToken: config['id.token.claim'],
    userinfo: config['userinfo.token.claim'] ?? config['id.token.claim'],
    introspection: config['introspection.token.claim'] ?? inFullToken,
  };
  return CLAIM_TARGETS.filter((target) => switches[target] === 'true');
}

function isUserId({ protocolMapper, config }: ExportedMapper): boolean {
  return protocolMapper === 'oidc-usermodel-property-mapper' && config['user.attribute'] === 'id';
}

/** Whether apps knew users by something other than their id. */
export function changesSubject(mapper: ExportedMapper): boolean {
  return mapper.protocolMapper.includes('pairwise') || (mapper.config['claim.name'] === 'sub' && !isUserId(mapper));
}

/** Ballast does its work unasked, or it has none to do. */
function isImplied(mapper: ExportedMapper, { realm }: Translation): boolean {
  const { protocolMapper: type, config } = mapper;
  const claim = config['claim.name'] ?? '';
  if (type === 'oidc-usersessionmodel-note-mapper') return ['auth_time', 'client_id'].includes(claim);
  if (type === ORGANIZATION_MAPPER) return realm.organizations.length === 0;
  return /^oidc-(acr|amr|sub|allowed-origins)-mapper$/.test(type) || (claim === 'sub' && isUserId(mapper));
}

/** Keycloak writes a client's role as `client.role`, and splits at the last dot. */
export function splitRole(text: string): { name: string; client?: string } {
  const dot = text.lastIndexOf('.');
  return dot < 0 ? { name: text } : { name: text.slice(dot + 1), client: text.slice(0, dot) };
}

function tokenRolesOf({ protocolMapper, config }: ExportedMapper): TokenRole[] | undefined {
  const role = splitRole(config.role ?? '');
  if (protocolMapper === 'oidc-hardcoded-role-mapper') return [role];
  if (protocolMapper !== 'oidc-role-name-mapper') return undefined;
  const insteadOf = role.client === undefined ? role.name : clientRoleId(role.client, role.name);
  return [{ ...splitRole(config['new.role.name'] ?? ''), insteadOf }];
}

/** Adds what the file's schema asks for, or gives the fault that it finds. */
function checked(draft: Mapper, targets: ClaimTarget[]): Mapper | string {
  const complete = {
    ...draft,
    in: targets.length < CLAIM_TARGETS.length ? targets : undefined,
    userEditable: isSelfStated(draft) || undefined,
  };
  const { data, error } = mapperSchema.safeParse(JSON.parse(JSON.stringify(complete)));
  return data ?? error.issues.map(({ message }) => message).join('; ');
}

function isUsersChoice({ realm }: Translation, { name, attribute, userEditable }: Mapper): boolean {
  if (Object.hasOwn(PROFILE_ATTRIBUTES, name) || STANDARD_CLAIM.test(name)) return false;
  return attribute === undefined ? userEditable === true : couldUsersEdit(realm, attribute);
}

function withGroups(all: Mapper[], resolvesAudience: boolean): Pick<ClientScope, 'claims' | 'mappers'> {
  const claims: ClaimGroup[] = [];
  let mappers = all;
  for (const [group, members] of GROUPS) {
    // This set also makes each of those clients an audience.
    if (group === 'clientRoles' && !resolvesAudience) continue;
    if (!members.every((member) => mappers.some((mapper) => isDeepStrictEqual(mapper, member)))) continue;
    claims.push(group);
    mappers = mappers.filter((mapper) => !members.some((member) => isDeepStrictEqual(mapper, member)));
  }
  if (resolvesAudience && !claims.includes('clientRoles')) claims.push('roleAudience');
  return { claims, mappers };
}

/** What a set of mappers puts in the client's tokens. @param scope Its name, unless they are the client's own. */
export function readMappers(
  translation: Translation,
  client: MappedClient,
  exported: ExportedMapper[],
  scope?: string,
): Pick<ClientScope, 'claims' | 'audience' | 'idAudience' | 'mappers' | 'tokenRoles'> {
  const { notices } = translation;
  const [mappers, audience, tokenRoles] = [[] as Mapper[], [] as string[], [] as TokenRole[]];
  const idAudience: string[] = [];
  let resolvesAudience = false;
  for (const mapper of exported.filter(isOpenIdConnect)) {
    const { protocolMapper: type, config } = mapper;
    const label = `${mapper.name ?? config['claim.name'] ?? type}${scope === undefined ? '' : ` in scope ${scope}`}`;
    const leaveOut = (reason: string): void =>
      notices.add('claim', client.clientId, `${label}: ${reason}`, { needs: config['claim.name'] });
    const targets = targetsOf(mapper, client);
    // Introspection shows a token's own `aud`, and a service looks there for the audience of a lightweight token.
    const isAudience = targets.includes('accessToken') || (isLightweight(client) && targets.includes('introspection'));
    const roles = tokenRolesOf(mapper);
    if (roles) {
      const fits = tokenRoles.length < MAX_MAPPERS && roles.every((role) => tokenRoleSchema.safeParse(role).success);
      if (fits) tokenRoles.push(...roles);
      else leaveOut('its role has no valid name, or there are too many');
    } else if (type === 'oidc-audience-resolve-mapper') {
      resolvesAudience ||= isAudience;
    } else if (type === 'oidc-audience-mapper') {
      const included = config['included.client.audience'] ?? config['included.custom.audience'];
      if (included === undefined) continue;
      if (isAudience) audience.push(included);
      else if (targets.includes('introspection')) leaveOut("introspection shows the access token's audience");
      if (targets.includes('idToken')) idAudience.push(included);
    } else if (!isImplied(mapper, translation)) {
      const outcome = claimsOf(mapper, client.clientId);
      if (isOn(config['access.tokenResponse.claim'])) leaveOut('no claim goes into the token response');
      if (typeof outcome === 'string') leaveOut(outcome);
      for (const draft of typeof outcome === 'string' || targets.length === 0 ? [] : outcome) {
        const made =
          mappers.length < MAX_MAPPERS ? checked(withOwnKeys(draft, config), targets) : `over ${MAX_MAPPERS} mappers`;
        if (typeof made === 'string') leaveOut(made);
        else mappers.push(made);
        if (typeof made !== 'string' && isUsersChoice(translation, made)) {
          notices.add('editable_claim', client.clientId, `${made.name}, from ${made.attribute ?? made.from}`);
        }
      }
    }
  }
  return {
    ...withGroups(mappers, resolvesAudience),
    audience,
    ...(idAudience.length > 0 && { idAudience }),
    ...(tokenRoles.length > 0 && { tokenRoles }),
  };
}
