/** What Keycloak fills in for a `POST` that states a `protocol`. It does not for one that states none, or for an import. */
import { OPENID_CONNECT } from '../../keycloak/plan/clients/mappers.js';
import type { ClientBody } from './bodies.js';

const OPENID_ATTRIBUTES = {
  'backchannel.logout.session.required': 'true',
  'backchannel.logout.revoke.offline.tokens': 'false',
};

const SAML_ATTRIBUTES = {
  'saml.force.post.binding': 'true',
  'saml.server.signature': 'true',
  'saml.signature.algorithm': 'RSA_SHA256',
  'saml.client.signature': 'true',
  'saml.authnstatement': 'true',
  'saml.allow.ecp.flow': 'false',
  saml_name_id_format: 'username',
  saml_force_name_id_format: 'false',
  saml_signature_canonicalization_method: 'http://www.w3.org/2001/10/xml-exc-c14n#',
};

function forOpenIdConnect(body: ClientBody): ClientBody {
  const { rootUrl, redirectUris = [], bearerOnly, secret, serviceAccountsEnabled, clientAuthenticatorType } = body;
  // Keycloak makes even such a client public, and so lets anyone use it without the secret.
  const authenticates = secret || serviceAccountsEnabled || clientAuthenticatorType === 'client-jwt';
  return {
    publicClient: bearerOnly === undefined && !authenticates,
    ...(body.directGrantsOnly === undefined && { directAccessGrantsEnabled: true }),
    ...(rootUrl && { adminUrl: rootUrl }),
    ...body,
    ...(rootUrl && redirectUris.length === 0 && { redirectUris: [rootUrl.replace(/\/?$/, '/*')] }),
    attributes: { ...OPENID_ATTRIBUTES, ...body.attributes },
  };
}

export function withProtocolDefaults(body: ClientBody): ClientBody {
  if (body.protocol === OPENID_CONNECT) return forOpenIdConnect(body);
  if (body.protocol !== 'saml') return body;
  // An empty text must not turn off the check of signatures.
  const stated = Object.entries(body.attributes ?? {}).filter(([, value]) => value);
  return { frontchannelLogout: true, ...body, attributes: { ...SAML_ATTRIBUTES, ...Object.fromEntries(stated) } };
}
