/** What becomes of each key of an identity provider and its mappers. */
import {
  breaks,
  changes,
  DERIVED,
  DETAIL,
  FOR_CONSOLE,
  harmless,
  OBSOLETE,
  otherThan,
  type Table,
  textOf,
  translated,
} from './rules.js';

const OAUTH_CONFIG: Table = {
  ...translated(`
    clientId clientSecret clientAuthMethod defaultScope authorizationUrl tokenUrl userInfoUrl disableUserInfo logoutUrl
    issuer jwksUrl useJwksUrl disableNonce acrValues tenantId hostedDomain baseUrl apiUrl
    userIDClaim userNameClaim emailClaim givenNameClaim familyNameClaim clientAssertionSigningAlg clientAssertionAudience`),
  ...breaks('forwardParameters', "passing on parameters of an app's request"),
  ...breaks('supportsClientAssertions', 'clients that authenticate by its tokens'),
  ...breaks('jwtAuthorizationGrantEnabled', 'the JWT bearer grant'),
  ...breaks('requiresShortStateParameter', 'a short state parameter'),
  ...harmless('jwtX509HeadersEnabled', "Ballast's client assertion always has the certificate's thumbprint."),
  ...changes('prompt', 'a fixed prompt parameter', otherThan('unspecified')),
  ...changes('acceptsPromptNoneForwardFromClient', 'passing on prompt=none'),
  ...changes('uiLocales', "passing on the user's language"),
  ...changes('isAccessTokenJWT', 'claims from its access token'),
  ...changes('fullNameClaim', 'names that are split from the full name', otherThan('name')),
  ...harmless('pkceEnabled pkceMethod', 'Ballast always sends PKCE, which a provider without it ignores.'),
  ...harmless(
    'publicKeySignatureVerifier publicKeySignatureVerifierKeyId',
    'The report says that its published keys are trusted in place of this one.',
  ),
  ...harmless(
    `supportsClientAssertionReuse allowClientIdAsAudience fedClientAssertionMaxExp
    jwtAuthorizationGrant* offlineAccess tokenIntrospectionUrl minValidityToken storeTokenInSession
    sendIdTokenOnLogout sendClientIdOnLogout`,
    DETAIL,
  ),
  ...harmless('userIp githubJsonFormat disableTypeClaimCheck', 'It does not change who signs in, or as whom.'),
};

const SAML_CONFIG: Table = {
  ...translated(`
    entityId idpEntityId singleSignOnServiceUrl singleLogoutServiceUrl signingCertificate nameIDPolicyFormat
    useMetadataDescriptorUrl principalType principalAttribute postBindingAuthnRequest postBindingResponse
    wantAuthnRequestsSigned wantAssertionsEncrypted forceAuthn authnContextClassRefs`),
  ...breaks('artifactBindingResponse', 'the artifact binding'),
  ...breaks('authnContextDeclRefs', 'asking for a declared way of signing in'),
  ...breaks('attributeConsumingServiceIndex', 'asking for a set of attributes by its index'),
  ...changes('signatureAlgorithm', 'signatures other than RSA-SHA256', otherThan('RSA_SHA256')),
  ...changes('signSpMetadata', 'signed metadata'),
  ...changes('addExtensionsElementWithKeyInfo', "the key's id in a redirect"),
  ...harmless('wantAssertionsSigned', 'Ballast takes only an assertion that a signature covers.'),
  ...harmless(
    'postBindingLogout artifactResolutionServiceUrl authnContextComparisonType attributeConsumingServiceName',
    DETAIL,
  ),
  ...harmless(
    `allowCreate encryptionAlgorithm encryptionPublicKey xmlSigKeyInfoKeyNameTransformer samlXmlKeyNameTranformer
    descriptorCacheSeconds`,
    'It does not change who signs in, or as whom.',
  ),
  ...harmless('enabledFromMetadata', DERIVED),
};

export const PROVIDER: Table = {
  ...translated(`
    internalId alias providerId displayName enabled trustEmail storeToken linkOnly hideOnLogin
    firstBrokerLoginFlowAlias postBrokerLoginFlowAlias`),
  ...translated('config', {
    ...OAUTH_CONFIG,
    ...SAML_CONFIG,
    ...translated(`
      syncMode hideOnLoginPage validateSignature metadataDescriptorUrl filteredByClaim claimFilterName
      kc.org.domain kc.org.broker.redirect.mode.email-matches`),
    ...changes('doNotStoreUsers', 'users who are not stored'),
    ...changes('caseSensitiveOriginalUsername', 'usernames in their own case'),
    ...changes('allowedClockSkew', 'its own allowance for a wrong clock'),
    ...harmless('loginHint passMaxAge', 'Ballast decides by itself which hints to pass on.'),
    ...harmless('claimFilterValue backchannelSupported kc.org.*', DETAIL),
    ...harmless('guiOrder', 'It only orders the buttons.'),
    ...harmless('showInAccountConsole', FOR_CONSOLE),
  }),
  ...harmless('addReadTokenRoleOnCreate organizationId', DETAIL),
  ...harmless('updateProfileFirstLoginMode updateProfileFirstLogin authenticateByDefault', OBSOLETE),
  ...harmless('types', DERIVED),
};

/** The types whose `config` is translated. */
const MAPPER_TYPES = /-(role|group|username|attribute)-idp-mapper$|-user-attribute-mapper$/;

const MAPPER_CONFIG: Table = {
  ...translated(`
    syncMode role group external.role claim claim.value claims are.claim.values.regex user.attribute template target
    attribute attribute.name attribute.friendly.name attribute.value attributes are.attribute.values.regex
    jsonField userAttribute`),
  ...changes('allow.nullable.property', 'clearing a field when its claim is missing'),
  ...harmless('attribute.xpath', 'The report names the mapper as left out.'),
  ...harmless(
    'attribute.name.format',
    "Keycloak writes it only into its metadata, and matches by the attribute's name.",
  ),
};

export const PROVIDER_MAPPER: Table = {
  ...translated('name identityProviderAlias identityProviderMapper'),
  ...harmless('id', 'It is kept only so that the admin API can show it.'),
  ...translated('config', (_, { identityProviderMapper: type }) =>
    MAPPER_TYPES.test(textOf(type)) ? MAPPER_CONFIG : harmless('*', 'The report names the mapper as left out.'),
  ),
};
