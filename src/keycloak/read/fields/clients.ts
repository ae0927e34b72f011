/** What becomes of each key of a client, a client scope and a protocol mapper. */
import type { Written } from '../../../config/as-written.js';
import {
  breaks,
  changes,
  DERIVED,
  DETAIL,
  FOR_CONSOLE,
  harmless,
  INTERNAL_ID,
  idle,
  isSet,
  OBSOLETE,
  otherThan,
  type Table,
  textOf,
  translated,
  weakens,
} from './rules.js';

const OTHER_PROTOCOL = 'Keycloak reads it only for a client of the other protocol.';

/** The types whose `config` is translated. */
const MAPPER_TYPES = [
  /^oidc-usermodel-(property|attribute|realm-role|client-role)-mapper$/,
  /^oidc-(full-name|group-membership|usersessionmodel-note|address|role-name|allowed-origins)-mapper$/,
  /^oidc-(hardcoded-(claim|role)|audience(-resolve)?)-mapper$/,
  /^saml-(user-(property|attribute)|role-(list|name)|group-membership|hardcode-(attribute|role))-mapper$/,
];

const MAPPER_CONFIG = translated(`
  access.token.claim id.token.claim userinfo.token.claim introspection.token.claim lightweight.claim
  access.tokenResponse.claim claim.name claim.value jsonType.label multivalued aggregate.attrs full.path
  ballast.claim user.attribute user.attribute.* user.session.note usermodel.realmRoleMapping.* usermodel.clientRoleMapping.*
  role new.role.name included.client.audience included.custom.audience
  attribute.name attribute.nameformat attribute.value friendly.name single`);

const OTHER_MAPPER_CONFIG = harmless(
  '*',
  'Ballast does the work of this mapper unasked, or the report names it under each client that loses it.',
);

export const PROTOCOL_MAPPER: Table = {
  ...translated('id name protocol protocolMapper'),
  ...translated('config', (_, { protocolMapper }) =>
    MAPPER_TYPES.some((type) => type.test(textOf(protocolMapper))) ? MAPPER_CONFIG : OTHER_MAPPER_CONFIG,
  ),
  ...harmless('consentRequired consentText', OBSOLETE),
};

export const CLIENT_SCOPE: Table = {
  ...translated('id name protocol'),
  ...translated('protocolMappers', PROTOCOL_MAPPER),
  ...translated('attributes', {
    ...translated('include.in.token.scope consent.screen.text'),
    ...harmless('display.on.consent.screen always.display.consent gui.order', 'It only arranges the consent page.'),
    ...changes('include.in.openid.provider.metadata', 'hiding a scope from discovery', otherThan(true)),
    ...breaks('is.dynamic.scope is.parameterized.scope', 'a scope with a parameter'),
    ...harmless('dynamic.scope.regexp parameterized.scope.* vc.*', DETAIL),
  }),
  ...harmless('description', FOR_CONSOLE),
};

/** What Keycloak had before client scopes. */
export const CLIENT_TEMPLATE: Table = {
  ...translated('name fullScopeAllowed'),
  ...translated('protocolMappers', PROTOCOL_MAPPER),
  ...harmless('id', INTERNAL_ID),
  ...harmless('description', FOR_CONSOLE),
  ...harmless(
    `protocol attributes bearerOnly consentRequired standardFlowEnabled implicitFlowEnabled directAccessGrantsEnabled
    serviceAccountsEnabled publicClient frontchannelLogout`,
    OBSOLETE,
  ),
};

const OIDC_ATTRIBUTES: Table = {
  ...translated(`
    pkce.code.challenge.method require.pushed.authorization.requests use.refresh.tokens backchannel.logout.url
    frontchannel.logout.url default.acr.values oauth2.device.authorization.grant.enabled standard.token.exchange.enabled
    access.token.lifespan access.token.header.type.rfc9068 client.use.lightweight.access.token.enabled
    access.token.signed.response.alg id.token.signed.response.alg
    use.jwks.url jwks.url use.jwks.string jwks.string jwt.credential.certificate jwt.credential.public.key`),

  ...weakens('tls.client.certificate.bound.access.tokens', 'certificate-bound tokens'),
  ...weakens('dpop.bound.access.tokens', 'DPoP-bound tokens'),
  ...weakens('request.object.required', 'signed request objects', otherThan('not required', false)),
  ...weakens('id.token.encrypted.response.alg', 'encrypted ID tokens'),
  ...weakens('user.info.encrypted.response.alg', 'encrypted userinfo'),

  ...breaks('user.info.response.signature.alg', 'signed userinfo', otherThan('unsigned')),
  ...breaks('oidc.ciba.grant.enabled', 'CIBA'),
  ...breaks('oid4vci.enabled', 'verifiable credentials'),
  ...breaks('oauth2.jwt.authorization.grant.enabled', 'the JWT bearer grant'),
  ...breaks('external.token.enabled', "reading an identity provider's tokens"),
  ...breaks('client_credentials.use_refresh_token', 'refresh tokens for client credentials'),
  ...breaks('standard.token.exchange.enableRefreshRequestedTokenType', 'refresh tokens by exchange', otherThan('NO')),
  ...breaks('token.response.type.bearer.lower-case', 'a token type in lower case'),
  ...breaks('exclude.session.state.from.auth.response', 'redirects without session_state'),
  ...breaks('exclude.issuer.from.auth.response', 'redirects without iss'),
  ...breaks('client.introspection.response.allow.jwt.claim.enabled', 'the whole token in introspection'),
  ...breaks('request.uris request.object.signature.alg', 'request objects', otherThan('any')),
  ...breaks('authorization.signed.response.alg authorization.encrypted.response.alg', 'response_mode=jwt'),
  ...breaks('client.secret.rotated', 'its previous secret'),

  ...changes('client.secret.expiration.time', 'the expiry of its secret'),
  ...changes('client.secret.authentication.allowed.method', 'one fixed way to send its secret'),
  ...changes('backchannel.logout.revoke.offline.tokens', 'ending offline tokens at a logout'),
  ...changes('logout.confirmation.enabled', 'a page that confirms a logout'),
  ...changes('oauth2.device.code.lifespan oauth2.device.polling.interval', 'its own timing of the device grant'),

  ...harmless(
    `id.token.encrypted.response.enc user.info.encrypted.response.enc authorization.encrypted.response.enc
    request.object.encryption.* id.token.as.detached.signature ciba.* oauth2.jwt.authorization.grant.* external.token.idp
    client.secret.rotat* client.secret.remaining.expiration.time frontchannel.logout.session.required
    x509.* sectorIdentifierUri`,
    DETAIL,
  ),
  ...harmless(
    `backchannel.logout.session.required allow.token.introspection.without.audience.check
    allow.userinfo.with.lightweight.access.token`,
    'Ballast always does this.',
  ),
  ...harmless(
    'token.endpoint.auth.signing.alg token.endpoint.auth.signing.max.exp jwt.credential.kid',
    "Ballast checks a client's assertion against its keys, by rules of its own.",
  ),
  ...harmless('tls-client-certificate-bound-access-tokens', "Keycloak's console wrote it, and nothing reads it."),
  ...harmless('refresh.token.lifespan', 'Hand-written files often have it, but Keycloak has no such setting.'),
};

const SAML_ATTRIBUTES: Table = {
  ...translated(`
    saml_assertion_consumer_url_post saml_assertion_consumer_url_redirect saml.force.post.binding
    saml_single_logout_service_url_post saml_single_logout_service_url_redirect saml_single_logout_service_url_soap
    saml.client.signature saml.signing.certificate saml.useMetadataDescriptorUrl saml.metadataDescriptorUrl
    saml.server.signature saml.assertion.signature saml.server.signature.keyinfo.xmlSigKeyInfoKeyNameTransformer
    saml.encrypt saml.encryption.certificate saml.encryption.algorithm saml.assertion.lifespan
    saml_name_id_format saml_force_name_id_format saml_idp_initiated_sso_url_name saml_idp_initiated_sso_relay_state`),
  ...breaks('saml.artifact.binding', 'the artifact binding'),
  ...breaks('saml.allow.ecp.flow', 'ECP'),
  ...changes('saml.onetimeuse.condition', 'the OneTimeUse condition'),
  ...changes('saml.signature.algorithm', 'signatures other than RSA-SHA256', otherThan('RSA_SHA256')),
  ...changes(
    'saml_signature_canonicalization_method',
    'another canonical form for signatures',
    otherThan('http://www.w3.org/2001/10/xml-exc-c14n#'),
  ),
  ...changes('saml.server.signature.keyinfo.ext', "the key's id in a redirect"),
  ...harmless(
    'saml.encryption.keyAlgorithm saml.encryption.digestMethod saml.encryption.maskGenerationFunction',
    'Ballast wraps the key in the one way that XML Encryption has every app support.',
  ),
  ...harmless('saml.authnstatement', 'Ballast always sends one, as the browser profile requires.'),
  ...harmless('saml.descriptor.cache.seconds', 'Ballast has its own time for keeping metadata.'),
  ...harmless('saml.multivalued.roles', OBSOLETE),
  ...harmless(
    `saml.artifact.binding.identifier saml_artifact_binding_url saml_artifact_resolution_service_url
    saml_single_logout_service_url_artifact`,
    DETAIL,
  ),
};

const SHARED_ATTRIBUTES: Table = {
  ...translated(`
    post.logout.redirect.uris client.session.idle.timeout client.session.max.lifespan
    client.offline.session.idle.timeout client.offline.session.max.lifespan`),
  ...translated('acr.loa.map minimum.acr.value'),
  ...changes('login_theme', 'its login theme', otherThan('keycloak', 'keycloak.v2')),
  ...changes('logoUri policyUri tosUri', 'its logo and links on the consent page'),
  ...harmless('display.on.consent.screen consent.screen.text', 'It only arranges the consent page.'),
  ...harmless('realm_client client.secret.creation.time', DERIVED),
  ...harmless(
    'saml.signing.private.key saml.encryption.private.key jwt.credential.private.key',
    "It is the app's own key, which Keycloak kept for admins to download.",
  ),
};

const OIDC_FIELDS: Table = {
  ...translated('secret clientAuthenticatorType publicClient webOrigins serviceAccountsEnabled'),
  ...breaks('implicitFlowEnabled', 'implicit flow', (enabled, { bearerOnly }) => isSet(enabled) && !isSet(bearerOnly)),
  // Keycloak turns them on for a client that has only the settings, too.
  ...breaks('authorizationServicesEnabled authorizationSettings', 'authorization services'),
};

const SHARED_FIELDS: Table = {
  ...translated(`
    id clientId name description enabled protocol notBefore bearerOnly rootUrl baseUrl redirectUris frontchannelLogout
    standardFlowEnabled directAccessGrantsEnabled directGrantsOnly consentRequired fullScopeAllowed defaultRoles
    defaultClientScopes optionalClientScopes clientTemplate useTemplateScope useTemplateMappers`),
  ...translated('protocolMappers', PROTOCOL_MAPPER),
  ...translated('authenticationFlowBindingOverrides', translated('browser direct_grant')),
  ...breaks('registrationAccessToken', 'changing its own registration'),
  ...breaks('type', 'a client type'),
  ...harmless('alwaysDisplayInConsole', FOR_CONSOLE),
  ...harmless('access origin', DERIVED),
  ...harmless('surrogateAuthRequired useTemplateConfig claims', OBSOLETE),
  ...harmless('nodeReRegistrationTimeout registeredNodes', DETAIL),
};

const OIDC_CLIENT: Table = {
  ...SHARED_FIELDS,
  ...OIDC_FIELDS,
  ...translated('attributes', { ...SHARED_ATTRIBUTES, ...OIDC_ATTRIBUTES, ...idle(SAML_ATTRIBUTES, OTHER_PROTOCOL) }),
  // The console fills it in with the root address, whether or not the app has such an adapter.
  ...changes(
    'adminUrl',
    "calls to Keycloak's own adapter at its admin URL",
    (url, { rootUrl }) => isSet(url) && url !== rootUrl,
  ),
};

const SAML_CLIENT: Table = {
  ...SHARED_FIELDS,
  ...idle(OIDC_FIELDS, OTHER_PROTOCOL),
  ...translated('attributes', { ...SHARED_ATTRIBUTES, ...SAML_ATTRIBUTES, ...idle(OIDC_ATTRIBUTES, OTHER_PROTOCOL) }),
  ...translated('adminUrl'),
};

export function clientTable({ protocol }: Written): Table {
  return protocol === 'saml' ? SAML_CLIENT : OIDC_CLIENT;
}
