/** The realms that both servers are given, in the format of Keycloak's exports. */
import { CALLBACK } from '../../test/support/app.js';
import { PEOPLE, SERVICE } from '../../test/support/slapd.js';
import { SECRET, USER } from '../fixture.js';

export const REALM = 'acme';
export const USERS = 100;

export interface RealmExport {
  realm: string;
  [setting: string]: unknown;
}

export function usernameOf(index: number): string {
  return `user-${index}`;
}

/** Keycloak lets a client introspect only the tokens that name it as an audience. */
const OWN_AUDIENCE = {
  name: 'audience',
  protocol: 'openid-connect',
  protocolMapper: 'oidc-audience-mapper',
  config: { 'included.client.audience': 'shop', 'access.token.claim': 'true', 'introspection.token.claim': 'true' },
};

const CLIENTS = [
  {
    clientId: 'shop',
    secret: SECRET,
    redirectUris: [CALLBACK],
    serviceAccountsEnabled: true,
    protocolMappers: [OWN_AUDIENCE],
  },
  { clientId: 'mobile', publicClient: true, redirectUris: [CALLBACK] },
];

/** The passwords are plain, so that each server hashes them by its own settings. */
export function localRealm(): RealmExport {
  const users = Array.from({ length: USERS }, (_, index) => ({
    username: usernameOf(index),
    email: `${usernameOf(index)}@example.com`,
    emailVerified: true,
    firstName: USER.firstName,
    lastName: USER.lastName,
    enabled: true,
    realmRoles: ['member'],
    credentials: [{ type: 'password', value: USER.password }],
  }));
  return { realm: REALM, enabled: true, roles: { realm: [{ name: 'member' }] }, clients: CLIENTS, users };
}

/** Each of a component's settings is a list. */
function component(name: string, providerId: string, settings: Record<string, string>): object {
  const config = Object.fromEntries(Object.entries(settings).map(([key, value]) => [key, [value]]));
  return { name, providerId, config };
}

/** A realm whose users are in a directory. Keycloak imports and caches them, and pools its connections. */
export function directoryRealm(realm: string, connectionUrl: string): RealmExport {
  const mappers = Object.entries({ username: 'uid', email: 'mail', firstName: 'givenName', lastName: 'sn' }).map(
    ([field, attribute]) =>
      component(field, 'user-attribute-ldap-mapper', {
        'user.model.attribute': field,
        'ldap.attribute': attribute,
        'read.only': 'true',
        'always.read.value.from.ldap': 'false',
      }),
  );
  const directory = component('directory', 'ldap', {
    connectionUrl,
    vendor: 'other',
    editMode: 'READ_ONLY',
    authType: 'simple',
    bindDn: SERVICE.bindDn,
    bindCredential: SERVICE.bindPassword,
    usersDn: PEOPLE,
    userObjectClasses: 'inetOrgPerson',
    usernameLDAPAttribute: 'uid',
    rdnLDAPAttribute: 'uid',
    uuidLDAPAttribute: 'entryUUID',
    trustEmail: 'true',
    importEnabled: 'true',
    cachePolicy: 'DEFAULT',
    connectionPooling: 'true',
    connectionTimeout: '5000',
    readTimeout: '10000',
  });
  const subComponents = { 'org.keycloak.storage.ldap.mappers.LDAPStorageMapper': mappers };
  const components = { 'org.keycloak.storage.UserStorageProvider': [{ ...directory, subComponents }] };
  return { realm, enabled: true, clients: CLIENTS, components };
}
