/** Keycloak's identity providers, as the realm's `identityProviders`. */

import { identityProviderSchema, providerAlias } from '../../../config/identity-provider.js';
import type { ProviderSettings } from '../../../config/resources/identity-provider.js';
import { MAX_ORIGINAL_KEYS, MAX_ORIGINAL_TEXT, type OriginalProvider } from '../../../config/resources/original.js';
import { isSocial } from '../../../config/social-providers.js';
import type { ExportedProvider, ExportedRealm } from '../../read/export-schema.js';
import { isOn, oneLine } from '../../read/export-values.js';
import { hasPlaceholder, unsetNote } from '../../read/placeholders.js';
import { asLine, check, commaList, type Draft, secretFault } from '../drafts.js';
import { Flow } from '../flows.js';
import type { PlannedGroup } from '../groups.js';
import { defaultActionsOf } from '../required-actions.js';
import type { Translation } from '../translation.js';
import {
  type KnownGroups,
  type MappedProvider,
  type MapperTranslation,
  readProviderMappers,
} from './provider-mappers.js';
import { draftProvider } from './provider-types.js';

const STOCK_FIRST_LOGIN = 'first broker login';
const CREATES_USER = 'idp-create-user-if-unique';
const MAKES_NONE = 'its first login flow makes none';
/** The steps of a first login that Ballast's own rule for linking stands for. */
const LINKING_STEPS = [
  'idp-review-profile',
  'idp-confirm-link',
  'idp-confirm-override-link',
  'idp-email-verification',
  'idp-username-password-form',
  'idp-detect-existing-broker-user',
  'idp-auto-link',
  'idp-add-organization-member',
  'conditional-user-configured',
  'conditional-credential',
  'auth-otp-form',
  'webauthn-authenticator',
  'auth-recovery-authn-code-form',
];

export interface PlannedProvider {
  alias: string;
  /** Missing if it is left out. Its users' links are kept all the same, for a provider that the file declares. */
  settings: ProviderSettings | undefined;
  /** The same before it was checked, and without defaults. Missing for a type that Ballast lacks. */
  draft?: Draft;
  original?: OriginalProvider;
  /** Why it is left out, or else disabled. */
  faults: string[];
  /** What to write in the config file in its place. */
  line: string | undefined;
  /** What its rules decide at each login, and so may take from a linked user. */
  decides: { roles: string[]; groups: string[]; attributes: string[] };
}

/** What kept some users out in Keycloak, and would not in Ballast. */
function guardsOf({ linkOnly, postBrokerLoginFlowAlias, config }: ExportedProvider): string[] {
  return [
    ...(linkOnly ? ['it was only for linking accounts'] : []),
    ...(postBrokerLoginFlowAlias ? [`the flow "${postBrokerLoginFlowAlias}" ran after each login`] : []),
    ...(isOn(config.filteredByClaim) ? [`it let in only users with a certain ${config.claimFilterName}`] : []),
    ...(config.authnContextClassRefs?.match(/\w/) ? ['it was asked for a certain way of signing in'] : []),
    ...(config.acrValues ? ['it was asked for a certain acr'] : []),
  ];
}

/** Why a first login must not make an account, if it must not. */
function creationObstacle(realm: ExportedRealm, { firstBrokerLoginFlowAlias }: ExportedProvider): string | undefined {
  if (defaultActionsOf(realm).includes('TERMS_AND_CONDITIONS')) return 'new users had to accept terms';
  const alias = firstBrokerLoginFlowAlias || realm.firstBrokerLoginFlow || STOCK_FIRST_LOGIN;
  if (alias === STOCK_FIRST_LOGIN && !realm.authenticationFlows.some((flow) => flow.alias === alias)) return undefined;
  const steps = new Flow(realm, alias).authenticators;
  const unknown = steps.find((step) => step !== CREATES_USER && !LINKING_STEPS.includes(step));
  if (unknown) return `its first login flow has ${unknown}`;
  return steps.includes(CREATES_USER) ? undefined : MAKES_NONE;
}

/** Keycloak made accounts for a social provider's users whether or not sign-up was on, so the import states that. */
function isSocialDraft(draft: Draft): boolean {
  const { settings } = check(identityProviderSchema, draft);
  return settings !== undefined && isSocial(settings);
}

function defaultProviderOf({ authenticatorConfig }: ExportedRealm): string | undefined {
  return authenticatorConfig.find(({ config }) => config.defaultProvider)?.config.defaultProvider;
}

function originalOf(
  { providerId, config }: ExportedProvider,
  mapped: MappedProvider,
  isHeld: boolean,
): OriginalProvider {
  const { clientSecret: _, ...rest } = config;
  const entries = Object.entries(rest);
  const fits =
    entries.length <= MAX_ORIGINAL_KEYS && entries.every((entry) => entry.join().length <= MAX_ORIGINAL_TEXT);
  return { providerId, config: fits && !isHeld ? rest : undefined, ...mapped.original };
}

export function planProvider(
  translation: MapperTranslation,
  groups: KnownGroups,
  provider: ExportedProvider,
): PlannedProvider {
  const { realm, notices } = translation;
  const { alias, providerId, config } = provider;
  const mapped = readProviderMappers(translation, groups, provider);
  const { decides } = mapped;
  const typed = draftProvider(provider, mapped, realm);
  if (!typed) {
    const faults = provider.enabled === false ? [] : [`of the type ${providerId}`];
    return { alias, settings: undefined, faults, line: undefined, decides };
  }

  const obstacle = creationObstacle(realm, provider);
  const byDomain = isOn(config['kc.org.broker.redirect.mode.email-matches']);
  const profile = { ...typed.profile, ...mapped.profile };
  const draft: Draft = {
    ...typed.draft,
    displayName: hasPlaceholder(provider.displayName ?? '') ? undefined : oneLine(provider.displayName),
    button: provider.hideOnLogin || isOn(config.hideOnLoginPage) ? false : undefined,
    domains: byDomain ? commaList(config['kc.org.domain']).filter((domain) => domain !== 'ANY') : undefined,
    createUsers: obstacle ? false : isSocialDraft(typed.draft) || undefined,
    trustEmail: provider.trustEmail || undefined,
    sync: mapped.sync,
    profile: Object.values(profile).some(Boolean) ? profile : undefined,
    rules: mapped.rules.length > 0 ? mapped.rules : undefined,
  };
  const holds = [...typed.holds, ...guardsOf(provider), ...mapped.holds];
  const enabled = provider.enabled !== false && holds.length === 0;
  const { settings, faults } = check(identityProviderSchema, { ...draft, enabled });
  const unfilled = Object.values(typed.draft).filter(
    (text): text is string => typeof text === 'string' && text !== config.clientSecret && hasPlaceholder(text),
  );
  const unusable = [
    ...secretFault('its secret', typed.draft.clientSecret as string | undefined),
    ...unfilled.map(unsetNote),
    ...typed.faults,
    ...faults,
  ];
  if (!providerAlias.safeParse(alias).success)
    unusable.push('its alias is not up to 100 letters, digits, dots and dashes');

  for (const risk of typed.risks) notices.add('provider_change', alias, risk);
  // A flow that made no accounts in Keycloak either keeps nobody out who got in there.
  const ofObstacle = obstacle === MAKES_NONE ? 'provider_setting' : 'provider_change';
  if (obstacle) notices.add(ofObstacle, alias, `it makes no new accounts: ${obstacle}`);
  if (provider.storeToken) notices.add('provider_change', alias, 'its tokens are not kept for apps to read');
  if (draft.button === false && alias === defaultProviderOf(realm)) {
    notices.add('provider_change', alias, 'Keycloak sent every login there, and it has no button on the login page');
  }
  const changes = [...typed.changes];
  if (config.logoutUrl || config.singleLogoutServiceUrl) changes.push('a logout does not reach it');
  for (const change of changes) notices.add('provider_setting', alias, change);
  const original = originalOf(provider, mapped, holds.length > 0);
  return {
    alias,
    settings: settings && unusable.length === 0 ? { ...settings, original } : undefined,
    draft,
    original,
    faults: provider.enabled === false ? [] : [...unusable, ...holds],
    line: asLine(
      realm.realm,
      ['identityProviders', alias],
      draft,
      providerId === 'saml' ? 'decryptionKey' : 'clientSecret',
    ),
    decides,
  };
}

/** By alias. */
export function planProviders(
  translation: Translation,
  groups: Map<string, PlannedGroup>,
): Map<string, PlannedProvider> {
  const { realm, notices } = translation;
  const planned = realm.identityProviders.map((provider) => planProvider(translation, groups, provider));
  const redirector = defaultProviderOf(realm);
  if (redirector)
    notices.add('provider_setting', redirector, 'the login page comes first, unless the app sends kc_idp_hint');
  return new Map(planned.map((provider) => [provider.alias, provider]));
}
