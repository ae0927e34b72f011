import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FORMAT } from '../../src/store/migrations.js';
import { enrolApp, follow, titleOf } from '../accounts/fixture.js';
import { appsOf, INVALID_GRANT, PASSWORD, usersNamed } from '../identity/acme.js';
import { loadReleased, releasedFile } from '../store/released.js';
import { admin, browserFor } from '../support/app.js';
import { Installation, SECRETS } from '../support/command.js';
import { onEachEngine, type TestDatabase } from '../support/databases.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { MailServer, refusal } from '../support/mail-server.js';
import { configFor, pad, REALM, rowsIn, sqliteOf, succeed } from './fixture.js';

test("after a restore of last night's backup, all that was issued is dead, at a running gateway too", async () => {
  const mail = await MailServer.start();
  const acme = { ...REALM, users: usersNamed('ada', 'bob', 'eve'), secondFactor: { trustDevice: '30d' } };
  const config = { mail: { url: mail.url, from: 'login@acme.test' }, realms: { acme } };
  const identity = await Installation.create(config);
  const running = await identity.start('--role', 'identity');
  const routes = [{ path: '/', upstream: await serveEcho(), realm: 'acme', clients: ['shop'] }];
  const gateway = await startInProcess({ gateway: { identity: identity.urls.management, routes } }, 'gateway');
  const atGateway = async (token: string) => (await send(gateway.urls.gateway, { headers: bearer(token) })).status;
  const { shop } = appsOf(identity.urls);
  const browser = () => browserFor(identity.urls);
  async function askForReset(username: string) {
    const own = browser();
    await own.submit(await follow(own, await own.open(shop.authorizationUrl()), 'Forgot'), { username });
  }

  const before = (await shop.passwordGrant('ada', PASSWORD)).json;
  const device = browser();
  const signInOnDevice = () => device.signIn(shop.authorizationUrl({ prompt: 'login' }), 'bob', PASSWORD);
  const { authenticator } = await enrolApp(shop, 'bob');
  await device.submit(await signInOnDevice(), { code: authenticator.code(), trust: 'on' });
  expect((await signInOnDevice()).headers.location).toContain('code=');
  await askForReset('ada');
  const { link } = await mail.next('ada@acme.test');
  mail.beforeAccepting = () => Promise.reject(refusal(451, 'not now'));
  await askForReset('eve');
  const database = sqliteOf(identity);
  await expect
    .poll(() => database.sql("SELECT 1 FROM jobs WHERE id LIKE 'mail/reset%' AND last_error > ''"))
    .toHaveLength(1);
  await database.sql(
    `INSERT INTO jobs VALUES ('acme', 'waiting', 'mail-request', '""', 0, 'ready', ${2 ** 50}, 0, NULL, '')`,
  );

  await succeed(identity, ['backup', 'night']);
  const after = (await shop.passwordGrant('ada', PASSWORD)).json;
  await expect.poll(() => atGateway(before.access_token)).toBe(200);
  await running.stop();
  identity.configure({ ...config, dataDir: 'restored' });
  await succeed(identity, ['restore', 'night']);
  const restored = sqliteOf(identity, 'restored');
  expect(await restored.sql("SELECT id FROM jobs WHERE type = 'mail-request'")).toEqual([]);
  expect(await restored.sql('SELECT writer FROM installation')).not.toEqual(
    await database.sql('SELECT writer FROM installation'),
  );
  // The backup may have caught the letter in the middle of an attempt.
  await restored.sql("UPDATE jobs SET run_at = 0 WHERE state = 'ready'");
  mail.beforeAccepting = () => {};
  await identity.start('--role', 'identity');

  for (const tokens of [before, after]) {
    expect(await shop.refresh(tokens.refresh_token)).toMatchObject(INVALID_GRANT);
    await expect.poll(() => atGateway(tokens.access_token)).toBe(401);
  }
  for (const dead of [link, (await mail.next('eve@acme.test')).link]) {
    expect(titleOf(await browser().open(dead))).toBe('This link is out of date');
  }
  expect((await signInOnDevice()).text).toContain('name="code"');
  expect(await atGateway((await shop.passwordGrant('ada', PASSWORD)).json.access_token)).toBe(200);
});

onEachEngine((newDatabase) => {
  test('a released database is backed up untouched, and restores into the present format', async () => {
    const installation = await Installation.create();
    const source = sqliteOf(installation, '.');
    const file = join(installation.folder, 'ballast.db');
    installation.configure(configFor(source));
    await loadReleased(source);
    expect(await succeed(installation, ['backup', 'old'])).toMatchObject({ format: 2 });
    expect(readFileSync(file).equals(releasedFile('sqlite.db'))).toBe(true);

    const target = await newDatabase();
    installation.configure(configFor(target));
    await succeed(installation, ['restore', 'old', '--keep-sessions']);
    expect(await target.sql('SELECT version FROM installation')).toEqual([{ version: FORMAT }]);
    await source.open(SECRETS.BALLAST_SECRET);
    expect(await rowsIn(target)).toEqual(await rowsIn(source));
  });

  test('a backup taken during writes holds one moment, and fails no write', async () => {
    const source = await newDatabase();
    const { installation, urls, stop } = await startInProcess({ ...configFor(source), realms: { acme: REALM } });
    await pad(source, 2500);
    const statuses: number[] = [];
    let isDone = false;
    const taking = succeed(installation, ['backup', 'busy']).finally(() => {
      isDone = true;
    });
    while (!isDone) {
      statuses.push((await admin(urls, 'POST', '/realms/acme/users', { username: `user${statuses.length}` })).status);
    }
    await taking;
    await stop();
    expect(new Set(statuses)).toEqual(new Set([201]));

    installation.configure({ dataDir: 'restored' });
    await succeed(installation, ['restore', 'busy']);
    const restored = sqliteOf(installation, 'restored');
    // A user and the claim on their name are one commit, in two tables.
    const surplus = async (database: TestDatabase) =>
      (await database.countRows('names')) - (await database.countRows('users'));
    expect(await surplus(restored)).toBe(await surplus(source));
    expect(await restored.countRows('users')).toBeLessThan(await source.countRows('users'));
    expect(await restored.countRows('receipts')).toBe(2500);
    expect(await restored.sql("SELECT realm, next_id FROM unindexed WHERE kind = 'users'")).toEqual([
      { realm: 'acme', next_id: '' },
    ]);
  });
});
