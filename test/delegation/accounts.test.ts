import { decodeJwt } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { resourceId, resourceKind } from '../../src/realms/kinds/resources.js';
import { userKind } from '../../src/realms/kinds/users.js';
import { firstKey } from '../../src/realms/resources/resource-keys.js';
import { PASSWORD } from '../identity/acme.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import { addTenant, checkPassword, passwordServer, statusCounts } from './tenant.js';

const ADA = { id: 7, email: 'ada@globex.test' };
const ROOT = { username: 'root', email: 'root@globex.test', password: 'the emergency password' };

function accounts(newDatabase: () => Promise<string | undefined>) {
  let ballast: InProcess;
  beforeAll(async () => {
    ballast = await startInProcess({ database: await newDatabase() });
  });

  /** The test may change `people`, as the tenant's own admin would. */
  async function tenantWith(people: Record<string, object>, realm: object = {}) {
    const server = await passwordServer(checkPassword((username) => people[username]));
    const tenant = await addTenant(ballast, [server.url], {}, { roles: ['staff', 'admin', 'auditor'], ...realm });
    const idOf = async (name: string, password?: string) =>
      decodeJwt((await tenant.login(name, password)).json.access_token).sub;
    const user = async (id: string) => (await tenant.api('GET', `/users/${id}`)).json;
    return { ...tenant, server, people, idOf, user };
  }

  test("a user skips the directory's own actions, but one that Ballast lacks keeps them out", async () => {
    const { realm, idOf, login, api } = await tenantWith({ ada: ADA });
    const id = (await idOf('ada')) as string;
    const demand = (...add: string[]) =>
      ballast.writeBehind(realm, (transaction) => transaction.patch(userKind, id, { requiredActions: { add } }));
    await demand('UPDATE_PASSWORD', 'UPDATE_PROFILE', 'UPDATE_EMAIL');
    expect((await login('ada')).status).toBe(200);
    await demand('UPDATE_PHONE_FACTOR');
    expect((await login('ada')).json.error).toBe('invalid_grant');
    await api('PATCH', `/users/${id}`, { requiredActions: [] });
    expect((await login('ada')).status).toBe(200);
  });

  test('the first login makes the account, and each one refreshes it', async () => {
    const profile = { firstName: 'Ada', lastName: 'Byron', roles: ['staff', 'undeclared'], groups: ['/lab'] };
    const { people, idOf, user, users, login } = await tenantWith({
      ada: { ...ADA, ...profile, attributes: { desk: 4 } },
    });
    await login('ada', 'wrong');
    expect(await users()).toEqual([]);
    const id = await idOf('ada');
    expect(await user(id)).toMatchObject({
      ...profile,
      username: 'ada',
      email: ADA.email,
      roles: ['staff'],
      groups: ['lab'],
      attributes: { desk: ['4'] },
      delegated: true,
      passwordAlgorithm: null,
    });

    people.ada = { id: '7', email: 'not an address', lastName: 'Lovelace', roles: ['admin'] };
    expect(decodeJwt((await login('ada')).json.access_token)).toMatchObject({
      sub: id,
      family_name: 'Lovelace',
      realm_access: { roles: ['admin'] },
    });
    expect(await user(id)).toMatchObject({ email: null, firstName: null, groups: [] });
    expect((await user(id)).attributes).toEqual({});
  });

  test("the server's groups go by name, while the realm makes, renames and deletes its own", async () => {
    const { people, api, idOf, user, login } = await tenantWith({ ada: { ...ADA, groups: ['lab'] } });
    const id = await idOf('ada');
    const members = async (group: string) => (await api('GET', `/users?group=${group}`)).json.items.length;
    const roles = async () => decodeJwt((await login('ada')).json.access_token).realm_access?.roles ?? [];
    expect([(await user(id)).groups, await roles()]).toEqual([['lab'], []]);

    await api('POST', '/groups', { name: 'lab', roles: ['staff'] });
    expect([await members('lab'), await roles()]).toEqual([1, ['staff']]);
    await api('DELETE', '/groups/lab');
    expect([(await user(id)).groups, await roles(), (await user(id)).groups]).toEqual([[], [], ['lab']]);
    await api('POST', '/groups', { name: 'lab', roles: ['auditor'] });
    expect([await members('lab'), await roles()]).toEqual([1, ['auditor']]);

    await api('PATCH', '/groups/lab', { name: 'works' });
    expect([(await user(id)).groups, await roles(), (await user(id)).groups]).toEqual([['works'], [], ['lab']]);
    await api('PATCH', '/groups/works', { name: 'lab' });
    expect([await roles(), await members('lab')]).toEqual([['auditor'], 1]);
    people.ada = ADA;
    expect([await roles(), (await user(id)).groups]).toEqual([[], []]);
  });

  test('a renamed group that is being deleted does not turn into the group that has its first name', async () => {
    const { realm, api, idOf, user } = await tenantWith({ ada: { ...ADA, groups: ['guests'] } });
    await api('POST', '/groups', { name: 'admins' });
    await api('PATCH', '/groups/admins', { name: 'guests' });
    await api('POST', '/groups', { name: 'admins', roles: ['admin'] });
    const id = await idOf('ada');
    expect((await user(id)).groups).toEqual(['guests']);
    // The deletion has committed, and has yet to take the group from its members.
    await ballast.writeBehind(realm, (transaction) =>
      transaction.delete(resourceKind, resourceId('groups', firstKey('admins'))),
    );
    await expect.poll(async () => (await user(id)).groups).toEqual([]);
  });

  test.each([ADA, {}])('parallel first logins make one account: %o', async (ada) => {
    const { server, login, users } = await tenantWith({ ada });
    server.hang();
    const logins = Promise.all(Array.from({ length: 10 }, () => login('ada')));
    await expect.poll(() => server.asked.length).toBe(10);
    server.release();
    expect(statusCounts(await logins)).toEqual({ 200: 10 });
    expect(await users()).toHaveLength(1);
  });

  test('Ada, ada and her address are one account with one count of failures', async () => {
    const { idOf, verdict, server } = await tenantWith({ ada: ADA }, { lockout: { failures: 3 } });
    const names = ['Ada', 'ada', 'ADA@globex.test'];
    const id = await idOf('ada');
    for (const name of names) expect(await idOf(name)).toBe(id);
    for (const name of names) expect(await verdict(name, 'wrong')).toBe('wrong_password');
    for (const name of names) expect(await verdict(name)).toBe('locked_out');
    expect(server.names()).toEqual(Array(7).fill('ada'));
  });

  test('a first login by address leads to the same account as the name', async () => {
    const { idOf, users } = await tenantWith({ ada: ADA, [ADA.email]: ADA });
    expect(await idOf(ADA.email)).toBe(await idOf('ada'));
    expect(await users()).toMatchObject([{ username: 'ada', email: ADA.email }]);
  });

  test('the same person in two realms has two ids', async () => {
    const [first, second] = [await tenantWith({ ada: ADA }), await tenantWith({ ada: ADA })];
    expect(await first.idOf('ada')).not.toBe(await second.idOf('ada'));
  });

  test('a renamed user stays the same user', async () => {
    const { idOf, users } = await tenantWith({ ada: ADA, countess: ADA });
    const id = await idOf('ada');
    expect(await idOf('countess')).toBe(id);
    expect(await users()).toMatchObject([{ id, username: 'countess' }]);
  });

  test('a reused name is a new user, and its last holder can still sign in by address', async () => {
    const { people, idOf, user, api } = await tenantWith({ ada: ADA });
    const first = await idOf('ada');
    await api('PATCH', `/users/${first}`, { roles: ['admin'] });
    Object.assign(people, { ada: { id: 8 }, countess: ADA, [ADA.email]: ADA });
    const second = await idOf('ada');
    expect(second).not.toBe(first);
    expect(await user(second)).toMatchObject({ username: 'ada', roles: [] });

    expect(await idOf(ADA.email)).toBe(first);
    expect(await idOf('countess')).toBe(first);
    expect(await user(first)).toMatchObject({ username: 'countess', roles: ['admin'] });
  });

  test('a server that starts or stops giving ids keeps its accounts', async () => {
    const { people, idOf } = await tenantWith({ ada: {} });
    const id = await idOf('ada');
    for (const ada of [ADA, {}]) {
      people.ada = ada;
      expect(await idOf('ada')).toBe(id);
    }
    people.ada = { id: 8 };
    expect(await idOf('ada')).not.toBe(id);
  });

  test('a deleted user comes back with a new id, and without the old sessions', async () => {
    const { idOf, api, login, shop } = await tenantWith({ ada: ADA });
    const { refresh_token } = (await login('ada')).json;
    const ids = new Set();
    for (let round = 0; round < 3; round++) {
      const id = await idOf('ada');
      ids.add(id);
      expect((await api('DELETE', `/users/${id}`)).status).toBe(204);
    }
    expect(ids.add(await idOf('ada')).size).toBe(4);
    expect((await shop.refresh(refresh_token)).status).toBe(400);
  });

  test("an operator's roles and attributes outlive the server's", async () => {
    const { people, idOf, user, api } = await tenantWith({ ada: { roles: ['staff'], attributes: { desk: '4' } } });
    const id = await idOf('ada');
    await api('PATCH', `/users/${id}`, { roles: ['staff', 'auditor'], attributes: { plan: 'gold' } });
    people.ada = { roles: ['admin'] };
    await idOf('ada');
    const { roles, attributes } = await user(id);
    expect({ roles, attributes }).toEqual({ roles: ['admin', 'auditor'], attributes: { plan: ['gold'] } });
  });

  test('an operator cannot give a delegated user a password or another name', async () => {
    const { idOf, api } = await tenantWith({ ada: ADA });
    const id = await idOf('ada');
    for (const change of [{ password: 'a local password' }, { username: 'eve' }]) {
      expect(await api('PATCH', `/users/${id}`, change)).toMatchObject({
        status: 409,
        json: { code: 'delegated_user' },
      });
    }
  });

  test('a user who is disabled in Ballast stays out, under any name', async () => {
    const { people, idOf, api, verdict } = await tenantWith({ ada: ADA, countess: ADA });
    await api('PATCH', `/users/${await idOf('ada')}`, { enabled: false });
    expect([await verdict('ada'), await verdict('countess')]).toEqual(['disabled', 'disabled']);
    people.countess = {};
    expect(await verdict('countess')).toBe('disabled');
  });

  test('a user who is disabled while the server thinks gets no session', async () => {
    const { server, idOf, api, login } = await tenantWith({ ada: ADA });
    const id = await idOf('ada');
    server.hang();
    const waiting = login('ada');
    await expect.poll(() => server.asked.length).toBe(2);
    await api('PATCH', `/users/${id}`, { enabled: false });
    server.release();
    expect((await waiting).status).toBe(400);
  });

  test('a local user is never taken over, by name, address or id', async () => {
    const { server, people, idOf, user, verdict } = await tenantWith({ root: {}, [ROOT.email]: {} }, { users: [ROOT] });
    const rootId = await idOf('root', ROOT.password);
    const before = await user(rootId);
    expect([await verdict('Root'), await verdict(ROOT.email)]).toEqual(['wrong_password', 'wrong_password']);
    expect(server.asked).toEqual([]);

    people.eve = { id: rootId, username: 'root', email: ROOT.email };
    expect(await user(await idOf('eve'))).toMatchObject({ username: 'eve', email: null, delegated: true });
    expect(await user(rootId)).toEqual(before);
  });

  test('a local user made while the server thinks keeps the name', async () => {
    const { server, api, verdict, users } = await tenantWith({ root: {} });
    server.hang();
    const waiting = verdict('root', PASSWORD);
    await expect.poll(() => server.asked.length).toBe(1);
    await api('POST', '/users', ROOT);
    server.release();
    expect(await waiting).toBe('name_taken');
    expect(await users()).toMatchObject([{ username: 'root', delegated: false }]);
  });

  test("a user who claims another's address does not get it", async () => {
    const { idOf, user } = await tenantWith({ ada: ADA, mallory: { ...ADA, id: 8 } });
    const [ada, mallory] = [await idOf('ada'), await idOf('mallory')];
    expect([(await user(mallory)).email, await idOf(ADA.email)]).toEqual([null, ada]);
  });

  test("one user's unusable record does not open the breaker for the others", async () => {
    const { login } = await tenantWith({ ada: ADA, odd: { groups: [7] } });
    for (let tries = 0; tries < 12; tries++) expect((await login('odd')).status).toBe(503);
    expect((await login('ada')).status).toBe(200);
  });

  test('a local user signs in while more logins hang than the database has connections', async () => {
    const { server, burst, verdict } = await tenantWith({}, { users: [ROOT] });
    server.hang();
    const waiting = burst(60);
    await expect.poll(() => server.asked.length).toBe(60);
    expect(await verdict('root', ROOT.password)).toBe('accepted');
    server.release();
    expect(statusCounts(await waiting)).toEqual({ 400: 60 });
  });
}

describe('on SQLite', () => accounts(async () => undefined));

describeWith(['postgresql'], 'on PostgreSQL', () => accounts(async () => (await Postgres.start()).createDatabase()));
