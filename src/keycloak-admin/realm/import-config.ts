/** Reads a provider's metadata into a `config` that the caller can then send. It stores nothing. */
import { z } from 'zod';
import { endpointUrl, trustedUrl } from '../../config/urls.js';
import { fetchMetadata } from '../../connectors/trials.js';
import { type ProviderConfig, showCertificates } from '../../keycloak/show/provider.js';
import { guardOf } from '../../outbound/address-guard.js';
import { faultOf } from '../../outbound/call-fault.js';
import { waitForTurn } from '../../realms/limits/realm-turns.js';
import { BadXml } from '../../xml/bounded.js';
import { readIdpMetadata } from '../../xml/metadata.js';
import { adminRoute, REALM } from '../route.js';
import { refusal } from '../translation.js';

const discovery = z.object({
  issuer: endpointUrl,
  authorization_endpoint: endpointUrl,
  token_endpoint: endpointUrl,
  jwks_uri: endpointUrl,
  userinfo_endpoint: endpointUrl.optional(),
  end_session_endpoint: endpointUrl.optional(),
  introspection_endpoint: endpointUrl.optional(),
});

function ofDiscovery(text: string): ProviderConfig {
  const document = discovery.parse(JSON.parse(text));
  return {
    issuer: document.issuer,
    authorizationUrl: document.authorization_endpoint,
    tokenUrl: document.token_endpoint,
    userInfoUrl: document.userinfo_endpoint,
    logoutUrl: document.end_session_endpoint,
    tokenIntrospectionUrl: document.introspection_endpoint,
    jwksUrl: document.jwks_uri,
    useJwksUrl: 'true',
  };
}

function ofSamlMetadata(text: string): ProviderConfig {
  const { entityId, signOnServices, signingCertificates, nameIdFormats, wantsSignedRequests } = readIdpMetadata(text);
  const signOn = signOnServices.find(({ binding }) => binding === 'post') ?? signOnServices[0];
  return {
    idpEntityId: entityId,
    singleSignOnServiceUrl: signOn?.url,
    postBindingAuthnRequest: String(signOn?.binding === 'post'),
    postBindingResponse: 'true',
    signingCertificate: showCertificates(signingCertificates),
    nameIDPolicyFormat: nameIdFormats[0],
    wantAuthnRequestsSigned: String(wantsSignedRequests),
  };
}

export const importConfigRoute = adminRoute({
  method: 'POST',
  path: `${REALM}/identity-provider/import-config`,
  body: z.object({ providerId: z.enum(['oidc', 'keycloak-oidc', 'saml']), fromUrl: trustedUrl }),
  isSlow: true,
  async handle({ realm, caller, body: { providerId, fromUrl } }) {
    const guard = guardOf({ publicOnly: !caller.isOperator }, realm);
    const text = await fetchMetadata(realm.name, fromUrl, guard).catch((error) => {
      throw refusal('fromUrl', faultOf(error).message);
    });
    await waitForTurn(realm.name);
    try {
      const config = providerId === 'saml' ? ofSamlMetadata(text) : ofDiscovery(text);
      return { ...config, validateSignature: 'true', metadataDescriptorUrl: fromUrl };
    } catch (error) {
      // The other messages might quote what the server has sent.
      throw refusal('fromUrl', error instanceof BadXml ? error.message : 'has no discovery document of OpenID Connect');
    }
  },
});
