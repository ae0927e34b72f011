import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { formatPath, unhonoured } from '../../../src/keycloak/read/fields/unhonoured.js';
import { exportFile, hashed, runImport, SECRET } from '../../keycloak/exports.js';
import { CALLBACK } from '../../support/app.js';
import { Installation } from '../../support/command.js';
import { installed } from '../support/installed.js';
import { keycloak } from './server.js';

const REALM = 'fields-fresh';
const PATH = `/realms/${REALM}`;

type Place = (fields: object) => object;

const inRealm =
  (key: string): Place =>
  (fields) => ({ [key]: [fields] });
const inUser =
  (key: string): Place =>
  (fields) => ({ users: [{ [key]: [fields] }] });
const inComponents =
  (type: string): Place =>
  (fields) => ({ components: { [type]: [fields] } });
const inExecution: Place = (fields) => ({ authenticationFlows: [{ authenticationExecutions: [fields] }] });

/** Keycloak's classes, and where an instance of each stands in a realm. */
const REPRESENTATIONS: Record<string, Place> = {
  Realm: (fields) => fields,
  Client: inRealm('clients'),
  Application: inRealm('applications'),
  ClientScope: inRealm('clientScopes'),
  ClientTemplate: inRealm('clientTemplates'),
  ProtocolMapper: (fields) => ({ clients: [{ protocolMappers: [fields] }] }),
  ScopeMapping: inRealm('scopeMappings'),
  ClientPolicies: inRealm('clientPolicies'),
  ClientPolicy: (fields) => ({ clientPolicies: { policies: [fields] } }),
  User: inRealm('users'),
  AbstractUser: inRealm('users'),
  Credential: (fields) => inUser('credentials')({ ...fields, type: 'password' }),
  FederatedIdentity: inUser('federatedIdentities'),
  Roles: inRealm('roles'),
  Role: inRealm('defaultRole'),
  Group: inRealm('groups'),
  IdentityProvider: inRealm('identityProviders'),
  IdentityProviderMapper: inRealm('identityProviderMappers'),
  ComponentExport: inComponents('org.keycloak.keys.KeyProvider'),
  AuthenticationFlow: inRealm('authenticationFlows'),
  AuthenticationExecutionExport: inExecution,
  AbstractAuthenticationExecution: inExecution,
  AuthenticatorConfig: inRealm('authenticatorConfig'),
  RequiredActionProvider: inRealm('requiredActions'),
};

const withKeys = (keys: string[]) => Object.fromEntries(keys.map((key) => [key, 'set']));

function unknownIn(realm: object): string[] {
  return unhonoured('realm', realm).flatMap(({ what, path }) => (what ? [] : formatPath(path)));
}

test("the tables have every field of Keycloak's representations", () => {
  const libraries = installed('keycloak', 'lib/lib/main');
  const core = readdirSync(libraries).find((name) => name.startsWith('org.keycloak.keycloak-core-'));
  const classes = Object.keys(REPRESENTATIONS).map((name) => `org.keycloak.representations.idm.${name}Representation`);
  const javap = installed('java', 'lib/jvm/bin/javap');
  const listings = execFileSync(javap, ['-p', '-cp', join(libraries, core), ...classes], { encoding: 'utf8' })
    .split(/^Compiled from.*$/m)
    .slice(1);
  const fields = listings.map((listing) =>
    listing.match(/(?<=^ {2}(?:private|protected) (?!static)[^(\n]* )\w+(?=;$)/gm),
  );
  expect(fields.flat().length).toBeGreaterThan(300);
  expect(Object.values(REPRESENTATIONS).flatMap((place, index) => unknownIn(place(withKeys(fields[index]))))).toEqual(
    [],
  );
});

test('the tables have every setting that Keycloak offers for its mappers, keys and directories', async () => {
  const { componentTypes } = (await keycloak.admin('GET', '/serverinfo')).json;
  const ldapMappers = 'org.keycloak.storage.ldap.mappers.LDAPStorageMapper';
  const inStorage = inComponents('org.keycloak.storage.UserStorageProvider');
  const places: Record<string, (id: string, config: object) => object> = {
    'org.keycloak.protocol.ProtocolMapper': (protocolMapper, config) =>
      REPRESENTATIONS.ProtocolMapper({ protocolMapper, config }),
    'org.keycloak.broker.provider.IdentityProviderMapper': (identityProviderMapper, config) =>
      REPRESENTATIONS.IdentityProviderMapper({ identityProviderMapper, config }),
    'org.keycloak.keys.KeyProvider': (providerId, config) => REPRESENTATIONS.ComponentExport({ providerId, config }),
    'org.keycloak.storage.UserStorageProvider': (providerId, config) => inStorage({ providerId, config }),
    [ldapMappers]: (providerId, config) =>
      inStorage({ providerId: 'ldap', subComponents: { [ldapMappers]: [{ providerId, config }] } }),
  };
  const unknown = Object.entries(places).flatMap(([type, place]) =>
    componentTypes[type].flatMap(({ id, properties }) =>
      unknownIn(place(id, withKeys(properties.map(({ name }) => name)))).map((path) => `${id} ${path}`),
    ),
  );
  expect(unknown).toEqual([]);
});

async function freshRealm() {
  await keycloak.loadRealm({ realm: REALM, enabled: true } as { realm: string });
  const attributes = { 'pkce.code.challenge.method': 'S256' };
  await keycloak.admin('POST', `${PATH}/clients`, {
    clientId: 'app',
    redirectUris: [CALLBACK],
    serviceAccountsEnabled: true,
  });
  await keycloak.admin('POST', `${PATH}/clients`, {
    clientId: 'spa',
    redirectUris: [CALLBACK],
    publicClient: true,
    attributes,
  });
  await keycloak.admin('POST', `${PATH}/users`, { username: 'ada', email: 'ada@acme.test', enabled: true });
  // Once an admin has opened and saved it, the stock user profile is in the export too.
  await keycloak.admin('PUT', `${PATH}/users/profile`, (await keycloak.admin('GET', `${PATH}/users/profile`)).json);
  const { json } = await keycloak.admin('POST', `${PATH}/partial-export?exportClients=true&exportGroupsAndRoles=true`);
  const [ada] = (await keycloak.admin('GET', `${PATH}/users?username=ada`)).json;
  // Only `kc.sh export` has secrets and people. The test of a whole move checks such an export for unknown keys.
  const clients = json.clients.map((client) => ({ ...client, secret: client.secret && SECRET }));
  return { ...json, clients, users: [...json.users, { ...ada, credentials: [hashed()] }] };
}

test('a fresh realm with two clients and a user is ready, and its report names no key', async () => {
  const fresh = await freshRealm();
  expect(unhonoured('realm', fresh)).toEqual([]);
  const report = (await runImport(await Installation.create(), exportFile(fresh), ['--dry-run']))[REALM];
  expect(report.ready).toBe(true);
  expect(Object.keys(report.items).sort()).toEqual(['built_in_client', 'sessions', 'setting', 'signing_key']);
});
