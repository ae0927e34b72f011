// Manages a realm with @keycloak/keycloak-admin-client, as a user and as a service account.
import { manageClients } from './clients.js';
import { manageGroupsAndRoles } from './groups-and-roles.js';
import { manageRealm } from './realm.js';
import { asService, asUser, claims, inOrder, step } from './steps.js';
import { manageUsers } from './users.js';

const who = claims('azp');
const person = await step('sign in as a user', () => asUser('boss'), who);
const service = await step('sign in as a service account', () => asService('provisioner'), who);

const viewer = await step('sign in as a viewer', () => asUser('viewer'), who);
await step('viewer lists users', () => viewer.users.find({ username: 'boss' }), inOrder);
await step('refused: viewer makes a user', () => viewer.users.create({ username: 'mallory' }));
await step('refused: viewer lists clients', () => viewer.clients.find());
await step('use admin-cli without rights', () => asUser('trusting'), who);
const nobody = await step('sign in without rights', () => asUser('careless', undefined, 'app'), who);
await step('refused: no rights', () => nobody.users.find());
nobody?.setAccessToken('no-token');
await step('refused: no token', () => nobody.users.find());

await manageUsers(service);
await manageGroupsAndRoles(person);
await manageClients(service);
await manageRealm(service);
