import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { REALM, succeed } from '../backup/fixture.js';
import { appsOf, PASSWORD } from '../identity/acme.js';
import { Installation, SECRETS } from '../support/command.js';
import { hangUp } from './signals.js';

const refusal = (code: number, reason: RegExp) => ({ code, stderr: expect.stringMatching(reason) });

test('a lost master key or database is refused, and no new one is made', async () => {
  const installation = await Installation.create({ realms: { acme: REALM } }, {});
  const data = join(installation.folder, 'data');
  const [key, database] = [join(data, 'master.key'), join(data, 'ballast.db')];
  const contents = () => readdirSync(data).map((name) => [name, readFileSync(join(data, name), 'hex')]);
  async function expectRefused(command: string, expected: object): Promise<void> {
    const before = contents();
    expect(await installation.run([command])).toMatchObject(expected);
    expect(contents()).toEqual(before);
  }
  await (await installation.start()).stop();
  await succeed(installation, ['backup', 'nightly']);

  renameSync(key, `${key}.away`);
  for (const command of ['start', 'apply', 'status'])
    await expectRefused(command, refusal(2, /master.key is missing.*Put the file back/));
  expect(await installation.run(['apply', '--dry-run'])).toMatchObject(refusal(2, /Put the file back/));
  renameSync(`${key}.away`, key);

  const lost = refusal(1, /ballast.db is missing or empty.*ballast restore/);
  writeFileSync(database, '');
  await expectRefused('apply', lost);
  for (const name of readdirSync(data)) if (name.startsWith('ballast.db')) rmSync(join(data, name));
  await expectRefused('start', lost);

  await succeed(installation, ['restore', 'nightly']);
  await installation.start();
  expect((await appsOf(installation.urls).shop.passwordGrant('ada', PASSWORD)).status).toBe(200);
});

test.each(['', '\n \n', '\uFEFF', '# realms:\n#   acme: {}\n', '---\n', 'null', 'realms:\ngateway:\n'])(
  'a file of %j is refused, whoever reads it',
  async (text) => {
    const { file } = await Installation.create();
    writeFileSync(file, text);
    for (const reader of ['all', 'gateway', 'database'] as const)
      expect(() => loadConfig(file, reader, {})).toThrow('the file sets nothing');
  },
);

test('an emptied file changes nothing at a reload or an apply', async () => {
  const installation = await Installation.create({ realms: { acme: REALM } });
  const program = await installation.start();
  writeFileSync(installation.file, '# Generated.\n');
  expect(await hangUp(program)).toMatch(/the file sets nothing.*not reloaded/);
  expect(await installation.run(['apply', '--prune'])).toMatchObject(refusal(2, /the file sets nothing/));
  expect((await appsOf(installation.urls).shop.passwordGrant('ada', PASSWORD)).status).toBe(200);
});

test('a master key that is removed while Ballast runs is critical, until it is back', async () => {
  const installation = await Installation.create({}, { BALLAST_ADMIN_TOKEN: SECRETS.BALLAST_ADMIN_TOKEN });
  const key = join(installation.folder, 'data', 'master.key');
  await installation.start();
  renameSync(key, `${key}.away`);
  const status = async () => (await installation.run(['status'])).stdout;
  await expect.poll(status, { timeout: 20_000 }).toMatch(/CRITICAL.*master.key/);
  renameSync(`${key}.away`, key);
  await expect.poll(status, { timeout: 20_000 }).not.toContain('master.key');
});
