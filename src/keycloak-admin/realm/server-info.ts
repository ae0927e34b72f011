/** What Ballast can do, in the lists that Keycloak's clients look things up in. */
import { ALGORITHMS } from '../../config/realm.js';
import { ACTIONS } from '../../config/user.js';
import { KEYCLOAK_VERSION } from '../../keycloak/show/realm.js';
import { adminRoute } from '../route.js';

/** By Keycloak's names. */
const FEATURES = ['ADMIN_API', 'DEVICE_FLOW', 'PAR', 'PASSKEYS', 'RECOVERY_CODES', 'UPDATE_EMAIL', 'WEB_AUTHN'];
/** Those that admin code is known to ask about. */
const LACKING = ['ADMIN_FINE_GRAINED_AUTHZ', 'AUTHORIZATION', 'CIBA', 'DPOP', 'IMPERSONATION', 'ORGANIZATION'];

const SOCIAL_PROVIDERS = { github: 'GitHub', google: 'Google', microsoft: 'Microsoft' };
const OTHER_PROVIDERS = {
  'keycloak-oidc': 'Keycloak OpenID Connect',
  oauth2: 'OAuth v2',
  oidc: 'OpenID Connect v1.0',
  saml: 'SAML v2.0',
};

/** A password that a user chooses is never their name or address. */
export const PASSWORD_RULES = { length: 'Minimum Length', notEmail: 'Not Email', notUsername: 'Not Username' };

function listed(names: Record<string, string>, groupName: string): object[] {
  return Object.entries(names).map(([id, name]) => ({ groupName, name, id }));
}

function provided(ids: readonly string[]): object {
  return { internal: true, providers: Object.fromEntries(ids.map((id) => [id, { order: 0 }])) };
}

const SERVER_INFO = {
  systemInfo: { version: KEYCLOAK_VERSION },
  profileInfo: { name: 'ballast', disabledFeatures: LACKING, previewFeatures: [], experimentalFeatures: [] },
  features: [...FEATURES, ...LACKING].map((name) => ({ name, enabled: FEATURES.includes(name), dependencies: [] })),
  cryptoInfo: { clientSignatureAsymmetricAlgorithms: ALGORITHMS, clientSignatureSymmetricAlgorithms: [] },
  themes: {},
  socialProviders: listed(SOCIAL_PROVIDERS, 'Social'),
  identityProviders: [...listed(OTHER_PROVIDERS, 'User-defined'), ...listed(SOCIAL_PROVIDERS, 'Social')],
  providers: {
    identity_provider: provided(Object.keys(OTHER_PROVIDERS)),
    'login-protocol': provided(['openid-connect', 'saml']),
    'password-policy': provided(Object.keys(PASSWORD_RULES)),
    'required-action': provided(ACTIONS),
    signature: provided(ALGORITHMS),
    social: provided(Object.keys(SOCIAL_PROVIDERS)),
  },
  passwordPolicies: Object.entries(PASSWORD_RULES).map(([id, displayName]) => ({ id, displayName })),
  componentTypes: {},
};

export const serverInfoRoute = adminRoute({
  method: 'GET',
  path: '/serverinfo',
  access: 'filtered',
  needs: 'outline:read',
  handle: async () => SERVER_INFO,
});
