/** The mappers of an identity provider, as its `profile` and `rules`. */

import { z } from 'zod';
import { literalPattern, looksLikePattern } from '../../../config/claim-pattern.js';
import type { IdentityProvider } from '../../../config/identity-provider.js';
import type { OriginalProviderMappers } from '../../../config/resources/original.js';
import { clientRoleId } from '../../../config/role-id.js';
import type { Given } from '../../../realms/kinds/users.js';
import type { ExportedProvider, ExportedProviderMapper } from '../../read/export-schema.js';
import { embedded, isOn } from '../../read/export-values.js';
import { groupIdOf, type PlannedGroup } from '../groups.js';
import type { RoleBook } from '../roles.js';
import type { Translation } from '../translation.js';

type Rule = Partial<IdentityProvider['rules'][number]>;
type Config = ExportedProviderMapper['config'];

export interface MappedProvider {
  rules: Rule[];
  profile: IdentityProvider['profile'];
  sync: IdentityProvider['sync'];
  /** What its rules decide at each login. */
  decides: Given;
  /** Why the provider must be disabled. */
  holds: string[];
  readsClaims: boolean;
  original: OriginalProviderMappers;
}

/** Keycloak's admin API asks the realm itself which roles and groups there are, and an import asks the export. */
export type MapperTranslation = Pick<Translation, 'realm' | 'notices'> & { roles: Pick<RoleBook, 'has'> };
export type KnownGroups = Pick<Map<string, Pick<PlannedGroup, 'id'>>, 'get'>;

const FIELDS = ['username', 'email', 'firstName', 'lastName'] as const;
const conditions = embedded(z.array(z.object({ key: z.string(), value: z.string() })));

/** Keycloak escapes a dot that is part of a name. Ballast writes both sorts alike. */
function claimName(written: string | undefined): string | undefined {
  return written?.trim().replaceAll('\\.', '.');
}

function samlName(config: Config): string | undefined {
  return config['attribute.name'] ?? config['attribute.friendly.name'];
}

/** A rule has one condition, on a whole value. */
function conditionOf(config: Config): Rule | string {
  const isRegex = isOn(config['are.claim.values.regex']) || isOn(config['are.attribute.values.regex']);
  const [first, ...more] = conditions.safeParse(config.claims ?? config.attributes).data ?? [];
  if (!first || more.length > 0) return 'it does not have exactly one condition';
  if (isRegex && !/^[\w -]*$/.test(first.value)) return 'it matches a regular expression';
  return equality(claimName(first.key), first.value);
}

function equality(claim: string | undefined, equals: string | undefined): Rule | string {
  if (claim === undefined || equals === undefined) return 'it names no claim or no value';
  // Keycloak compared it letter for letter.
  return looksLikePattern(equals) ? { claim, matches: literalPattern(equals) } : { claim, equals };
}

/** The condition of each mapper that gives a role or a group. */
const CONDITIONS: Record<string, (config: Config) => Rule | string> = {
  'oidc-hardcoded-role-idp-mapper': () => ({}),
  'oidc-hardcoded-group-idp-mapper': () => ({}),
  'oidc-role-idp-mapper': (config) => equality(claimName(config.claim), config['claim.value']),
  'saml-role-idp-mapper': (config) => equality(samlName(config), config['attribute.value']),
  'oidc-advanced-role-idp-mapper': conditionOf,
  'oidc-advanced-group-idp-mapper': conditionOf,
  'saml-advanced-role-idp-mapper': conditionOf,
  'saml-advanced-group-idp-mapper': conditionOf,
  'keycloak-oidc-role-to-role-idp-mapper'({ 'external.role': role }) {
    const [, client, name] = /^(?:(.+)\.)?([^.]+)$/.exec(role ?? '') ?? [];
    return equality(client ? `resource_access.${client}.roles` : 'realm_access.roles', name);
  },
};

/** Keycloak writes a client's role as `client.role`, and either part may have dots. */
function roleNamed({ roles }: MapperTranslation, written: string): string | undefined {
  const splits = [...written.matchAll(/\./g)].map(({ index }) =>
    clientRoleId(written.slice(0, index), written.slice(index + 1)),
  );
  return [...splits.reverse(), written].find((id) => roles.has(id));
}

interface Reading {
  translation: MapperTranslation;
  groups: KnownGroups;
  /** What one mapper gives. */
  mapped: Pick<MappedProvider, 'rules' | 'profile' | 'holds'>;
}

function readGrant(
  { translation, groups, mapped }: Reading,
  condition: Rule | string,
  config: Config,
): string | undefined {
  if (typeof condition === 'string') return condition;
  const role = config.role && roleNamed(translation, config.role);
  const group = config.group && groups.get(groupIdOf(config.group))?.id;
  if (role) mapped.rules.push({ ...condition, roles: [role] });
  else if (group) mapped.rules.push({ ...condition, groups: [group] });
  else return 'its role or group does not exist';
  return undefined;
}

function readAttribute({ mapped }: Reading, claim: string | undefined, target: string | undefined): string | undefined {
  if (claim === undefined || target === undefined || claim.includes('['))
    return 'it names no plain claim or no attribute';
  const field = FIELDS.find((known) => known.toLowerCase() === target.toLowerCase());
  if (field) mapped.profile[field] = claim;
  else mapped.rules.push({ claim, attribute: target });
  return undefined;
}

/** With the target `BROKER_ID`, the template made the id in each user's link. */
function readTemplate({ mapped }: Reading, { template = '', target = 'LOCAL' }: Config): string | undefined {
  const [, claim, change] = /^\$\{(?:CLAIM|ATTRIBUTE)\.([^|}]+?)\s*(?:\|\s*(lowercase)\s*)?\}$/.exec(template) ?? [];
  if (target === 'BROKER_ID') {
    if (claim && !change) mapped.profile.id = claimName(claim);
    else mapped.holds.push("a template made its users' ids, so their links would not be found");
    return undefined;
  }
  if (target !== 'LOCAL') return undefined;
  if (!claim) return "new users get the provider's username, not one from a template";
  mapped.profile.username = claimName(claim);
  return undefined;
}

/** Gives why the mapper is left out, if it is. */
function readMapper(
  reading: Reading,
  { identityProviderMapper: type, config }: ExportedProviderMapper,
): string | undefined {
  if (Object.hasOwn(CONDITIONS, type)) return readGrant(reading, CONDITIONS[type]?.(config) ?? type, config);
  if (type.endsWith('-username-idp-mapper')) return readTemplate(reading, config);
  if (type === 'oidc-user-attribute-idp-mapper')
    return readAttribute(reading, claimName(config.claim), config['user.attribute']);
  if (type === 'saml-user-attribute-idp-mapper')
    return readAttribute(reading, samlName(config), config['user.attribute']);
  // Each social provider has a mapper of its own for the JSON of its profile.
  if (type.endsWith('-user-attribute-mapper')) return readAttribute(reading, config.jsonField, config.userAttribute);
  const { attribute, 'attribute.value': value } = config;
  if (type !== 'hardcoded-attribute-idp-mapper' || !attribute || !value) return type;
  reading.mapped.rules.push({ attribute, value });
  return undefined;
}

function addEffect(
  mapped: MappedProvider,
  { rules, profile }: Reading['mapped'],
  mapper: ExportedProviderMapper,
): void {
  const { identityProviderAlias: _, ...original } = mapper;
  mapped.rules.push(...rules);
  mapped.original.rules.push(...rules.map(() => original));
  Object.assign(mapped.profile, profile);
  for (const field of Object.keys(profile)) mapped.original.profile[field] = original;
}

/** A provider has one mode here. If any mapper ran at each login, all do, so that no role outlives its claim. */
function syncOf(
  { config }: ExportedProvider,
  mappers: ExportedProviderMapper[],
): { always: boolean; isMixed: boolean } {
  const own = config.syncMode ?? 'LEGACY';
  const modes = mappers.map(({ config: { syncMode = 'LEGACY' } }) => (syncMode === 'INHERIT' ? own : syncMode));
  const always = own === 'FORCE' || modes.some((mode) => mode !== 'IMPORT');
  return { always, isMixed: always && (own !== 'FORCE' || modes.includes('IMPORT')) };
}

export function readProviderMappers(
  translation: MapperTranslation,
  groups: KnownGroups,
  provider: ExportedProvider,
): MappedProvider {
  const { realm, notices } = translation;
  const { alias } = provider;
  const mappers = realm.identityProviderMappers.filter(({ identityProviderAlias }) => identityProviderAlias === alias);
  const { always, isMixed } = syncOf(provider, mappers);
  const decides: Given = { roles: [], groups: [], attributes: [] };
  const sync = always ? 'always' : 'first';
  const original: OriginalProviderMappers = { rules: [], profile: {} };
  const mapped: MappedProvider = { rules: [], profile: {}, sync, decides, holds: [], readsClaims: false, original };
  for (const mapper of mappers) {
    const subject = `${mapper.name ?? 'unnamed'} of ${alias}`;
    const own: Reading['mapped'] = { rules: [], profile: {}, holds: mapped.holds };
    const cause = readMapper({ translation, groups, mapped: own }, mapper);
    addEffect(mapped, own, mapper);
    if (cause) notices.add('source_mapper', subject, cause, { needs: alias });
    else if (mapper.config['external.role']) {
      notices.add('source_mapper', subject, 'it is kept, but works only once the provider puts roles in its ID token', {
        needs: alias,
      });
    }
  }
  if (isMixed) notices.add('provider_setting', alias, 'it updates the profile, and applies all rules, at each login');
  for (const rule of always ? mapped.rules : []) {
    decides.roles.push(...(rule.roles ?? []));
    decides.groups.push(...(rule.groups ?? []));
    if (rule.attribute) decides.attributes.push(rule.attribute);
  }
  mapped.readsClaims = Object.keys(mapped.profile).length > 0 || mapped.rules.some(({ claim }) => claim);
  return mapped;
}
