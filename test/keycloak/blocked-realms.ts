/** Realms that between them raise every blocker, each with what an operator does to mend it. */
import { CALLBACK } from '../support/app.js';
import { client, hashed, passkey, pbkdf2, realm, SECRET, user } from './exports.js';

export interface BlockedRealm {
  exported: { realm: string };
  /** What was imported first. */
  earlier?: object;
  /** The realm in the config file, before the import and once it is mended. */
  before?: object;
  mended?: object;
  /** For `PATCH`, by user id. */
  patches?: Record<string, object>;
  /** What to change in the export. */
  exportedAgain?: object;
}

const MAIL = { url: 'smtp://127.0.0.1:1', from: 'login@acme.test' };
const redirectUris = [CALLBACK];

/** An ES256 key is quick to make. */
const small = (name: string, rest: object) => realm(name, { defaultSignatureAlgorithm: 'ES256', ...rest });
const person = (name: string, rest: object = {}) => user(name, { id: name, ...rest });
const browserFlow = (...steps: string[]) => ({
  authenticationFlows: [
    { alias: 'browser', authenticationExecutions: steps.map((authenticator) => ({ authenticator })) },
  ],
});

const script = { name: 'tier', protocolMapper: 'oidc-script-based-protocol-mapper', config: { 'claim.name': 'tier' } };

const clients: BlockedRealm = {
  exported: small('clients', {
    roles: { client: { told: [{ name: 'reader' }] } },
    users: [user('ada'), person('service-account-robot', { serviceAccountClientId: 'robot' })],
    clients: [
      client('any', { redirectUris: ['*'] }),
      client('plain', { redirectUris: ['http://app.test/*'] }),
      client('hosts', { redirectUris: ['https://*.app.test/*'] }),
      client('logout', { attributes: { 'post.logout.redirect.uris': 'https://*.app.test/*' } }),
      client('masked', { secret: '${UNSET}' }),
      client('bound', { attributes: { 'dpop.bound.access.tokens': 'true' } }),
      client('docker', { protocol: 'docker-v2' }),
      client('partner', { consentRequired: true, fullScopeAllowed: true }),
      client('spa', { publicClient: true }),
      client('old spa', { publicClient: true }),
      client('implicit', { implicitFlowEnabled: true }),
      client('scripted', { protocolMappers: [script] }),
      client('told', { attributes: { 'backchannel.logout.url': '/logout' } }),
      client('trader', { attributes: { 'standard.token.exchange.enabled': 'true' } }),
      client('robot', { serviceAccountsEnabled: true }),
      client('admin-cli', { serviceAccountsEnabled: true }),
    ],
  }),
  before: { clients: { robot: { secret: SECRET, grants: ['client_credentials'] } } },
  mended: {
    clients: {
      any: { redirectUris },
      plain: { allowPlaintext: true },
      hosts: { redirectUris },
      logout: { postLogoutRedirectUris: redirectUris },
      masked: { secret: SECRET },
      bound: { enabled: true },
      docker: { redirectUris },
      partner: { roleScope: [], grants: ['authorization_code'] },
      spa: { requirePkce: true },
      'old spa': { allowWithoutPkce: true },
      implicit: { enabled: false },
      scripted: { claims: [{ name: 'tier', attribute: 'tier' }] },
      told: { backchannelLogoutUrl: 'https://app.test/logout' },
      trader: { secret: SECRET, grants: ['token_exchange'], exchange: { audiences: ['trader'] } },
      robot: { secret: SECRET, grants: ['client_credentials'], enabled: false },
      'admin-cli': { enabled: true },
    },
  },
};

const users: BlockedRealm = {
  earlier: small('users', { users: [person('left'), person('other', { username: 'namesake' })] }),
  exported: small('users', {
    groups: [{ name: 'staff', clientRoles: { 'realm-management': ['view-users'] }, subGroups: [{ name: 'desk' }] }],
    clients: [client('wiki', { protocol: 'saml', attributes: { saml_name_id_format: 'email' } })],
    users: [
      person('left', { enabled: false }),
      person('namesake'),
      person('bcrypt', { credentials: [hashed({ ...pbkdf2(), algorithm: 'bcrypt' })] }),
      person('hotp', { totp: true }),
      person('quiz', { requiredActions: ['take-quiz'] }),
      person('terms', { requiredActions: ['TERMS_AND_CONDITIONS'] }),
      person('typo', { email: 'no address' }),
      person('twin', { email: 'twins@acme.test', emailVerified: true }),
      person('other twin', { email: 'twins@acme.test', emailVerified: true }),
      person('unverified', { email: 'new@acme.test' }),
      person('helper', { groups: ['/staff/desk'] }),
      person('unlinked', { federatedIdentities: [{ identityProvider: 'gone', userId: '1' }] }),
    ],
  }),
  patches: {
    left: { enabled: false },
    other: { username: 'other' },
    bcrypt: { password: 'a new one, long enough' },
    hotp: { secondFactors: [], requiredActions: ['CONFIGURE_TOTP'] },
    quiz: { requiredActions: [] },
    terms: { requiredActions: [] },
    typo: { email: 'typo@acme.test', emailVerified: true },
    twin: { email: 'twin@acme.test', emailVerified: true },
    unverified: { emailVerified: true },
    helper: { groups: [] },
    unlinked: { enabled: false },
  },
};

const settings: BlockedRealm = {
  exported: small('settings', {
    enabled: false,
    attributes: { frontendUrl: 'https://login.acme.test/', tier: 'gold' },
    organizationsEnabled: true,
    resetPasswordAllowed: true,
    registrationAllowed: true,
    smtpServer: { host: 'mail.acme.test', from: 'login@acme.test', auth: 'true' },
    webAuthnPolicyRpId: 'acme.test',
    webAuthnPolicyPasswordlessRpId: 'other.test',
    ...browserFlow('auth-username-password-form', 'auth-sms'),
    users: [
      person('ada', {
        credentials: [hashed(), passkey().exported],
        clientRoles: { 'realm-management': ['realm-admin'] },
      }),
    ],
  }),
  mended: {
    enabled: true,
    publicUrl: 'https://login.acme.test',
    keycloakAdminApi: true,
    mail: MAIL,
    accounts: { registration: false },
    passkeys: { rpId: 'acme.test' },
    clients: { app: { grants: ['authorization_code'] } },
  },
  patches: { ada: { secondFactors: [] } },
};

const old: BlockedRealm = {
  exported: small('old', {
    keycloakVersion: '23.0.7',
    registrationAllowed: true,
    authenticationFlows: [{ alias: 'texted', authenticationExecutions: [{ authenticator: 'auth-sms' }] }],
    clients: [
      client('spa', { publicClient: true, attributes: { 'pkce.code.challenge.method': 'S256' } }),
      client('phone', { authenticationFlowBindingOverrides: { direct_grant: 'texted' } }),
    ],
  }),
  mended: { mail: MAIL, clients: { spa: { enabled: false }, phone: { grants: ['authorization_code'] } } },
};

const laxer: BlockedRealm = {
  exported: small('laxer', {
    users: [],
    clients: [],
    smtpServer: { host: 'mail.acme.test', from: 'login@acme.test' },
    ...browserFlow('auth-username-password-form', 'auth-otp-form'),
  }),
  before: { secondFactor: { required: false } },
  mended: { mail: MAIL },
  exportedAgain: { users: [user('ada')] },
};

const OIDC = { issuer: 'https://idp.acme.test', clientId: 'ballast', clientSecret: SECRET };
const provider = (alias: string, config: object, rest: object = {}) => ({
  alias,
  providerId: 'oidc',
  config: { ...OIDC, validateSignature: 'true', useJwksUrl: 'true', ...config },
  ...rest,
});
const ownProvider = { type: 'oidc', ...OIDC };

const LDAP = {
  connectionUrl: 'ldaps://ldap.acme.test',
  usersDn: 'dc=acme',
  bindDn: 'cn=ballast',
  bindCredential: '**********',
};

const sources: BlockedRealm = {
  exported: small('sources', {
    identityProviders: [
      provider('masked', { clientSecret: '${UNSET}' }),
      provider('unchecked', { validateSignature: 'false' }),
      provider('lax', { disableNonce: 'true' }),
    ],
    identityProviderMappers: [{ name: 'note', identityProviderAlias: 'lax', identityProviderMapper: 'a-plugin' }],
    components: { 'org.keycloak.storage.UserStorageProvider': [{ id: 'corp', providerId: 'ldap', config: LDAP }] },
    users: [
      person('guest', { credentials: [], federatedIdentities: [{ identityProvider: 'masked', userId: '1' }] }),
      person('clerk', { federationLink: 'corp' }),
      person('stranger', { federationLink: 'another' }),
    ],
  }),
  mended: {
    identityProviders: { masked: ownProvider, unchecked: ownProvider, lax: ownProvider },
    delegate: {
      type: 'ldap',
      endpoints: [LDAP.connectionUrl],
      baseDn: 'dc=acme',
      bindDn: 'cn=ballast',
      bindPassword: SECRET,
    },
  },
  patches: { stranger: { secondFactors: [] } },
};

export const BLOCKED_REALMS = [clients, users, settings, old, laxer, sources];
