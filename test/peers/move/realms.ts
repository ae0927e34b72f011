/** The tenants, as their admin gives them to Keycloak. Passwords are plain, so that Keycloak hashes them. */
import { client, PASSWORD } from '../../keycloak/exports.js';
import { PEOPLE, SERVICE } from '../../support/slapd.js';

export function person(username: string, rest: object = {}) {
  const profile = { email: `${username}@example.test`, emailVerified: true, firstName: username, lastName: 'Tester' };
  return { username, enabled: true, ...profile, credentials: [{ type: 'password', value: PASSWORD }], ...rest };
}

const FOR_THE_API = {
  protocolMappers: [
    {
      name: 'api',
      protocol: 'openid-connect',
      protocolMapper: 'oidc-audience-mapper',
      config: { 'included.client.audience': 'api', 'access.token.claim': 'true', 'introspection.token.claim': 'true' },
    },
  ],
};

/** @param appUrl A server of the test's, for browsers to return to and for logout notices. */
export function acme(appUrl: string) {
  const member = (name: string, ...requiredActions: string[]) =>
    person(name, { realmRoles: ['default-roles-acme', 'buyer'], requiredActions });
  return {
    realm: 'acme',
    enabled: true,
    // Longer than the test, on however slow a machine.
    accessTokenLifespan: 1800,
    accessCodeLifespan: 1800,
    accessCodeLifespanUserAction: 1800,
    revokeRefreshToken: true,
    roles: { realm: [{ name: 'buyer' }] },
    clients: [
      client('shop', { ...FOR_THE_API, attributes: { 'backchannel.logout.url': `${appUrl}/logout` } }),
      client('spa', { ...FOR_THE_API, publicClient: true, secret: undefined }),
      client('billing', { ...FOR_THE_API, serviceAccountsEnabled: true, standardFlowEnabled: false }),
      client('api', { standardFlowEnabled: false, directAccessGrantsEnabled: false }),
      client('tv', { attributes: { 'oauth2.device.authorization.grant.enabled': 'true' } }),
      client('portal', { redirectUris: [`${appUrl}/callback`] }),
    ],
    users: [
      ...['ada', 'bob', 'cat', 'dan', 'eve'].map((name) => member(name)),
      member('kim', 'webauthn-register'),
      member('pia', 'webauthn-register-passwordless'),
    ],
  };
}

export const GLOBEX = { realm: 'globex', enabled: true, accessTokenLifespan: 1800, clients: [client('shop')] };

/** As the admin console makes it. Keycloak adds its usual mappers. */
export function directoryAt(connectionUrl: string) {
  const config = {
    connectionUrl,
    vendor: 'other',
    editMode: 'READ_ONLY',
    usersDn: PEOPLE,
    bindDn: SERVICE.bindDn,
    bindCredential: SERVICE.bindPassword,
    usernameLDAPAttribute: 'uid',
    rdnLDAPAttribute: 'uid',
    uuidLDAPAttribute: 'entryUUID',
    userObjectClasses: 'inetOrgPerson',
  };
  return {
    name: 'directory',
    providerId: 'ldap',
    providerType: 'org.keycloak.storage.UserStorageProvider',
    config: Object.fromEntries(Object.entries(config).map(([key, value]) => [key, [value]])),
  };
}
