import { generateKeyPairSync } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { App, admin } from '../support/app.js';
import { Installation } from '../support/command.js';
import { type InProcess, serveInProcess, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import {
  appOf,
  BOTH,
  claimsOf,
  client,
  exportFile,
  findUser,
  PASSWORD,
  realm,
  runImport,
  SECRET,
  user,
  waysIn,
  writeFiles,
} from './exports.js';

const NOTHING = { users: 0, clients: 0, roles: 0, groups: 0, keys: 0, factors: 0, links: 0, secrets: 0 };

let ballast: InProcess;
const run = (data: unknown, args?: string[], variables?: object) =>
  runImport(ballast.installation, exportFile(data), args, variables);

beforeAll(async () => {
  ballast = await startInProcess({
    realms: {
      declared: {
        tokens: { accessTtl: '77s' },
        roles: ['staff'],
        users: [{ username: 'bob', email: 'bob@acme.test', password: 'his own' }],
        clients: { app: { secret: SECRET, grants: ['password', 'client_credentials'] } },
      },
      clash: { roles: ['app:admin'] },
    },
  });
});

test("a folder's realms get the users of their own files, and --realm takes one", async () => {
  const folder = writeFiles({
    'one-realm.json': realm('one', { users: null }),
    'one-users-0.json': { realm: 'one', users: [user('ada')] },
    'one-users-1.json': { realm: 'one', users: [user('bob')] },
    'one-federated-users-0.json': { realm: 'one', federatedUsers: [{ id: 'f:1:cat' }] },
    'two-realm.json': `\uFEFF${JSON.stringify(realm('two', { users: [user('dan')] }))}`,
    'README.md': 'not an export',
  });
  const reports = await runImport(ballast.installation, folder, ['--realm', 'one']);
  expect(Object.keys(reports)).toEqual(['one']);
  expect(reports.one).toMatchObject({
    added: { users: 2 },
    items: { directory_left_out: [expect.stringContaining('(1)')] },
  });
  expect((await runImport(ballast.installation, folder)).two.added.users).toBe(1);
  expect(await waysIn(appOf(ballast.urls, 'one'), 'bob')).toEqual(BOTH);
  expect(await waysIn(appOf(ballast.urls, 'two'), 'bob')).toEqual([]);
});

test("placeholders read the environment, but not Ballast's secrets, and not from what users typed", async () => {
  const exported = realm('${REALM}', {
    clients: [client('${env.CLIENT}', { secret: '${UNSET:app-secret}', name: '${client_app}' })],
    users: [
      user('ada', {
        firstName: '${QUOTED}',
        lastName: '${BALLAST_SECRET}',
        clientRoles: { '${CLIENT}': ['${role_x}'] },
      }),
      user('eve', { firstName: '${QUOTED}', createdTimestamp: 1 }),
      user('bob', { credentials: [{ type: 'password', value: '${BOB}' }] }),
    ],
  });
  const variables = { REALM: 'filled', CLIENT: 'app', QUOTED: 'a "b" $& ${REALM}', role_x: 'admin' };
  const { filled } = await run(exported, [], variables);
  expect(await claimsOf(appOf(ballast.urls, 'filled'))).toMatchObject({
    given_name: variables.QUOTED,
    family_name: '${BALLAST_SECRET}',
    resource_access: { app: { roles: ['${role_x}'] } },
  });
  expect((await findUser(ballast.urls, 'filled', 'eve')).firstName).toBe('${QUOTED}');
  expect(filled.items.user_left_out).toEqual(['bob (${BOB} is not set)']);

  await run(exported, [], { ...variables, BOB: PASSWORD });
  expect(await waysIn(appOf(ballast.urls, 'filled'), 'bob')).toEqual(BOTH);
});

test('a second import adds what is missing, and keeps every change', async () => {
  const users = [user('ada', { realmRoles: ['admin'] }), user('bob'), user('cat', { id: 'cat', totp: true })];
  const exported = realm('again', { users, clients: [client('app'), client('masked', { secret: '**********' })] });
  await run(exported);
  const change = async (method: string, name: string, json?: object) =>
    admin(ballast.urls, method, `/realms/again/users/${(await findUser(ballast.urls, 'again', name)).id}`, json);
  await change('PATCH', 'ada', { username: 'lovelace', password: 'her new one', roles: [] });
  await change('DELETE', 'bob');
  await change('PATCH', 'cat', { secondFactors: [] });
  expect((await run(exported)).again).toMatchObject({ added: NOTHING, present: { users: 3, clients: 2 } });

  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const { again } = await run({
    ...exported,
    enabled: false,
    privateKey: privateKey.export({ type: 'pkcs1', format: 'pem' }),
    users: [...users, user('dan')],
    clients: [client('app', { secret: 'another' }), client('masked')],
  });
  expect(again.added).toEqual({ ...NOTHING, users: 1, secrets: 1 });
  expect([again.items.second_factor, again.items.stricter_in_export]).toEqual([undefined, undefined]);
  const app = appOf(ballast.urls, 'again');
  const listed = (await admin(ballast.urls, 'GET', '/realms/again/users')).json.items;
  expect(listed.map(({ username, roles }) => [username, roles])).toEqual([
    ['cat', []],
    ['dan', []],
    ['lovelace', []],
  ]);
  expect(await waysIn(app, 'lovelace', 'her new one')).toEqual(BOTH);
  await expect.poll(() => waysIn(appOf(ballast.urls, 'again', 'masked'), 'cat')).toEqual(BOTH);
});

test('what the config file declared stays on top, and its users are never merged', async () => {
  const { declared } = await run(
    realm('declared', {
      accessTokenLifespan: 60,
      ssoSessionIdleTimeout: 900,
      roles: { realm: [{ name: 'staff', composites: { realm: ['reader'] } }] },
      clients: [client('app', { secret: 'the old one', serviceAccountsEnabled: true })],
      users: [
        user('ada', { realmRoles: ['staff'] }),
        user('Bob', { realmRoles: ['admin'] }),
        user('bob@acme.test'),
        user('robert', { email: 'bob@acme.test' }),
        user('robot', { id: 'robot', serviceAccountClientId: 'app', enabled: false }),
      ],
    }),
  );
  expect(declared.items).toMatchObject({
    service_account: ['app'],
    user_left_out: [
      'bob (another user in Ballast has this name)',
      'bob@acme.test (another user in Ballast has this name)',
      'robert (another user in Ballast has this email address)',
    ],
  });
  const app = new App(ballast.urls, 'declared', 'app', SECRET);
  await expect.poll(async () => (await claimsOf(app)).realm_access).toEqual({ roles: ['reader', 'staff'] });
  expect((await app.passwordGrant('bob', 'his own')).json.expires_in).toBe(77);
  expect((await findUser(ballast.urls, 'declared', 'bob')).roles).toEqual([]);
  expect((await app.post('token', { grant_type: 'client_credentials' })).json).not.toHaveProperty('access_token');
});

test('a realm that cannot be written whole is not written at all', async () => {
  const users = [user('ada', { id: 'same' }), user('robot', { id: 'same', serviceAccountClientId: 'app' })];
  const late = realm('late', { users, clients: [client('app', { serviceAccountsEnabled: true })] });
  expect(await ballast.installation.run(['import', 'keycloak', exportFile([realm('early'), late])])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(
      'Imported early. Stopped at late: The service account robot has the id of another user.\n',
    ),
  });
  expect((await admin(ballast.urls, 'GET', '/realms/late/users')).status).toBe(404);

  await expect(run(realm('clash', { roles: { client: { app: [{ name: 'admin' }] } } }))).rejects.toThrow(
    'names one role',
  );
  expect(await findUser(ballast.urls, 'clash', 'ada')).toBeUndefined();
});

test('a dry run reports what the import then does, and writes nothing', async () => {
  const dryRunWriting = await run(realm('dry'), ['--dry-run']);
  expect((await admin(ballast.urls, 'GET', '/realms/dry/users')).status).toBe(404);
  expect(await run(realm('dry'))).toEqual(dryRunWriting);
});

test('a first dry run makes no database or key, and its report is short', async () => {
  const installation = await Installation.create({}, {});
  const users = Array.from({ length: 12 }, (_, index) => user(`user${index}`, { totp: true }));
  const { stdout } = await installation.run(['import', 'keycloak', exportFile(realm('acme', { users })), '--dry-run']);
  expect(stdout).toMatch(
    /^Realm acme: would add 12 users, 1 client, 25 roles\.\n\d things? to settle .*\n\nBlocks the move:\n- Users who/,
  );
  expect(stdout).toContain('      user9 (otp)\n      and 2 more; --json lists all\n  Once you know');
  expect(stdout).toMatch(/Nothing was written\.\n$/);
  expect(readdirSync(installation.folder)).toEqual(['ballast.yaml']);
});

describeWith(['postgresql'], 'on PostgreSQL', () => {
  test('a dry run leaves the database empty, and two imports at once add each user once', async () => {
    const postgres = await Postgres.start();
    const database = await postgres.createDatabase();
    const installation = await Installation.create({ database });
    const file = exportFile(realm('acme', { users: [user('ada', { attributes: { note: 'a\0b' } })] }));
    await runImport(installation, file, ['--dry-run']);
    const tables = "SELECT * FROM pg_tables WHERE schemaname = 'public'";
    expect((await postgres.query(new URL(database).pathname.slice(1), tables)).rows).toEqual([]);

    await serveInProcess(installation);
    const reports = await Promise.all([runImport(installation, file), runImport(installation, file)]);
    expect(reports.map(({ acme }) => acme.added.users).sort()).toEqual([0, 1]);
    expect(await waysIn(appOf(installation.urls, 'acme'))).toEqual(BOTH);
  });
});
