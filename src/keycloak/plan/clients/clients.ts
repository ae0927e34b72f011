import { GATEWAY_CLIENT_ID, type GrantType, MAX_ACCESS_TTL } from '../../../config/realm.js';
import type { ClientSettings } from '../../../config/resources/client.js';
import { SECOND } from '../../../config/values.js';
import { secretDigest } from '../../../realms/kinds/client-digests.js';
import { Notices } from '../../notices.js';
import type { ExportedClient, ExportedRealm } from '../../read/export-schema.js';
import { isOn, oneLine } from '../../read/export-values.js';
import { describeFinding, unhonoured } from '../../read/fields/unhonoured.js';
import { hasPlaceholder, isMask, unsetNote } from '../../read/placeholders.js';
import { planClientLevels } from '../acr-levels.js';
import { algorithmOf, LONG_TOKENS, outlastsLimit } from '../settings.js';
import type { Translation } from '../translation.js';
import { isBuiltIn } from './built-in.js';
import { planAddresses } from './client-addresses.js';
import { planLogins } from './client-flows.js';
import { hasOtherSubjects, planScopes } from './client-scopes.js';
import { planExchange, planKeysOf, planLogoutUrl } from './client-tokens.js';
import { isOpenIdConnect } from './mappers.js';
import { annotationsOf, originalClient } from './originals.js';
import { planSamlClient } from './saml-clients.js';

export interface PlannedClient {
  id: string;
  base: ClientSettings;
  /** The one behind `base.secretDigest`. */
  secret?: string | undefined;
}

export function planClients(translation: Translation): PlannedClient[] {
  const { realm, notices, refuse } = translation;
  const planned = new Map<string, PlannedClient>();
  for (const [index, client] of realm.clients.entries()) {
    const id = client.clientId;
    if (planned.has(id))
      refuse({ path: ['clients', index, 'clientId'], message: `"${id}" appears twice in this realm` });
    const fault = faultOf(client);
    if (fault) {
      notices.add('client_left_out', id, fault);
    } else if (isBuiltIn(realm, client)) {
      // Nobody chose these, and admin-cli takes any user's password from anyone. Their details would be noise.
      notices.add('built_in_client', id);
      const base = planClient({ ...translation, notices: new Notices() }, client);
      planned.set(id, { id, base: { ...base, enabled: false } });
    } else {
      const base = planClient(translation, asKeycloakRuns(client));
      planned.set(id, { id, base, secret: base.secretDigest && client.secret });
    }
  }
  return [...planned.values()];
}

/** One client's settings, with what it takes to show the client again as it was written. */
export function planClient(translation: Translation, client: ExportedClient): ClientSettings {
  const settings = { ...layerOf(translation, client), ...annotationsOf(client) };
  return { ...settings, original: originalClient(translation.realm, client, settings) };
}

/** Whatever the file says, Keycloak gives a client with authorization services a secret to keep and a service account. */
function asKeycloakRuns(client: ExportedClient): ExportedClient {
  if (!client.authorizationServicesEnabled) return client;
  return { ...client, serviceAccountsEnabled: true, publicClient: false, bearerOnly: false };
}

function faultOf(client: ExportedClient): string | undefined {
  if (!isOpenIdConnect(client) && client.protocol !== 'saml') return `speaks ${client.protocol}`;
  if (hasPlaceholder(client.clientId)) return unsetNote(client.clientId);
  return client.clientId === GATEWAY_CLIENT_ID ? "the name of the gateway's own client" : undefined;
}

function layerOf(translation: Translation, client: ExportedClient): ClientSettings {
  const name = hasPlaceholder(client.name ?? '') ? undefined : oneLine(client.name);
  const logins = planLogins(translation, client);
  const { lacking: lostLevels, ...levels } = planClientLevels(translation, client, logins.stepUp);
  if (client.protocol === 'saml') {
    const { lacking, ...layer } = planSamlClient(translation, client);
    // A flow that Ballast cannot run takes this grant away.
    const canSignIn = logins.grants.includes('authorization_code');
    const enabled = isEnabled(translation, client, [...lacking, ...lostLevels]) && canSignIn;
    if (!canSignIn) translation.notices.add('client_disabled', client.clientId);
    // It gets nothing through OpenID Connect.
    return { name, enabled, ...logins, stepUp: levels.stepUp, grants: [], ...layer };
  }
  const { notices } = translation;
  const hasCodes = logins.grants.includes('authorization_code');
  const pkceMethod = client.attributes['pkce.code.challenge.method'];
  const requirePkce = pkceMethod !== undefined;
  // With no address to return to, a client got no code from Keycloak either.
  const getsCodes = hasCodes && client.redirectUris.some(Boolean);
  if (getsCodes && client.publicClient && !requirePkce) notices.add('pkce', client.clientId);
  if (getsCodes && pkceMethod === 'plain') notices.add('client_feature', client.clientId, 'plain PKCE');
  for (const other of otherAlgorithms(translation.realm, client)) notices.add('client_feature', client.clientId, other);
  const addresses = planAddresses(client, hasCodes ? notices : new Notices());
  const scopes = planScopes(translation, client, addresses.redirectUris ?? []);
  const exchange = planExchange(translation, client, scopes.baseScopes);
  const lacking = hasOtherSubjects(translation.realm, client) ? ["a sub that is not the user's id"] : [];
  return {
    name,
    enabled: isEnabled(translation, client, [...lacking, ...lostLevels]),
    ...logins,
    ...levels,
    grants: [...grantsOf(client, logins.grants), ...(exchange ? ['token_exchange' as const] : [])],
    requirePkce,
    requirePar: isOn(client.attributes['require.pushed.authorization.requests']) || undefined,
    consent: client.consentRequired || undefined,
    exchange,
    ...planLogoutUrl(translation, client),
    accessTtl: accessTtlOf(translation, client),
    accessTokenType: isOn(client.attributes['access.token.header.type.rfc9068']) ? 'at+jwt' : undefined,
    ...authenticationOf(translation, client),
    ...addresses,
    ...scopes,
  };
}

/** What makes a client stricter than Ballast can be. */
function lostProtections({ protocol, attributes }: ExportedClient): string[] {
  return unhonoured('client', { protocol, attributes })
    .filter(({ effect }) => effect === 'weakens')
    .map(describeFinding);
}

/** @param ofProtocol What Ballast lacks for it, besides what is found here. */
function isEnabled({ realm, notices, now }: Translation, client: ExportedClient, ofProtocol: string[]): boolean {
  if (client.enabled === false || (client.notBefore ?? 0) * SECOND > now) {
    notices.add('client_disabled', client.clientId);
    return false;
  }
  // A policy chooses its clients by conditions that plugins extend, so it may concern any of them.
  const policies = realm.clientPolicies.policies.filter(({ enabled, builtin }) => enabled && !builtin);
  const lacking = [...lostProtections(client), ...policies.map(({ name }) => `client policy ${name}`), ...ofProtocol];
  if (lacking.length > 0) notices.add('client_held', client.clientId, lacking.join(', '));
  return lacking.length === 0;
}

function authenticationOf(
  { realm, notices }: Translation,
  client: ExportedClient,
): Pick<ClientSettings, 'confidential' | 'secretDigest' | 'jwks' | 'jwksUrl'> {
  if (client.publicClient && !client.bearerOnly) return { confidential: false };
  const { clientId, secret = '' } = client;
  const keys = client.clientAuthenticatorType === 'client-jwt' ? planKeysOf(client) : undefined;
  if (typeof keys === 'object') return { confidential: true, ...keys };
  const fault = keys ?? secretFaultOf(secret, client.clientAuthenticatorType || 'client-secret');
  if (!fault) return { confidential: true, secretDigest: secretDigest(realm.realm, clientId, secret) };
  // A bearer-only client needs its secret only to introspect tokens, so one that never had a secret lacks nothing.
  if (!client.bearerOnly || secret !== '') notices.add('client_secret', clientId, fault);
  return { confidential: true };
}

function secretFaultOf(secret: string, authenticator: string): string | undefined {
  // Such a client has a secret in the export too, which Keycloak never accepted in the clear.
  if (authenticator !== 'client-secret') return `it uses ${authenticator}`;
  if (secret === '') return 'none in the export';
  if (isMask(secret)) return 'masked in the export';
  return hasPlaceholder(secret) ? unsetNote(secret) : undefined;
}

function grantsOf(client: ExportedClient, ofUsers: GrantType[]): GrantType[] {
  if (client.bearerOnly) return [];
  const grants = [...ofUsers];
  if (grants.length > 0 && isOn(client.attributes['use.refresh.tokens'] ?? 'true')) grants.push('refresh_token');
  if (client.serviceAccountsEnabled && !client.publicClient) grants.push('client_credentials');
  return grants;
}

function accessTtlOf({ realm, notices }: Translation, { clientId, attributes }: ExportedClient): number | undefined {
  const seconds = Number.parseInt(attributes['access.token.lifespan'] ?? '', 10);
  // -1 means as long as the session.
  if (seconds === -1 || seconds * SECOND > MAX_ACCESS_TTL) {
    if (outlastsLimit(realm, Number.POSITIVE_INFINITY)) notices.add('client_feature', clientId, LONG_TOKENS);
    return MAX_ACCESS_TTL;
  }
  return seconds > 0 ? seconds * SECOND : undefined;
}

function otherAlgorithms(realm: ExportedRealm, { attributes }: ExportedClient): string[] {
  const wanted = [attributes['access.token.signed.response.alg'], attributes['id.token.signed.response.alg']];
  return [...new Set(wanted)].filter((name) => name && name !== algorithmOf(realm)).map((name) => `${name} signatures`);
}
