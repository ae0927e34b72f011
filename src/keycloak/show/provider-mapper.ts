/** A provider's `rules` and `profile` as Keycloak's mappers. A mapper does one thing, and a rule may do several. */
import { piecesOf } from '../../config/claim-pattern.js';
import type { ProviderSettings } from '../../config/resources/identity-provider.js';
import type { OriginalProviderMapper } from '../../config/resources/original.js';
import { derivedId } from '../../crypto/secret.js';
import type { Realm } from '../../realms/realm.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import { type ProviderConfig, providerIdOf } from './provider.js';

export type Rule = ProviderSettings['rules'][number];

export interface ProviderMapperRepresentation extends OriginalProviderMapper {
  id: string;
  name: string;
  identityProviderAlias: string;
}

/** One thing that a provider does with what it is told of a user. */
export interface Mapping {
  /** Missing for a field of the profile. */
  rule?: Rule | undefined;
  field?: string | undefined;
  /** Missing if Keycloak has no mapper for it. */
  mapper: ProviderMapperRepresentation | undefined;
}

type Roles = Pick<Realm, 'roleGraph'>;

function attributeMapper(settings: ProviderSettings, claim: string, target: string): OriginalProviderMapper {
  const [name, providerId] = [`${target} from ${claim}`, providerIdOf(settings)];
  if (['github', 'google', 'microsoft'].includes(providerId)) {
    const config = { jsonField: claim, userAttribute: target };
    return { name, identityProviderMapper: `${providerId}-user-attribute-mapper`, config };
  }
  const [protocol, key] = settings.type === 'saml' ? ['saml', 'attribute.name'] : ['oidc', 'claim'];
  const config = { [key]: claim, 'user.attribute': target };
  return { name, identityProviderMapper: `${protocol}-user-attribute-idp-mapper`, config };
}

function grantMapper(
  { type }: ProviderSettings,
  { claim, equals, matches, roles, groups }: Rule,
): OriginalProviderMapper {
  const [sort, given] = roles.length > 0 ? ['role', roles[0]] : ['group', groups[0]];
  if (claim === undefined) {
    return { name: `${sort} ${given}`, identityProviderMapper: `oidc-hardcoded-${sort}-idp-mapper`, config: {} };
  }
  const pieces = equals === undefined ? piecesOf(matches ?? '*') : [equals];
  const isRegex = pieces.length > 1;
  const value = pieces.map((piece) => (isRegex ? piece.replace(/[^\w @-]/gu, '\\$&') : piece)).join('.*');
  const [protocol, noun] = type === 'saml' ? ['saml', 'attribute'] : ['oidc', 'claim'];
  return {
    name: `${sort} ${given} if ${claim} is ${value}`,
    identityProviderMapper: `${protocol}-advanced-${sort}-idp-mapper`,
    config: { [`${noun}s`]: JSON.stringify([{ key: claim, value }]), [`are.${noun}.values.regex`]: String(isRegex) },
  };
}

function mapperOfRule(settings: ProviderSettings, rule: Rule): OriginalProviderMapper | undefined {
  const { claim, equals, matches, attribute, value } = rule;
  if (attribute === undefined) return grantMapper(settings, rule);
  if (claim === undefined) {
    const config = { attribute, 'attribute.value': value };
    return { name: `attribute ${attribute}`, identityProviderMapper: 'hardcoded-attribute-idp-mapper', config };
  }
  // Keycloak's attribute mappers have no condition.
  return (equals ?? matches ?? value) === undefined ? attributeMapper(settings, claim, attribute) : undefined;
}

function mapperOfField(settings: ProviderSettings, field: string, claim: string): OriginalProviderMapper | undefined {
  const { type } = settings;
  // Those are in the provider's own config.
  if (type === 'oauth2' || (field === 'id' && (type === 'saml' || type === 'entra'))) return undefined;
  if (field !== 'id' && field !== 'username') return attributeMapper(settings, claim, field);
  const [protocol, source] = type === 'saml' ? ['saml', 'ATTRIBUTE'] : ['oidc', 'CLAIM'];
  const config = { template: `\${${source}.${claim}}`, target: field === 'id' ? 'BROKER_ID' : 'LOCAL' };
  return { name: `${field} from ${claim}`, identityProviderMapper: `${protocol}-username-idp-mapper`, config };
}

/** Rules that each give one thing, and together do what this one does. */
function split({ roles, groups, attribute, value, ...condition }: Rule): Rule[] {
  const nothing = { ...condition, roles: [], groups: [] };
  return [
    ...roles.map((role) => ({ ...nothing, roles: [role] })),
    ...groups.map((group) => ({ ...nothing, groups: [group] })),
    ...(attribute === undefined ? [] : [{ ...nothing, attribute, value }]),
  ];
}

/** From the rule and not as it was written, since a role or a group may have been renamed. */
function grantedBy({ roleGraph }: Roles, rule: Rule | undefined): ProviderConfig {
  const [role, group] = [rule?.roles[0], rule?.groups[0]];
  if (group !== undefined) return { group: `/${group}` };
  if (role === undefined) return {};
  const { client, name } = roleGraph.roles.get(role)?.identity ?? { name: role };
  return { role: client === undefined ? name : `${client}.${name}` };
}

export function mappingsOf(realm: Roles, { name: alias, record, settings }: Resource<ProviderSettings>): Mapping[] {
  const { original, rules, profile } = settings;
  const inherited = (mapper: OriginalProviderMapper | undefined): OriginalProviderMapper | undefined =>
    mapper && { ...mapper, config: { syncMode: 'INHERIT', ...mapper.config } };
  const show = (effect: Omit<Mapping, 'mapper'>, mapper: OriginalProviderMapper | undefined): Mapping => ({
    ...effect,
    mapper: mapper && {
      id: mapper.id ?? derivedId('provider mapper', record.uid, JSON.stringify([effect, mapper.name])),
      name: mapper.name ?? 'unnamed',
      identityProviderAlias: alias,
      identityProviderMapper: mapper.identityProviderMapper,
      config: { ...mapper.config, ...grantedBy(realm, effect.rule) },
    },
  });
  const ofRules = rules.flatMap((whole, index) =>
    split(whole).map((rule) => show({ rule }, original?.rules[index] ?? inherited(mapperOfRule(settings, rule)))),
  );
  const ofProfile = Object.entries(profile).map(([field, claim]) =>
    show({ field }, original?.profile[field] ?? inherited(mapperOfField(settings, field, claim))),
  );
  return [...ofProfile.filter(({ mapper }) => mapper), ...ofRules];
}

export function showProviderMappers(
  realm: Roles,
  provider: Resource<ProviderSettings>,
): ProviderMapperRepresentation[] {
  return mappingsOf(realm, provider).flatMap(({ mapper }) => mapper ?? []);
}
