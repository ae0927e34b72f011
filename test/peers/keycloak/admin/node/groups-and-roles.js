import { asUser, inOrder, NOBODY, names, realm, rolesInToken, step } from './steps.js';

const paths = (groups) => groups.flatMap(({ path, subGroups = [] }) => [path, ...paths(subGroups)]);
const tree = (groups) => paths(groups).join();

async function makeRealmRoles({ roles }) {
  const attributes = { tier: ['gold'] };
  await step('create a role', () => roles.create({ name: 'reader', description: 'Reads', attributes }));
  await step('create a role with a space', () => roles.create({ name: 'chief editor' }));
  await step('refused: the same role', () => roles.create({ name: 'reader' }));
  await step('refused: read an unknown role', () => roles.findOneByName({ name: 'nothing' }));
  const reader = await step('read a role', () => roles.findOneByName({ name: 'reader' }));
  await step('edit a role', () => roles.updateByName({ name: 'reader' }, { ...reader, description: 'Reads all' }));
  await step('read a role by id', () => roles.findOneById({ id: reader.id }));
  const chief = await step('read the role with a space', () => roles.findOneByName({ name: 'chief editor' }));
  await step('rename a role', () => roles.updateById({ id: chief.id }, { ...chief, name: 'editor' }));
  const editor = await step('read the renamed role', () => roles.findOneByName({ name: 'editor' }));
  await step('list roles', () => roles.find());
  await step('search roles', () => roles.find({ search: 'ead', briefRepresentation: false }));
  await step('page roles', () => roles.find({ first: 1, max: 2 }), inOrder);
  return { reader, editor };
}

async function makeClientRoles({ clients }, id) {
  await step('create a client role', () => clients.createRole({ id, name: 'publish', description: 'Publishes' }));
  await step('create another client role', () => clients.createRole({ id, name: 'archive' }));
  await step('refused: the same client role', () => clients.createRole({ id, name: 'publish' }));
  const role = { id, roleName: 'publish' };
  await step('edit a client role', () => clients.updateRole(role, { name: 'publish', description: 'Goes live' }));
  await step('list client roles', () => clients.listRoles({ id }));
  const publish = await step('read a client role', () => clients.findRole(role));
  const archive = await step('read another client role', () => clients.findRole({ id, roleName: 'archive' }));
  return { publish, archive };
}

async function compose({ roles }, { app, editor, reader, publish, archive }) {
  const id = editor?.id;
  await step('add composites', () => roles.createComposite({ roleId: id }, [reader, publish, archive]));
  await step('refused: an unknown composite', () => roles.createComposite({ roleId: id }, [{ id: NOBODY }]));
  await step('remove a composite', () => roles.delCompositeRoles({ id }, [archive]));
  await step('list composites', () => roles.getCompositeRoles({ id }));
  await step('list realm composites', () => roles.getCompositeRolesForRealm({ id }), names);
  await step('list client composites', () => roles.getCompositeRolesForClient({ id, clientId: app }), names);
  await step('read a composite role', () => roles.findOneById({ id }));
}

async function makeGroups({ groups, realms }) {
  const staff = await step('create a group', () => groups.create({ name: 'staff', attributes: { site: ['Leeds'] } }));
  const guests = await step('create another group', () => groups.create({ name: 'guests' }));
  await step('refused: the same group', () => groups.create({ name: 'staff' }));
  const desk = await step('create a child', () => groups.createChildGroup(staff, { name: 'desk' }));
  await step('refused: the same child', () => groups.createChildGroup(staff, { name: 'desk' }));
  const night = await step('create a grandchild', () => groups.createChildGroup(desk, { name: 'night shift' }));
  await step('edit a group', () => groups.update(desk, { name: 'news desk', attributes: { floor: ['2'] } }));
  await step('read a group', () => groups.findOne(desk));
  await step('refused: read an unknown group', () => groups.findOne({ id: NOBODY }));
  await step('list groups', () => groups.find());
  await step('list groups in full', () => groups.find({ briefRepresentation: false, first: 1, max: 1 }));
  await step('search groups', () => groups.find({ search: 'night' }));
  await step('search groups exactly', () => groups.find({ search: 'news desk', exact: true }), tree);
  await step('search groups by attribute', () => groups.find({ q: 'site:Leeds' }), tree);
  await step('count groups', () => groups.count());
  await step('count top groups', () => groups.count({ top: true }));
  await step('list children', () => groups.listSubGroups({ parentId: staff.id }));
  await step('read by path', () => realms.getGroupByPath({ realm, path: 'staff/news desk' }));
  await step('refused: an unknown path', () => realms.getGroupByPath({ realm, path: 'nowhere' }));
  await step('move a group', () => groups.updateChildGroup(guests, { ...night, name: 'night shift' }));
  await step(
    'read the moved group',
    () => groups.findOne(night),
    (group) => group.path,
  );
  await step('move a group to the top', () => groups.updateRoot({ ...night, name: 'night shift' }));
  await step('list the top groups', () => groups.find(), tree);
  await step('add a default group', () => realms.addDefaultGroup({ realm, ...guests }));
  await step('list default groups', () => realms.getDefaultGroups({ realm }));
  await step('remove a default group', () => realms.removeDefaultGroup({ realm, ...guests }));
  return { staff, desk };
}

/** Users and groups have the same calls. */
async function mapRoles(kind, holders, holder, { app, editor, archive }) {
  const ofApp = { ...holder, clientUniqueId: app };
  await step(`${kind}: add realm roles`, () => holders.addRealmRoleMappings({ ...holder, roles: [editor] }));
  await step(`${kind}: add client roles`, () => holders.addClientRoleMappings({ ...ofApp, roles: [archive] }));
  const unknown = [{ id: NOBODY, name: 'nothing' }];
  await step(`refused: ${kind}: an unknown role`, () => holders.addRealmRoleMappings({ ...holder, roles: unknown }));
  await step(`${kind}: all mappings`, () => holders.listRoleMappings(holder));
  for (const list of ['', 'Available', 'Composite']) {
    await step(`${kind}: list${list} realm roles`, () => holders[`list${list}RealmRoleMappings`](holder), names);
    await step(`${kind}: list${list} client roles`, () => holders[`list${list}ClientRoleMappings`](ofApp), names);
  }
}

async function unmapRoles(kind, holders, holder, { app, editor, archive }) {
  const ofApp = { ...holder, clientUniqueId: app };
  await step(`${kind}: remove realm roles`, () => holders.delRealmRoleMappings({ ...holder, roles: [editor] }));
  await step(`${kind}: remove client roles`, () => holders.delClientRoleMappings({ ...ofApp, roles: [archive] }));
  await step(`${kind}: no mapping is left`, () => holders.listRoleMappings(holder));
}

export async function manageGroupsAndRoles(admin) {
  const { users, groups, roles, clients } = admin;
  const app = (await step('find the client', () => clients.find({ clientId: 'app' }), names))?.[0].id;
  const user = { id: (await step('find a member', () => users.find({ username: 'trusting' }), names))?.[0].id };
  const made = { app, ...(await makeRealmRoles(admin)), ...(await makeClientRoles(admin, app)) };
  await compose(admin, made);
  const { staff, desk } = await makeGroups(admin);
  const signIn = (name) => step(name, () => asUser('trusting', undefined, 'app'), rolesInToken);

  await mapRoles('user', users, user, made);
  await step("list a role's users", () => roles.findUsersWithRole({ name: 'editor' }));
  await step("list a client role's users", () => clients.findUsersWithRole({ id: app, roleName: 'archive' }), names);
  await signIn('a token has the roles');
  await unmapRoles('user', users, user, made);

  await mapRoles('group', groups, staff, made);
  // The client has no method for this one.
  const groupsWith = roles.makeRequest({ method: 'GET', path: '/roles/{name}/groups', urlParamKeys: ['name'] });
  await step("list a role's groups", () => groupsWith({ name: 'editor' }));
  await step('join a group', () => users.addToGroup({ ...user, groupId: desk.id }));
  await step('refused: join an unknown group', () => users.addToGroup({ ...user, groupId: NOBODY }));
  await step("list a user's groups", () => users.listGroups(user));
  await step("count a user's groups", () => users.countGroups(user));
  await step('list members', () => groups.listMembers(desk));
  await step('a parent has no members', () => groups.listMembers(staff));
  await step('roles come through groups', () => users.listCompositeRealmRoleMappings(user), names);
  await signIn("a token has the groups' roles");
  await step('leave a group', () => users.delFromGroup({ ...user, groupId: desk.id }));
  await signIn('a token has no roles');
  await unmapRoles('group', groups, staff, made);

  await step('delete a group', () => groups.del(staff));
  await step('refused: its child is gone', () => groups.findOne(desk));
  await step('delete a role', () => roles.delByName({ name: 'reader' }));
  await step('delete a client role', () => clients.delRole({ id: app, roleName: 'publish' }));
  await step('no composite is left', () => roles.getCompositeRoles({ id: made.editor.id }));
  await step('delete a role by id', () => roles.delById({ id: made.editor.id }));
  await step('refused: delete a role twice', () => roles.delByName({ name: 'editor' }));
}
