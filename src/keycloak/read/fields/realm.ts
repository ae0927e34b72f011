/** What becomes of each key of a realm. The tables of its parts hang from this one. */
import { CLIENT_SCOPE, CLIENT_TEMPLATE, clientTable } from './clients.js';
import { COMPONENTS } from './components.js';
import { PROVIDER, PROVIDER_MAPPER } from './providers.js';
import {
  breaks,
  changes,
  DERIVED,
  DETAIL,
  FOR_CONSOLE,
  harmless,
  INTERNAL_ID,
  OBSOLETE,
  otherThan,
  type Table,
  textOf,
  translated,
} from './rules.js';
import { GROUP, ROLE, USER } from './users.js';

const STOCK_THEME = otherThan('base', 'keycloak', 'keycloak.v2', 'keycloak.v3');

const LIFETIMES: Table = {
  ...translated(`
    accessTokenLifespan ssoSessionIdleTimeout ssoSessionMaxLifespan clientSessionIdleTimeout clientSessionMaxLifespan
    offlineSessionIdleTimeout offlineSessionMaxLifespanEnabled offlineSessionMaxLifespan
    clientOfflineSessionIdleTimeout clientOfflineSessionMaxLifespan
    rememberMe ssoSessionIdleTimeoutRememberMe ssoSessionMaxLifespanRememberMe`),
  ...changes('revokeRefreshToken', 'single-use refresh tokens for clients with a secret'),
  ...changes('accessCodeLifespan', 'the lifetime of a code', otherThan(60)),
  ...changes('accessCodeLifespanLogin', 'the time allowed for a login', otherThan(1800)),
  ...changes('accessCodeLifespanUserAction', 'the time allowed for a step of a login', otherThan(300)),
  ...changes('actionTokenGeneratedByAdminLifespan', "the lifetime of an admin's mailed link", otherThan(43_200)),
  ...changes('actionTokenGeneratedByUserLifespan', 'the lifetime of a mailed link', otherThan(300)),
  ...changes('oauth2DeviceCodeLifespan', "the lifetime of a device's code", otherThan(600)),
  ...changes('oauth2DevicePollingInterval', 'how often a device may poll', otherThan(5)),
  ...harmless('refreshTokenMaxReuse accessTokenLifespanForImplicitFlow', DETAIL),
};

const LOCKOUT: Table = {
  ...translated('bruteForceProtected permanentLockout failureFactor waitIncrementSeconds maxFailureWaitSeconds'),
  ...harmless(
    `bruteForceStrategy maxTemporaryLockouts maxDeltaTimeSeconds maxSecondaryAuthFailures minimumQuickLoginWaitSeconds
    quickLoginCheckMilliSeconds`,
    "The report states Ballast's own rule for wrong passwords.",
  ),
};

/** Keycloak has the same keys for each of its two WebAuthn policies. */
function webAuthnPolicy(prefix: string): Table {
  const keys = (names: string): string => names.replace(/\S+/g, `${prefix}$&`);
  return {
    ...translated(keys('RpId')),
    ...breaks(keys('ExtraOrigins'), 'extra origins for passkeys'),
    ...changes(keys('AcceptableAaguids'), 'the list of accepted passkey models'),
    ...changes(keys('AttestationConveyancePreference'), "passkeys' attestation", otherThan('not specified', 'none')),
    ...changes(keys('AuthenticatorAttachment'), 'one sort of authenticator for passkeys', otherThan('not specified')),
    ...harmless(
      keys(`RpEntityName SignatureAlgorithms RequireResidentKey ResidentKey CreateTimeout
        AvoidSameAuthenticatorRegister`),
      'It only guides the browser when a passkey is made.',
    ),
  };
}

const FACTORS: Table = {
  ...translated('passwordPolicy requiredCredentials otpPolicyType otpPolicyAlgorithm otpPolicyDigits otpPolicyPeriod'),
  ...changes('otpPolicyLookAheadWindow', "how far off an authenticator app's clock may be", otherThan(1)),
  ...changes('otpPolicyCodeReusable', 'using a one-time code twice'),
  ...harmless('otpPolicyInitialCounter', 'Only HOTP counts, and the report names each such factor.'),
  ...harmless('otpSupportedApplications', DERIVED),
  ...webAuthnPolicy('webAuthnPolicy'),
  ...webAuthnPolicy('webAuthnPolicyPasswordless'),
  ...changes('webAuthnPolicyUserVerificationRequirement', 'a required PIN for security keys', (v) => v === 'required'),
  ...harmless('webAuthnPolicyPasswordlessUserVerificationRequirement', 'Ballast requires it of a passkey alone.'),
  ...harmless(
    'webAuthnPolicyPasswordlessPasskeysEnabled webAuthnPolicyPasswordlessMediation',
    "Ballast's login page always offers passkeys.",
  ),
};

const FLOWS: Table = {
  ...translated('browserFlow directGrantFlow registrationFlow resetCredentialsFlow firstBrokerLoginFlow'),
  ...translated('authenticationFlows', {
    ...translated('id alias topLevel builtIn'),
    ...translated('authenticationExecutions', {
      ...translated('authenticator authenticatorConfig flowAlias requirement'),
      ...harmless('priority', 'The order of steps does not change what a flow asks.'),
      ...harmless('authenticatorFlow autheticatorFlow', DERIVED),
      ...harmless('userSetupAllowed', OBSOLETE),
    }),
    ...harmless('description providerId', FOR_CONSOLE),
  }),
  ...translated('authenticatorConfig', {
    ...translated('alias'),
    ...translated('config', {
      ...translated('condUserRole negate defaultProvider loa-condition-level loa-max-age loa-store-in-user-session'),
      ...changes('update.profile.on.first.login', 'a review of the profile at a first login', (mode) => mode === 'on'),
      ...harmless('credentials', 'Ballast assumes that such a condition may hold.'),
      // Whether the step itself blocks the move is judged with its flow.
      ...changes('*', 'a setting of a step in a flow'),
    }),
    ...harmless('id', INTERNAL_ID),
  }),
  ...translated('requiredActions', {
    ...translated('alias enabled defaultAction'),
    ...changes('config', 'the settings of a required action'),
    ...harmless('name providerId priority', FOR_CONSOLE),
  }),
  ...breaks('clientAuthenticationFlow', 'its own flow for authenticating clients', otherThan('clients')),
  ...harmless('dockerAuthenticationFlow', 'The report names each Docker client as left out.'),
};

/** Whether pages of other origins may show the login page in a frame. */
function allowsFraming(policy: unknown): boolean {
  const [, ancestors = ''] = /frame-ancestors([^;]*)/.exec(textOf(policy)) ?? [];
  return ancestors.replace(/'(self|none)'/g, '').trim() !== '';
}

const PAGES: Table = {
  ...translated('displayName internationalizationEnabled defaultLocale'),
  ...translated('browserSecurityHeaders', {
    ...breaks('contentSecurityPolicy', "the login page in another site's frame", allowsFraming),
    ...harmless(
      `contentSecurityPolicyReportOnly xFrameOptions xContentTypeOptions xRobotsTag xXSSProtection referrerPolicy
      strictTransportSecurity`,
      'Ballast sends strict headers of its own.',
    ),
  }),
  ...changes('loginTheme', 'the login theme', STOCK_THEME),
  ...changes('accountTheme', 'the account theme', STOCK_THEME),
  ...changes('emailTheme', 'the mail theme', STOCK_THEME),
  ...changes('supportedLocales', 'the list of languages', otherThan('en')),
  // The second is keycloak-config-cli's name for the first.
  ...changes('localizationTexts messageBundles', "the realm's own texts"),
  ...harmless('displayNameHtml', 'The login page shows `displayName`.'),
  ...harmless('adminTheme', FOR_CONSOLE),
};

const MAIL: Table = {
  ...translated('host port ssl starttls auth authType user password from fromDisplayName replyTo'),
  ...changes('envelopeFrom', "the mail's envelope sender"),
  ...harmless('authToken*', 'The report says that the mail server takes an OAuth token.'),
  ...harmless(
    'replyToDisplayName allowutf8 debug timeout connectionTimeout writeTimeout',
    'It does not change who gets which mail.',
  ),
};

/** Keycloak's own two, and a common extension that only counts events for Prometheus. */
const INERT_LISTENERS = ['jboss-logging', 'email', 'metrics-listener'];

const EVENTS: Table = {
  ...changes('eventsEnabled adminEventsEnabled', 'stored events'),
  ...breaks('eventsListeners', 'an extension that listens to events', (names) =>
    [names].flat().some((name) => !INERT_LISTENERS.includes(textOf(name))),
  ),
  ...harmless('eventsExpiration enabledEventTypes adminEventsDetailsEnabled', DETAIL),
};

const FEATURES: Table = {
  ...breaks('organizationsEnabled organizations', 'organizations'),
  ...breaks('adminPermissionsEnabled', 'fine-grained admin permissions'),
  ...breaks('verifiableCredentialsEnabled', 'verifiable credentials'),
  ...breaks('scimApiEnabled', "Keycloak's SCIM API"),
};

const ATTRIBUTES: Table = {
  ...harmless(
    `${Object.keys({ ...LIFETIMES, ...LOCKOUT }).join(' ')} webAuthnPolicy* _browser_header.* displayName displayNameHtml
    defaultSignatureAlgorithm realmReusableOtpCode firstBrokerLoginFlowId`,
    "It repeats one of the realm's own keys.",
  ),
  ...FEATURES,
  ...translated('frontendUrl CreateDefaultClientScopes'),
  ...translated('acr.loa.map'),
  ...changes('parRequestUriLifespan', 'the lifetime of a pushed request', otherThan(60)),
  ...changes('actionTokenGeneratedByUserLifespan*', 'the lifetime of a mailed link'),
  ...changes('saml.signature.algorithm', 'signed SAML metadata'),
  ...harmless(
    'ciba* vc.* oid4vc* preAuthorizedCodeLifespanS adminEventsExpiration adminPermissionsClientId shortVerificationUri',
    DETAIL,
  ),
  ...harmless('userProfileEnabled', OBSOLETE),
  ...harmless('darkMode', "It only colours Keycloak's pages."),
  ...harmless('de.adorsys.keycloak.config.*', 'keycloak-config-cli keeps its own records there.'),
};

const SCOPE_MAPPING: Table = { ...translated('client clientScope clientTemplate roles'), ...harmless('self', DERIVED) };

const CLIENT_POLICY: Table = {
  ...translated('name enabled builtin'),
  ...harmless('description mode conditions profiles', 'A policy that is enabled disables every client.'),
};

/** All that a `*-users-N.json` may have. */
export const USERS_FILE: Table = { ...translated('realm'), ...translated('users federatedUsers', USER) };

export const REALM: Table = {
  ...USERS_FILE,
  ...LIFETIMES,
  ...LOCKOUT,
  ...FACTORS,
  ...FLOWS,
  ...PAGES,
  ...EVENTS,
  ...FEATURES,
  ...translated(`
    id enabled notBefore keycloakVersion defaultSignatureAlgorithm privateKey certificate
    registrationAllowed resetPasswordAllowed verifyEmail loginWithEmailAllowed
    defaultRoles defaultGroups defaultDefaultClientScopes defaultOptionalClientScopes`),
  ...translated('attributes', ATTRIBUTES),
  ...translated('smtpServer', MAIL),
  ...translated('components', COMPONENTS),
  ...translated('roles', { ...translated('realm', ROLE), ...translated('client application', translated('*', ROLE)) }),
  ...translated('defaultRole', ROLE),
  ...translated('groups', GROUP),
  ...translated('clients applications oauthClients', clientTable),
  ...translated('clientScopes', CLIENT_SCOPE),
  ...translated('clientTemplates', CLIENT_TEMPLATE),
  ...translated('scopeMappings', SCOPE_MAPPING),
  ...translated('clientScopeMappings applicationScopeMappings', translated('*', SCOPE_MAPPING)),
  ...translated('clientPolicies', { ...translated('policies', CLIENT_POLICY), ...harmless('globalPolicies', DERIVED) }),
  ...translated('identityProviders', PROVIDER),
  ...translated('identityProviderMappers', PROVIDER_MAPPER),
  ...translated('userFederationProviders', {
    ...translated('displayName'),
    ...harmless('*', 'The report names the federation as left out.'),
  }),

  ...breaks('socialProviders', 'social providers in the format of Keycloak 1'),
  ...changes('editUsernameAllowed', 'users who change their username'),
  ...changes('duplicateEmailsAllowed', "new users who share another user's address"),
  ...changes('sslRequired', 'refusing plain HTTP from private addresses', otherThan('external', 'none')),
  ...harmless('registrationEmailAsUsername', "Ballast always takes a new user's address as their username."),
  ...harmless('clientProfiles userFederationMappers adminPermissionsClient userManagedAccessAllowed', DETAIL),
  ...harmless('publicKey', 'It follows from the private key.'),
  ...harmless(
    `codeSecret passwordCredentialGrantAllowed userCacheEnabled realmCacheEnabled protocolMappers social
    updateProfileOnInitialSocialLogin`,
    OBSOLETE,
  ),
  ...harmless('$schema', 'It guides an editor.'),
};
