/** Reports what stops working at a move, for reasons that show only once the rest of a realm is planned. */
import { ADMIN_ROLES_CLIENT } from '../../config/admin-roles.js';
import type { GrantType } from '../../config/realm.js';
import type { ClientSettings } from '../../config/resources/client.js';
import type { ExportedClient } from '../read/export-schema.js';
import { isBuiltIn } from './clients/built-in.js';
import type { PlannedClient } from './clients/clients.js';
import { Flow, isKnownStep, namesOf } from './flows.js';
import type { PlannedKey } from './keys.js';
import type { LoginRules } from './login-rules.js';
import type { PlannedProvider } from './sources/providers.js';
import type { Translation } from './translation.js';

const REGISTRATION_POLICIES = 'org.keycloak.services.clientregistration.policy.ClientRegistrationPolicy';

/** Earlier versions of Keycloak put the `nonce` in access and refresh tokens too. */
const NONCE_ONLY_IN_ID_TOKEN_SINCE = 25;

interface Planned {
  clients: PlannedClient[];
  providers: ReadonlyMap<string, PlannedProvider>;
  keys: PlannedKey[];
  rules: LoginRules;
}

export function noteConsequences(translation: Translation, planned: Planned): void {
  const { frontendUrl } = translation.realm.attributes;
  if (frontendUrl) translation.notices.add('frontend_url', frontendUrl);
  noteOwnClients(translation);
  noteOtherWaysIn(translation);
  notePasswordGrants(translation, planned);
  noteNewCertificate(translation, planned);
  noteOldAdapters(translation, planned);
  noteOpenRegistration(translation);
}

function builtInClientsOf({ realm }: Translation): ExportedClient[] {
  return realm.clients.filter((client) => isBuiltIn(realm, client));
}

/** Keycloak's own clients lead only to its own pages, and none has a service account. */
function isAdoptedByApp({ enabled, serviceAccountsEnabled, redirectUris }: ExportedClient): boolean {
  return enabled !== false && (serviceAccountsEnabled || redirectUris.some((uri) => !/^(\/|\$\{auth)/.test(uri)));
}

export function idleClientsOf(translation: Translation): Set<string> {
  const disabled = translation.realm.clients.filter(({ enabled }) => enabled === false);
  const unused = builtInClientsOf(translation).filter((client) => !isAdoptedByApp(client));
  return new Set([...disabled, ...unused].map(({ clientId }) => clientId));
}

function noteOwnClients(translation: Translation): void {
  const { realm, notices } = translation;
  for (const client of builtInClientsOf(translation)) {
    const { clientId, authorizationServicesEnabled } = client;
    if (isAdoptedByApp(client))
      notices.add('client_held', clientId, "one of Keycloak's own, which was set up for an app");
    if (clientId === ADMIN_ROLES_CLIENT && authorizationServicesEnabled) {
      notices.add('unsupported', 'fine-grained admin permissions');
    }
  }
  if (realm.realm === 'master') notices.add('unsupported', 'administering other realms from master');
}

/** A step that everyone must pass closes its way in, and is reported for that. One that is only offered goes unseen. */
function noteOtherWaysIn({ realm, notices }: Translation): void {
  const offeredBy = (reference: string | undefined): string[] => {
    if (!reference) return [];
    const flow = new Flow(realm, reference);
    const demanded = namesOf(flow.demands());
    return flow.authenticators.filter((step) => !isKnownStep(step) && !demanded.includes(step));
  };
  for (const step of [realm.browserFlow || 'browser', realm.directGrantFlow || 'direct grant'].flatMap(offeredBy)) {
    notices.add('unsupported', `the login step ${step}`);
  }
  for (const { clientId, authenticationFlowBindingOverrides: own } of realm.clients) {
    for (const step of [own.browser, own.direct_grant].flatMap(offeredBy)) {
      notices.add('client_feature', clientId, `the login step ${step}`);
    }
  }
}

/** Keycloak has one flow for the browser and another for this grant. Ballast asks the same of both. */
function notePasswordGrants({ realm, census, notices }: Translation, { clients, rules }: Planned): void {
  const { required, roles } = rules.secondFactor;
  const overrides = new Map(
    realm.clients.map((client) => [client.clientId, client.authenticationFlowBindingOverrides]),
  );
  for (const { id, base } of clients.filter(({ base }) => base.grants?.includes('password'))) {
    const flow = new Flow(realm, overrides.get(id)?.direct_grant ?? (realm.directGrantFlow || 'direct grant'));
    const askedFactor = flow.demands().length > 0;
    const refused = {
      'those who must now have a second factor': !askedFactor && (required || roles.length > 0 || base.stepUp),
      'those who lack the roles that its login page asked for': base.allowedRoles,
      'those whose only second factor is a passkey': !askedFactor && census.passkeys.size > 0,
    };
    for (const [who, isRefused] of Object.entries(refused)) if (isRefused) notices.add('password_grant', id, who);
  }
}

/** An app's keycloak-js is usually as old as its Keycloak. */
function noteOldAdapters({ realm, notices }: Translation, { clients }: Planned): void {
  const isOld = Number.parseInt(realm.keycloakVersion ?? '', 10) < NONCE_ONLY_IN_ID_TOKEN_SINCE;
  if (!isOld) return;
  for (const { id, base } of clients) {
    if (base.enabled && base.confidential === false && getsCodes(base)) notices.add('old_adapter', id);
  }
}

/** Keycloak adds its stock policies only to a realm that has none. Of those, only `trusted-hosts` keeps strangers out. */
function noteOpenRegistration({ realm, notices }: Translation): void {
  const policies = realm.components[REGISTRATION_POLICIES] ?? [];
  if (policies.length > 0 && !policies.some(({ providerId }) => providerId === 'trusted-hosts')) {
    notices.add('unsupported', 'clients that register themselves', 'no Trusted Hosts policy');
  }
}

function getsCodes({ grants = [], redirectUris = [] }: ClientSettings): boolean {
  return grants.includes('authorization_code') && redirectUris.length > 0;
}

/** Whether the realm's apps are all services that get tokens for themselves, so that it needs no users. */
export function servesOnlyMachines(clients: PlannedClient[]): boolean {
  const enabled = clients.map(({ base }) => base).filter(({ enabled }) => enabled);
  const anyHas = (grant: GrantType): boolean => enabled.some(({ grants }) => grants?.includes(grant));
  const hasLogins = enabled.some((base) => base.saml || getsCodes(base)) || anyHas('password') || anyHas('device_code');
  return anyHas('client_credentials') && !hasLogins;
}

/** OpenID Connect apps fetch the published keys. SAML apps and providers have a certificate in their settings. */
function noteNewCertificate({ notices }: Translation, { clients, providers, keys }: Planned): void {
  if (keys.find(({ algorithm }) => algorithm === 'RS256')?.certificate) return;
  for (const { id, base } of clients) if (base.saml && base.enabled) notices.add('certificate_left_out', id);
  for (const { alias, settings } of providers.values()) {
    if (settings?.enabled && settings.type === 'saml' && settings.signRequests)
      notices.add('certificate_left_out', alias);
  }
}
