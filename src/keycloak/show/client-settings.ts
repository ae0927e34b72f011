/** What a client's settings say in Keycloak's fields and attributes, if nothing is known of how they were written. */
import type { AcrLevels } from '../../config/acr-levels.js';
import type { GrantType } from '../../config/realm.js';
import { type ClientSettings, withClientDefaults, withHiddenQueries } from '../../config/resources/client.js';
import { mustSignRequests, type SamlClient } from '../../config/saml.js';
import { hasKeys } from '../../config/token-service.js';
import { SECOND } from '../../config/values.js';
import { OPENID_CONNECT } from '../plan/clients/mappers.js';

export type Attributes = Partial<Record<string, string>>;

export interface ClientFields {
  name: string | undefined;
  description: string | undefined;
  rootUrl: string | undefined;
  adminUrl: string | undefined;
  baseUrl: string | undefined;
  surrogateAuthRequired: boolean;
  alwaysDisplayInConsole: boolean;
  clientAuthenticatorType: string;
  redirectUris: string[];
  webOrigins: string[];
  bearerOnly: boolean;
  consentRequired: boolean;
  standardFlowEnabled: boolean;
  implicitFlowEnabled: boolean;
  directAccessGrantsEnabled: boolean;
  serviceAccountsEnabled: boolean;
  authorizationServicesEnabled: boolean | undefined;
  publicClient: boolean;
  frontchannelLogout: boolean;
  protocol: string;
  nodeReRegistrationTimeout: number;
}

const CIPHER_PREFIXES = { gcm: 'http://www.w3.org/2009/xmlenc11#', cbc: 'http://www.w3.org/2001/04/xmlenc#' };

export function fieldsOf(settings: ClientSettings): ClientFields {
  const { name, description, homeUrl, grants, redirectUris, webOrigins = ['+'], saml } = withClientDefaults(settings);
  const has = (grant: GrantType): boolean => grants.includes(grant);
  return {
    name,
    description,
    rootUrl: undefined,
    adminUrl: undefined,
    baseUrl: homeUrl,
    surrogateAuthRequired: false,
    alwaysDisplayInConsole: false,
    clientAuthenticatorType: hasKeys(settings) ? 'client-jwt' : 'client-secret',
    redirectUris,
    webOrigins,
    bearerOnly: false,
    consentRequired: settings.consent ?? false,
    standardFlowEnabled: saml !== undefined || has('authorization_code'),
    implicitFlowEnabled: false,
    directAccessGrantsEnabled: has('password'),
    serviceAccountsEnabled: has('client_credentials'),
    authorizationServicesEnabled: undefined,
    publicClient: !saml && !settings.confidential && !hasKeys(settings),
    frontchannelLogout: saml ? saml.logoutBinding !== 'soap' : settings.frontchannelLogoutUrl !== undefined,
    protocol: saml ? 'saml' : OPENID_CONNECT,
    nodeReRegistrationTimeout: -1,
  };
}

function ifOn(isOn: boolean | undefined): string | undefined {
  return isOn ? 'true' : undefined;
}

function inSeconds(milliseconds: number | undefined): string | undefined {
  return milliseconds === undefined ? undefined : String(Math.ceil(milliseconds / SECOND));
}

/** Keycloak keeps certificates and keys without their first and last lines. */
function bare(pem: string | undefined): string | undefined {
  return pem?.replace(/-----[A-Z ]+-----|\s/g, '');
}

/** Keycloak numbers its levels. Unless a flow says otherwise, 1 is a password and 2 a second factor. */
export function showLevels(levels: AcrLevels | undefined): string | undefined {
  const numbered = Object.entries(levels ?? {}).map(([name, { secondFactor }]) => [name, secondFactor ? 2 : 1]);
  return numbered.length > 0 ? JSON.stringify(Object.fromEntries(numbered)) : undefined;
}

function keyAttributes({ jwks = [], jwksUrl }: ClientSettings): Attributes {
  if (jwksUrl) return { 'use.jwks.url': 'true', 'jwks.url': jwksUrl };
  const [first] = jwks;
  if (typeof first === 'object') {
    const keys = jwks.filter((key) => typeof key === 'object');
    return { 'use.jwks.string': 'true', 'jwks.string': JSON.stringify({ keys }) };
  }
  return { [first?.includes('CERTIFICATE') ? 'jwt.credential.certificate' : 'jwt.credential.public.key']: bare(first) };
}

function openIdAttributes(settings: ClientSettings): Attributes {
  const { grants, postLogoutRedirectUris } = withClientDefaults(settings);
  const hasUsers = grants.some((grant) => ['authorization_code', 'password', 'device_code'].includes(grant));
  return {
    'post.logout.redirect.uris': postLogoutRedirectUris && (postLogoutRedirectUris.join('##') || '-'),
    'pkce.code.challenge.method': settings.requirePkce ? 'S256' : undefined,
    'use.refresh.tokens': hasUsers && !grants.includes('refresh_token') ? 'false' : undefined,
    'oauth2.device.authorization.grant.enabled': ifOn(grants.includes('device_code')),
    'standard.token.exchange.enabled': ifOn(grants.includes('token_exchange')),
    'require.pushed.authorization.requests': ifOn(settings.requirePar),
    'access.token.lifespan': inSeconds(settings.accessTtl),
    'access.token.header.type.rfc9068': ifOn(settings.accessTokenType === 'at+jwt'),
    'backchannel.logout.url': settings.backchannelLogoutUrl,
    'frontchannel.logout.url': settings.frontchannelLogoutUrl,
    'default.acr.values': settings.defaultAcr,
    'acr.loa.map': showLevels(settings.acrLevels),
    ...keyAttributes(settings),
  };
}

function samlAttributes(saml: SamlClient): Attributes {
  const { certificates = [], cipher, logoutBinding = 'redirect', metadataUrl, sign } = saml;
  return {
    saml_assertion_consumer_url_post: saml.acsUrls?.[0],
    [`saml_single_logout_service_url_${logoutBinding}`]: saml.logoutUrl,
    'saml.force.post.binding': 'true',
    'saml.authnstatement': 'true',
    'saml.signature.algorithm': 'RSA_SHA256',
    'saml.server.signature': String(sign !== 'assertion'),
    'saml.assertion.signature': String(sign !== 'response'),
    'saml.server.signature.keyinfo.xmlSigKeyInfoKeyNameTransformer': saml.keyName ? 'KEY_ID' : 'NONE',
    'saml.client.signature': String(mustSignRequests(saml)),
    'saml.signing.certificate': bare(certificates[0]),
    'saml.encrypt': String(saml.encrypt),
    'saml.encryption.certificate': bare(saml.encryptionCertificate),
    'saml.encryption.algorithm': cipher && CIPHER_PREFIXES[cipher.endsWith('gcm') ? 'gcm' : 'cbc'] + cipher,
    'saml.useMetadataDescriptorUrl': ifOn(metadataUrl !== undefined),
    'saml.metadataDescriptorUrl': metadataUrl,
    'saml.assertion.lifespan': inSeconds(saml.assertionTtl),
    saml_name_id_format: saml.nameId,
    saml_force_name_id_format: String(!saml.otherNameIds?.length),
    saml_idp_initiated_sso_url_name: saml.idpInitiatedName,
    saml_idp_initiated_sso_relay_state: saml.relayState,
  };
}

/** As in Ballast's own API, the query of an address that Ballast calls is hidden, since it may hold a key. */
export function attributesOf(stored: ClientSettings): Attributes {
  const settings = withHiddenQueries(stored);
  const all = {
    ...settings.attributes,
    ...(settings.saml ? samlAttributes(settings.saml) : openIdAttributes(settings)),
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value));
}
