/** A Keycloak SAML client as a service provider. */
import { certificate } from '../../../config/outbound.js';
import type { ClientSettings } from '../../../config/resources/client.js';
import {
  CIPHERS,
  isRsa,
  MAX_ASSERTION_TTL,
  NAME_ID_FORMATS,
  type SamlClient,
  samlClientSchema,
} from '../../../config/saml.js';
import { trustedUrl } from '../../../config/urls.js';
import { SECOND } from '../../../config/values.js';
import { clientScope, OWN_MAPPERS } from '../../../realms/clients/standard-scopes.js';
import type { ExportedClient, ExportedRealm } from '../../read/export-schema.js';
import { isOn } from '../../read/export-values.js';
import type { Translation } from '../translation.js';
import { hasPlaintextRedirect, planAddresses } from './client-addresses.js';
import { planRoleScope, samlScopesOf } from './client-scopes.js';
import { addressOf, pemOf } from './client-tokens.js';
import { readSamlMappers } from './saml-mappers.js';

function certificateOf(text: string | undefined): string | undefined {
  const pem = text && certificate.safeParse(pemOf('CERTIFICATE', text)).data;
  return pem && isRsa(pem) ? pem : undefined;
}

/** The address at which Keycloak answered a request that names none. A request may name any of `redirectUris` besides. */
function acsUrlsOf(client: ExportedClient): string[] | undefined {
  const { saml_assertion_consumer_url_post: post, saml_assertion_consumer_url_redirect: redirect } = client.attributes;
  const isPosted = isOn(client.attributes['saml.force.post.binding']);
  const url = addressOf(client, post ?? (isPosted ? (client.adminUrl ?? redirect) : (redirect ?? client.adminUrl)));
  return url === undefined ? undefined : [url];
}

/** Keycloak had only AES-128-CBC until 26.4, whose upgrade writes that into the clients that it finds. */
function cipherOf({ keycloakVersion = '' }: ExportedRealm, { attributes }: ExportedClient): SamlClient['cipher'] {
  const hasChoice = /^\d/.test(keycloakVersion) && keycloakVersion.localeCompare('26.4', 'en', { numeric: true }) >= 0;
  const uri = attributes['saml.encryption.algorithm'] ?? (hasChoice ? '#aes256-gcm' : '#aes128-cbc');
  return CIPHERS.find((cipher) => uri.endsWith(`#${cipher}`));
}

function assertionTtlOf({ attributes }: ExportedClient): number | undefined {
  const seconds = Number.parseInt(attributes['saml.assertion.lifespan'] ?? '', 10);
  return seconds > 0 ? Math.min(seconds * SECOND, MAX_ASSERTION_TTL) : undefined;
}

function logoutOf(client: ExportedClient): Pick<SamlClient, 'logoutUrl' | 'logoutBinding'> {
  const stated = (binding: string): string | undefined =>
    client.attributes[`saml_single_logout_service_url_${binding}`];
  const bindings = client.frontchannelLogout === false ? ['soap', 'post', 'redirect'] : ['post', 'redirect', 'soap'];
  const choices = [...bindings.map((binding) => [binding, stated(binding)]), ['post', client.adminUrl]];
  for (const [binding, given] of choices) {
    const logoutUrl = addressOf(client, given);
    if (logoutUrl) return { logoutUrl, logoutBinding: binding as SamlClient['logoutBinding'] };
  }
  return {};
}

/**
 * A realm file that was written by hand may not say. Keycloak's import then requires no signature, and its admin API does.
 * So a client must sign if it has a certificate to sign with.
 */
function mustSign({ attributes }: ExportedClient): boolean {
  const stated = attributes['saml.client.signature'];
  if (stated !== undefined) return isOn(stated);
  return attributes['saml.signing.certificate'] !== undefined || isOn(attributes['saml.useMetadataDescriptorUrl']);
}

function signOf({ attributes }: ExportedClient): SamlClient['sign'] {
  if (!isOn(attributes['saml.assertion.signature'])) return 'response';
  return isOn(attributes['saml.server.signature'] ?? 'true') ? 'both' : 'assertion';
}

/** `lacking` is what keeps it from running as safely as it did. */
export function planSamlClient(
  translation: Translation,
  client: ExportedClient,
): ClientSettings & { lacking: string[] } {
  const { notices } = translation;
  const { attributes: given, clientId } = client;
  const { attributes, tokenRoles, roles, lacking } = readSamlMappers(translation, client);
  const usesMetadata = isOn(given['saml.useMetadataDescriptorUrl']);
  const metadataUrl = usesMetadata ? trustedUrl.safeParse(given['saml.metadataDescriptorUrl']).data : undefined;
  const [signing, encryption] = usesMetadata
    ? []
    : [given['saml.signing.certificate'], given['saml.encryption.certificate']].map(certificateOf);
  const requireSignedRequests = mustSign(client);
  const encrypt = isOn(given['saml.encrypt']);
  if (requireSignedRequests && !signing && !metadataUrl) lacking.push('the certificate that signs its requests');
  if (encrypt && !encryption && !metadataUrl) lacking.push('the certificate to encrypt for');
  if (client.consentRequired) lacking.push('consent before a SAML login');

  const { shape } = samlClientSchema;
  const optional = (key: 'idpInitiatedName' | 'relayState', text: string | undefined): string | undefined => {
    const { data, success } = shape[key].safeParse(text);
    if (!success)
      notices.add('client_setting', clientId, `its value for "saml.${key}" is not valid`, { needs: `saml.${key}` });
    return data;
  };
  const acsUrls = acsUrlsOf(client);
  const { redirectUris = [] } = planAddresses(client, notices);
  if (hasPlaintextRedirect(acsUrls ?? []) && !hasPlaintextRedirect(redirectUris)) {
    notices.add('plaintext_redirect', clientId);
  }
  if (!acsUrls && redirectUris.length === 0) {
    notices.add('client_setting', clientId, 'it has no address for assertions; set "saml.acsUrls"', {
      needs: 'saml.acsUrls',
    });
  }
  const nameId = shape.nameId.safeParse(given.saml_name_id_format ?? 'username').data ?? 'username';
  if (nameId === 'email' || attributes.some(({ from }) => from === 'email')) notices.add('saml_email', clientId);
  const idpInitiatedName = optional('idpInitiatedName', given.saml_idp_initiated_sso_url_name);
  const saml: SamlClient = {
    metadataUrl,
    acsUrls,
    ...logoutOf(client),
    certificates: requireSignedRequests && signing ? [signing] : undefined,
    requireSignedRequests,
    encrypt,
    encryptionCertificate: encrypt ? encryption : undefined,
    sign: signOf(client),
    keyName: (given['saml.server.signature.keyinfo.xmlSigKeyInfoKeyNameTransformer'] ?? 'KEY_ID') === 'KEY_ID',
    assertionTtl: assertionTtlOf(client),
    cipher: encrypt ? cipherOf(translation.realm, client) : undefined,
    nameId,
    otherNameIds: isOn(given.saml_force_name_id_format)
      ? undefined
      : NAME_ID_FORMATS.filter((other) => other !== nameId),
    attributes,
    idpInitiatedName,
    relayState: idpInitiatedName && optional('relayState', given.saml_idp_initiated_sso_relay_state),
  };
  const ownScope = planRoleScope(translation, client);
  const own = { always: true, listed: false, mappers: [], ...(tokenRoles.length > 0 && { tokenRoles }) };
  return {
    saml,
    redirectUris,
    lacking,
    roleScope: ownScope && [...ownScope, ...roles],
    baseScopes: [...samlScopesOf(translation, client), clientScope(OWN_MAPPERS, own)],
  };
}
