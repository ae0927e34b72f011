import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { Installation } from '../support/command.js';
import { serveInProcess } from '../support/in-process.js';
import { ADA, apiOf, applying, ES256, PUBLIC, signIn } from './fixture.js';

const FIRST = {
  ...ES256,
  displayName: 'Acme',
  roles: ['staff'],
  clients: { app: PUBLIC, old: {}, shop: { secret: 'hidden-one' } },
  mail: { url: 'smtp://localhost', from: 'a@acme.test', user: 'acme', password: 'hidden-two' },
  users: [ADA],
};
const SECOND = {
  tokens: { algorithm: 'ES256', accessTtl: '10m' },
  look: { logo: 'data:image/png;base64,aGlkZGVu' },
  roles: ['staff', { name: 'admin', includes: ['staff'] }],
  groups: [{ name: 'eng', roles: ['admin'] }],
  clients: { app: PUBLIC, shop: { secret: 'hidden-three', accessTtl: '90s' } },
  mail: { ...FIRST.mail, password: 'hidden-four' },
  users: [ADA, { username: 'bob', groups: ['eng'] }],
};
const DIFFERENCE = `~ realm acme
    ~ tokens.accessTtl: 5m → 10m
    + look.logo: added
    ~ mail: changed
    - displayName: Acme
    ~ client shop
        ~ secret: changed
        + accessTtl: 90s
    - client old: disabled
    + role admin
        + includes: [staff]
    + group eng
        + roles: [admin]
    + user bob
`.split('\n');

test('a dry run shows the lines that applying does, and a running node and its operator keep their say', async () => {
  const installation = await Installation.create({ realms: { acme: FIRST } });
  await serveInProcess(installation);
  const dry = await applying(installation, { realms: { acme: SECOND } }, '--dry-run');
  expect(dry.stdout.split('\n').slice(0, DIFFERENCE.length).sort()).toEqual(DIFFERENCE.toSorted());
  const json = await installation.run(['apply', '--dry-run', '--json']);
  expect(JSON.parse(json.stdout).realms[0].changes[0].settings).toContainEqual({ key: 'mail', action: 'changed' });
  expect(json.stdout).not.toMatch(/hidden|aGlkZGVu|password-of/);
  expect((await signIn(installation)).json.expires_in).toBe(300);

  const real = await installation.run(['apply']);
  expect([real.code, real.stdout]).toEqual([0, dry.stdout.replace(/Would change.*/s, 'Changed 1 realm.\n')]);
  await expect.poll(async () => (await signIn(installation)).json.expires_in).toBe(600);
  expect((await installation.run(['apply'])).stdout).toBe('Nothing to change.\n');

  await apiOf(installation)('PATCH', '/realms/acme', { enabled: false });
  await applying(installation, { realms: { acme: FIRST } });
  expect((await signIn(installation)).status).toBe(404);
});

test('a dry run makes no database and no key', async () => {
  const installation = await Installation.create({ realms: { acme: FIRST } }, {});
  const { code, stdout } = await installation.run(['apply', '--dry-run']);
  expect([code, readdirSync(installation.folder)]).toEqual([0, ['ballast.yaml']]);
  expect(stdout).toMatch(/^\+ realm acme\n.*\+ client shop\n +\+ secret: added\n.*\+ user ada\n/s);
});

test('a dry run says that a migration is due, and does not run it', async () => {
  const installation = await Installation.create({ realms: { acme: ES256 } });
  await installation.run(['apply']);
  const database = new Sqlite(join(installation.folder, 'data/ballast.db'));
  database.exec('UPDATE installation SET version = 1');
  const { code, stderr } = await installation.run(['apply', '--dry-run']);
  expect([code, stderr]).toEqual([1, expect.stringContaining('migration of the database from format 1')]);
  expect(database.prepare('SELECT version FROM installation').get()).toEqual({ version: 1 });
  database.close();
});

test('a realm that clashes is reported, and the others are applied', async () => {
  const installation = await Installation.create({ realms: { acme: { ...ES256, roles: ['app:pilot'] } } });
  await installation.run(['apply']);
  const realms = { acme: { ...ES256, clients: { app: { roles: ['pilot'] } } }, other: ES256 };
  const { code, stdout } = await applying(installation, { realms });
  expect([code, stdout]).toEqual([1, expect.stringMatching(/\+ realm other.*Could not apply acme: .*names both/s)]);
});
