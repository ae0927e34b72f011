/** Which role of `realm-management` opens which call, on both servers. */
import { beforeAll, expect, test } from 'vitest';
import { ADMIN_ROLES } from '../../../src/config/admin-roles.js';
import { client } from '../../keycloak/exports.js';
import { type AdminCall, adminAs, SECRET } from '../../keycloak-admin/admin-api.js';
import { startInProcess } from '../../support/in-process.js';
import { loadIntoBoth, onBoth, type Pair, sidesOf } from './both.js';

const REALM = 'roles-rights';
const ROLES = [...ADMIN_ROLES.keys()];
const USER = '/users/rights-ada';
const CLIENT = '/clients/rights-shop';
const GROUP = '/groups/rights-staff';

/** Each with the roles on which the two servers differ on purpose. docs/keycloak-admin-api.md has the reasons. */
const CALLS: [method: string, path: string, differing: string[], json?: unknown][] = [
  ['GET', '/users', ['query-users']],
  ['GET', `${USER}/role-mappings`, []],
  ['PUT', USER, [], { firstName: 'Ada' }],
  ['GET', '/groups', ['query-groups']],
  ['GET', `${GROUP}/members`, []],
  ['POST', `${GROUP}/role-mappings/realm`, [], [{ id: 'rights-plain', name: 'plain' }]],
  ['GET', '/roles', ['manage-users']],
  ['GET', '/roles/plain', []],
  ['PUT', '/roles/plain', [], { name: 'plain' }],
  ['GET', '/roles/plain/users', []],
  ['POST', '/roles/plain/composites', [], [{ id: 'rights-clerk' }]],
  ['GET', `${CLIENT}/roles/clerk`, []],
  ['PUT', '/roles-by-id/rights-clerk', [], { name: 'clerk' }],
  ['GET', '/keys', []],
  ['GET', '/events/config', []],
];

let callers: Pair<AdminCall[]>;

beforeAll(async () => {
  const ballast = await startInProcess({ realms: { [REALM]: { keycloakAdminApi: true } } }, 'identity');
  const accounts = ROLES.map((role) => ({
    username: `service-account-${role}`,
    enabled: true,
    serviceAccountClientId: role,
    clientRoles: { 'realm-management': [role] },
  }));
  const robots = ROLES.map((role) => client(role, { secret: SECRET, serviceAccountsEnabled: true }));
  await loadIntoBoth(ballast, {
    realm: REALM,
    enabled: true,
    defaultSignatureAlgorithm: 'ES256',
    clients: [client('shop', { id: 'rights-shop' }), ...robots],
    users: [{ id: 'rights-ada', username: 'ada', enabled: true }, ...accounts],
    groups: [{ id: 'rights-staff', name: 'staff' }],
    roles: {
      realm: [{ id: 'rights-plain', name: 'plain' }],
      client: { shop: [{ id: 'rights-clerk', name: 'clerk' }] },
    },
  } as { realm: string });
  callers = await onBoth(sidesOf(ballast.urls, REALM), ({ urls }) =>
    Promise.all(ROLES.map((role) => adminAs(urls, REALM, role))),
  );
});

test.each(CALLS)('%s %s is open to the same roles', async (method, path, differing, json) => {
  const found: string[] = [];
  for (const [index, role] of ROLES.entries()) {
    const [theirs, ours] = await Promise.all(
      [callers.keycloak, callers.ballast].map((all) => all[index](method, path, json)),
    );
    if (theirs.status !== ours.status) found.push(role);
  }
  expect(found).toEqual(differing);
});

test('manage-users may grant the same admin roles', async () => {
  const boss = ROLES.indexOf('realm-admin');
  const grantable = async (all: AdminCall[]): Promise<string[]> => {
    const { json: held } = await all[boss]('GET', '/users?username=service-account-realm-admin&exact=true');
    const { json: mappings } = await all[boss]('GET', `/users/${held[0].id}/role-mappings`);
    const path = `${USER}/role-mappings/clients/${mappings.clientMappings['realm-management'].id}/available`;
    const { json: available } = await all[ROLES.indexOf('manage-users')]('GET', path);
    return ROLES.filter((role) => available.some(({ name }) => name === role));
  };
  expect(await grantable(callers.ballast)).toEqual(await grantable(callers.keycloak));
});
