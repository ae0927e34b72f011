// Makes a tenant's realm, fills it and deletes it, as an operator.
import KcAdminClient from '@keycloak/keycloak-admin-client';
import { inOrder, PASSWORD, rolesInToken, signIn, step } from './steps.js';

const { PUBLIC_SERVER, TENANT: realm } = process.env;
const operator = JSON.parse(process.env.OPERATOR);

const admin = await signIn(operator);

const tenant = {
  realm,
  enabled: true,
  displayName: 'A tenant',
  roles: { realm: [{ name: 'owner' }] },
  clients: [{ clientId: 'app', publicClient: true, directAccessGrantsEnabled: true, standardFlowEnabled: false }],
};
await step('create a realm', () => admin.realms.create(tenant));
await step('refused: the same realm', () => admin.realms.create(tenant));

// In Keycloak the right to manage a realm is a role, which an earlier token lacks.
admin.setAccessToken((await signIn(operator)).accessToken);
await step(
  'read the realm',
  () => admin.realms.findOne({ realm }),
  ({ displayName, enabled }) => ({ displayName, enabled }),
);

const owner = { username: 'olive', email: 'olive@example.test', firstName: 'Olive', lastName: 'Owner', enabled: true };
const credentials = [{ type: 'password', value: PASSWORD }];
const user = await step('create its owner', () => admin.users.create({ realm, ...owner, credentials }));
const role = await step('read its role', () => admin.roles.findOneByName({ realm, name: 'owner' }));
await step('give the role', () => admin.users.addRealmRoleMappings({ realm, ...user, roles: [role] }));
await step('list its users', () => admin.users.find({ realm }), inOrder);

const app = new KcAdminClient({ baseUrl: PUBLIC_SERVER, realmName: realm });
const login = { grantType: 'password', clientId: 'app', username: 'olive', password: PASSWORD };
await step('the owner signs in', () => app.auth(login), rolesInToken);

await step('delete the realm', () => admin.realms.del({ realm }));
await step('refused: read the deleted realm', () => admin.realms.findOne({ realm }));
