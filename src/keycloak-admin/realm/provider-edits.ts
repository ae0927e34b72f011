/**
 * Writes a provider that is described in Keycloak's terms. Ballast's settings can say more than those, so a change replaces
 * only the settings in which the new description differs from the one that is shown.
 */
import { asWritten, isMap, type Written } from '../../config/as-written.js';
import { identityProviderSchema } from '../../config/identity-provider.js';
import { type ProviderSettings, providerResource } from '../../config/resources/identity-provider.js';
import type { OriginalProvider } from '../../config/resources/original.js';
import type { Draft } from '../../keycloak/plan/drafts.js';
import { type MappedProvider, readProviderMappers } from '../../keycloak/plan/sources/provider-mappers.js';
import { planProvider } from '../../keycloak/plan/sources/providers.js';
import type { ExportedProvider } from '../../keycloak/read/export-schema.js';
import { MASK } from '../../keycloak/read/placeholders.js';
import { showProvider, unmaskedConfigOf } from '../../keycloak/show/provider.js';
import { type Mapping, mappingsOf } from '../../keycloak/show/provider-mapper.js';
import { FIXED_SETTINGS } from '../../keycloak/show/realm.js';
import { serverAsEntered } from '../../management/entered-addresses.js';
import { withExactNames } from '../../management/exact-names.js';
import { parse } from '../../management/input.js';
import type { Realm } from '../../realms/realm.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import { writeResource } from '../../realms/resources/write.js';
import { BadFields, type FieldFault } from '../../telemetry/errors.js';
import {
  differences,
  type Editing,
  objectionsIn,
  objectionsToKeys,
  patched,
  refusal,
  refuseIfAny,
  translationOf,
} from '../translation.js';

export type StoredProvider = Resource<ProviderSettings>;

/** The settings that decide which server gets the secret. */
const RECEIVERS = ['type', 'issuer', 'tokenUrl', 'serverUrl', 'tenant'];

interface Translated {
  provider: ExportedProvider;
  draft: Draft;
  original: OriginalProvider | undefined;
  objections: FieldFault[];
}

function prepare(realm: Realm, provider: Written, mappers: object[]): Parameters<typeof planProvider> {
  const identityProviderMappers = mappers.map((mapper) => ({ ...mapper, identityProviderAlias: provider.alias }));
  const translation = translationOf(realm, { identityProviders: [provider], identityProviderMappers });
  const { roles, groups } = realm.roleGraph;
  return [{ ...translation, roles }, groups, translation.realm.identityProviders[0] as ExportedProvider];
}

/** Ballast checks every signature, whatever the config says. */
function withSignatureChecks(representation: Written): Written {
  const { providerId, config } = representation;
  if (providerId === 'saml')
    return { ...representation, config: { ...(config as Written), validateSignature: 'true' } };
  if (providerId !== 'oidc' && providerId !== 'keycloak-oidc') return representation;
  const { validateSignature } = config as Written;
  const checks = String(validateSignature) === 'true' ? {} : { validateSignature: 'true', useJwksUrl: 'true' };
  return { ...representation, config: { ...(config as Written), ...checks } };
}

function translate(realm: Realm, representation: Written, mappings: Mapping[]): Translated {
  const mappers = mappings.flatMap(({ mapper }) => mapper ?? []);
  const [translation, groups, provider] = prepare(realm, withSignatureChecks(representation), mappers);
  // The import gives no faults of a disabled provider.
  const { draft, original, faults } = planProvider(translation, groups, { ...provider, enabled: true });
  if (!draft) throw refusal('providerId', 'must be one of the identityProviders of /admin/serverinfo');
  const objections = [
    ...objectionsToKeys('identityProvider', representation, 'config'),
    ...faults.map((fault) => ({ field: '', detail: `Ballast cannot use this provider: ${fault}` })),
    // A mapper is judged when it is sent.
    ...objectionsIn(translation.notices.entries, 'source_mapper'),
  ];
  return { provider, draft: JSON.parse(JSON.stringify(draft)), original, objections };
}

export function translateMapper(realm: Realm, alias: string, id: string, sent: Written): Mapping {
  refuseIfAny(objectionsToKeys('identityProviderMapper', sent, 'config'));
  const [translation, groups, provider] = prepare(realm, { alias }, [sent]);
  const [mapper] = translation.realm.identityProviderMappers;
  const { name, identityProviderMapper = '', config = {} } = mapper ?? {};
  if (!name) throw refusal('name', 'is required');
  if (config['external.role']) {
    throw refusal('external.role', 'Ballast reads only the ID token; map the claim that has the role there');
  }
  const { rules, profile, holds }: MappedProvider = readProviderMappers(translation, groups, provider);
  const [[rule], [field]] = [rules, Object.keys(profile)];
  if (!rule && !field) {
    const cause = translation.notices.entries.find(({ code }) => code === 'source_mapper')?.detail ?? holds[0];
    throw refusal('', `Ballast cannot use this mapper: ${cause ?? 'it would do nothing'}`);
  }
  return {
    rule: rule && { roles: [], groups: [], ...rule },
    field,
    mapper: { id, name, identityProviderAlias: alias, identityProviderMapper, config },
  };
}

function requireDistinct(mappings: Mapping[]): void {
  const fields = mappings.flatMap(({ field }) => field ?? []);
  const twice = fields.find((field, index) => fields.indexOf(field) !== index);
  if (twice) throw refusal('', `Another mapper sets ${twice}, and Ballast takes each field from one claim.`);
}

/** Otherwise whoever may change an address could have a secret that they don't know sent to a server of their own. */
function requireSecretAgain(stored: Written, changes: Written, keepsSecret: boolean): void {
  if (!RECEIVERS.some((key) => key in changes)) return;
  const refuse = (field: string, detail: string): never => {
    throw new BadFields('secret_required', [{ field, detail }]);
  };
  if (keepsSecret && changes.clientSecret !== null && stored.clientSecret !== undefined) {
    refuse('config.clientSecret', 'must be sent again, since the server that gets it changes');
  }
  if (isMap(stored.tls) && stored.tls.key) {
    refuse('config', "cannot lead to another server here, since the provider has a key for TLS; use Ballast's own API");
  }
}

/** As in Keycloak, `config` is replaced whole. A secret that is masked or left out stays. */
function overlaid(shown: Written, sent: Written): Written {
  if (sent.config === undefined) return { ...shown, ...sent, config: shown.config };
  if (!isMap(sent.config)) throw refusal('config', 'must be a map');
  const had = shown.config as Written;
  const entries = Object.entries(sent.config).map(([key, value]) => [key, value === MASK ? (had[key] ?? MASK) : value]);
  const secret = had.clientSecret !== undefined && { clientSecret: had.clientSecret };
  return { ...shown, ...sent, config: { ...secret, ...Object.fromEntries(entries) } };
}

function requireUnchangeable(shown: Written, wanted: Written): void {
  if (wanted.alias !== shown.alias) throw refusal('', 'Identity Provider alias cannot be changed');
  if (wanted.providerId !== shown.providerId) throw refusal('providerId', 'cannot be changed');
  const stock = FIXED_SETTINGS.firstBrokerLoginFlow;
  if ((wanted.firstBrokerLoginFlowAlias || stock) !== stock) {
    throw refusal('firstBrokerLoginFlowAlias', `can only be ${stock} in Ballast`);
  }
}

function describe(stored: StoredProvider): Written {
  return JSON.parse(JSON.stringify({ ...showProvider(stored), config: unmaskedConfigOf(stored.settings) }));
}

function originalOf({ original }: Translated, mappings: Mapping[]): OriginalProvider {
  if (!original?.config) throw refusal('config', 'has too many keys, or too long a value');
  return {
    ...original,
    rules: mappings.filter(({ rule }) => rule).map(({ mapper }) => mapper ?? null),
    profile: Object.fromEntries(mappings.flatMap(({ field, mapper }) => (field ? [[field, mapper]] : []))),
  };
}

export interface ProviderChange {
  /** Some keys of the representation. For a new provider, all. */
  sent?: Written;
  /** All that it is to have. Left out: they stay. */
  mappings?: Mapping[];
}

/** @param stored Missing for a new provider. */
export async function writeProvider(
  { realm, caller, resources }: Editing,
  stored: StoredProvider | undefined,
  { sent = {}, mappings: given }: ProviderChange,
): Promise<StoredProvider> {
  const had = stored ? mappingsOf(realm, stored) : [];
  const mappings = given ?? had;
  const shown = stored ? describe(stored) : { alias: sent.alias, providerId: sent.providerId, config: {} };
  const representation = overlaid(shown, sent);
  requireUnchangeable(shown, representation);
  requireDistinct(mappings);

  const [was, wanted] = [stored && translate(realm, shown, had), translate(realm, representation, mappings)];
  refuseIfAny(wanted.objections, was?.objections);
  const enabled = wanted.provider.enabled !== false;
  const { rules: _, profile, ...changes } = differences(was?.draft, wanted.draft);
  const isAsShown = stored && was && !given && enabled === stored.settings.enabled && profile === undefined;
  if (
    isAsShown &&
    Object.keys({ ...changes, ...differences(was.provider.config, wanted.provider.config) }).length === 0
  ) {
    return stored;
  }
  if (stored && 'type' in changes && !stored.settings.original) {
    throw refusal('', "That would change the provider's type. Use Ballast's own API.");
  }

  const current = stored ? asWritten(providerResource, stored.settings) : {};
  const secret = isMap(sent.config) ? sent.config.clientSecret : undefined;
  requireSecretAgain(current, changes, secret === undefined || secret === MASK);
  const ofProfile = differences(was?.draft.profile as Written, wanted.draft.profile as Written);
  // Ballast fills in the algorithm of `private_key_jwt`, so it may be stored though no description had it.
  if ('clientAuth' in changes) changes.assertionAlgorithm = wanted.draft.assertionAlgorithm ?? null;
  const written = {
    ...patched(current, changes),
    enabled,
    profile: patched(current.profile as Written, ofProfile),
    rules: mappings.flatMap(({ rule }) => rule ?? []),
  };
  const checked = withExactNames(realm, providerResource, parse(identityProviderSchema, written), written);
  const entered = (await serverAsEntered(realm, caller, stored?.settings, checked)) as ProviderSettings;
  const settings = { ...entered, original: originalOf(wanted, mappings) };
  return writeResource(resources, providerResource, wanted.provider.alias, { by: 'api', settings });
}
