/** An identity provider as Keycloak's `IdentityProviderRepresentation`. */
import type { ProviderOfType } from '../../config/identity-provider.js';
import type { ProviderSettings } from '../../config/resources/identity-provider.js';
import { hasQuery } from '../../config/resources/paths.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import { MASK } from '../read/placeholders.js';

export type ProviderConfig = Partial<Record<string, string>>;

export interface ProviderRepresentation {
  alias: string;
  displayName: string | undefined;
  internalId: string;
  providerId: string;
  enabled: boolean;
  trustEmail: boolean;
  storeToken: boolean;
  addReadTokenRoleOnCreate: boolean;
  linkOnly: boolean;
  hideOnLogin: boolean;
  config: ProviderConfig;
}

/** Some servers take a key in the query of these. */
const CALLED_URLS = ['tokenUrl', 'userInfoUrl', 'jwksUrl', 'metadataDescriptorUrl', 'tokenIntrospectionUrl'];

export function providerIdOf({ type, original }: ProviderSettings): string {
  return original?.providerId ?? (type === 'entra' ? 'microsoft' : type);
}

/** Keycloak drops a certificate's PEM labels. */
export function showCertificates(certificates: string[] | undefined): string | undefined {
  return certificates?.map((pem) => pem.replace(/-----[A-Z ]+-----|\s/g, '')).join(',');
}

function samlConfig(settings: ProviderOfType<'saml'>): ProviderConfig {
  const { metadataUrl, certificates, profile } = settings;
  return {
    idpEntityId: settings.entityId,
    entityId: settings.ownEntityId,
    singleSignOnServiceUrl: settings.ssoUrl,
    metadataDescriptorUrl: metadataUrl,
    useMetadataDescriptorUrl: String(metadataUrl !== undefined && certificates === undefined),
    validateSignature: 'true',
    signingCertificate: showCertificates(certificates),
    postBindingAuthnRequest: String(settings.binding === 'post'),
    postBindingResponse: 'true',
    wantAuthnRequestsSigned: String(settings.signRequests === true),
    nameIDPolicyFormat: settings.nameIdFormat,
    principalType: profile.id ? 'ATTRIBUTE' : 'SUBJECT',
    principalAttribute: profile.id,
  };
}

function ownConfig(settings: Exclude<ProviderSettings, { type: 'saml' }>): ProviderConfig {
  if (settings.type === 'google') return { hostedDomain: settings.hostedDomains?.join(',') };
  if (settings.type === 'entra') return { tenantId: settings.tenant };
  if (settings.type === 'github') return { baseUrl: settings.serverUrl };
  const { authorizationUrl, tokenUrl, userinfoUrl: userInfoUrl, profile } = settings;
  const endpoints = { authorizationUrl, tokenUrl, userInfoUrl };
  if (settings.type === 'oidc') {
    const { issuer, jwksUrl } = settings;
    return { issuer, ...endpoints, jwksUrl, useJwksUrl: 'true', validateSignature: 'true' };
  }
  return {
    ...endpoints,
    userIDClaim: profile.id,
    userNameClaim: profile.username,
    emailClaim: profile.email,
    givenNameClaim: profile.firstName,
    familyNameClaim: profile.lastName,
  };
}

/** For a provider that was not written for Keycloak. */
function configFromSettings(settings: ProviderSettings): ProviderConfig {
  const syncMode = settings.sync === 'always' ? 'FORCE' : 'IMPORT';
  if (settings.type === 'saml') return { ...samlConfig(settings), syncMode };
  const { clientAuth } = settings;
  return {
    ...ownConfig(settings),
    clientId: settings.clientId,
    clientAuthMethod: clientAuth === 'private_key_jwt' ? clientAuth : clientAuth && `client_secret_${clientAuth}`,
    clientAssertionSigningAlg: settings.assertionAlgorithm,
    clientAssertionAudience: settings.assertionAudience,
    defaultScope: settings.scopes?.join(' '),
    syncMode,
  };
}

/** With its secrets, so never for a reply. */
export function unmaskedConfigOf(settings: ProviderSettings): ProviderConfig {
  const clientSecret = settings.type === 'saml' ? undefined : settings.clientSecret;
  const config = { ...(settings.original?.config ?? configFromSettings(settings)), clientSecret };
  return Object.fromEntries(Object.entries(config).filter(([, value]) => value !== undefined));
}

function masked(config: ProviderConfig): ProviderConfig {
  const isSecret = (key: string, value = ''): boolean =>
    key === 'clientSecret' || (CALLED_URLS.includes(key) && hasQuery(value));
  return Object.fromEntries(Object.entries(config).map(([key, value]) => [key, isSecret(key, value) ? MASK : value]));
}

export function showProvider(provider: Resource<ProviderSettings>, isBrief = false): ProviderRepresentation {
  const { name, record, settings } = provider;
  return {
    alias: name,
    displayName: settings.displayName,
    internalId: record.uid,
    providerId: providerIdOf(settings),
    enabled: settings.enabled,
    trustEmail: settings.trustEmail,
    storeToken: false,
    addReadTokenRoleOnCreate: false,
    linkOnly: false,
    hideOnLogin: !settings.button,
    config: isBrief ? {} : masked(unmaskedConfigOf(settings)),
  };
}
