import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { Secret } from '../../src/crypto/secret.js';
import { enrolApp, follow, titleOf } from '../accounts/fixture.js';
import { appsOf, CLIENTS, INVALID_GRANT, PASSWORD, usersNamed } from '../identity/acme.js';
import { callerWith } from '../keycloak-admin/admin-api.js';
import { admin, browserFor } from '../support/app.js';
import { Installation, SECRETS } from '../support/command.js';
import { MailServer } from '../support/mail-server.js';

const OLD = SECRETS.BALLAST_SECRET;
const NEW = 'the-next-master-key-0123456789abcdef';
const BOTH = { BALLAST_SECRET: NEW, BALLAST_PREVIOUS_SECRET: OLD };
const ROTATE = ['secret', 'rotate'];

async function acmeWithEverything() {
  const mail = await MailServer.start();
  await mail.stop();
  const installation = await Installation.create({}, { ...SECRETS });
  const program = await installation.start();
  const realm = { clients: CLIENTS, users: usersNamed('ada', 'bob'), mail: { url: mail.url, from: 'login@acme.test' } };
  await admin(installation.urls, 'PUT', '/realms/acme', realm);
  const { shop } = appsOf(installation.urls);
  const restart = async (running, variables) => {
    await running.stop();
    Object.assign(installation.variables, { BALLAST_PREVIOUS_SECRET: undefined }, variables);
    return installation.start();
  };
  const inDatabase = <Result>(work: (database) => Result): Result => {
    const database = new Sqlite(join(installation.folder, 'data', 'ballast.db'));
    try {
      return work(database);
    } finally {
      database.close();
    }
  };
  return { mail, installation, program, shop, restart, inDatabase, bob: await enrolApp(shop, 'bob') };
}

test('the master key changes while Ballast serves, signs nobody out, and leaves nothing under the old one', async () => {
  const { mail, installation, program, shop, restart, inDatabase, bob } = await acmeWithEverything();
  const browser = browserFor(installation.urls);
  const before = await shop.signIn('ada', PASSWORD, {}, browser);
  const operator = callerWith(installation.urls.management, 'acme', SECRETS.BALLAST_ADMIN_TOKEN);
  await operator('POST', '/clients', { id: 'kept', secret: 'a-sealed-secret' });
  const withBoth = await restart(program, BOTH);
  expect((await shop.refresh(before.refresh_token)).json.refresh_token).toBe(before.refresh_token);

  expect(await installation.run(ROTATE)).toMatchObject({ code: 0, stdout: expect.stringContaining('new master key') });
  const after = (await shop.refresh(before.refresh_token)).json;
  expect(after.refresh_token).not.toBe(before.refresh_token);
  expect((await shop.redeem(await browser.open(shop.authorizationUrl()))).status).toBe(200);
  const everything = inDatabase((database) =>
    database
      .prepare("SELECT name FROM sqlite_master WHERE type = 'table'")
      .all()
      .map(({ name }) => database.prepare(`SELECT * FROM "${name}"`).all()),
  );
  expect(JSON.stringify(everything)).not.toContain(new Secret(OLD).id);
  expect(JSON.parse((await installation.run([...ROTATE, '--json'])).stdout).resealed).toBe(0);

  await restart(withBoth, { BALLAST_SECRET: NEW });
  expect((await shop.refresh(after.refresh_token)).status).toBe(200);
  expect((await operator('GET', '/clients/kept/client-secret')).json.value).toBe('a-sealed-secret');
  expect(await shop.refresh(before.refresh_token)).toMatchObject(INVALID_GRANT);
  // Single sign-on gave the browser its cookie anew.
  expect((await shop.redeem(await browser.open(shop.authorizationUrl()))).status).toBe(200);
  const grant = { grant_type: 'password', username: 'bob', password: PASSWORD, otp: bob.authenticator.code() };
  expect((await shop.post('token', grant)).status).toBe(200);
  const other = browserFor(installation.urls);
  const form = await follow(other, await other.signIn(`${shop.issuer}/account`, 'bob', PASSWORD), 'recovery code');
  expect(titleOf(await other.submit(form, { code: bob.codes[0] }))).toBe('Your account');

  await mail.restart();
  inDatabase((database) => database.exec("UPDATE jobs SET run_at = 0 WHERE state = 'ready'"));
  const subjects = [(await mail.next('bob@acme.test')).subject, (await mail.next('bob@acme.test')).subject];
  expect(subjects).toContain('A new way to sign in to acme');
  expect(await installation.run(['start'], { BALLAST_SECRET: OLD })).toMatchObject({ code: 1 });
});

test('a node that lacks the new key answers 503, and a wrong or missing key changes nothing', async () => {
  const { installation, shop, inDatabase } = await acmeWithEverything();
  const tokens = await shop.signIn('ada', PASSWORD);
  const keys = () =>
    inDatabase((database) => database.prepare('SELECT key_id, previous_key_id FROM installation').get());
  const before = keys();
  expect(await installation.run(ROTATE)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('BALLAST_PREVIOUS_SECRET'),
  });
  const wrong = await installation.run(ROTATE, { ...BOTH, BALLAST_PREVIOUS_SECRET: `${OLD}x` });
  expect(wrong).toMatchObject({ code: 1, stderr: expect.stringContaining('another master key') });
  expect(keys()).toEqual(before);

  const rotation = installation.spawn(ROTATE, BOTH);
  await rotation.until('it has begun', () => keys().previous_key_id);
  await rotation.stop('SIGKILL');
  await expect.poll(async () => (await shop.refresh(tokens.refresh_token)).status).toBe(503);
  const early = await installation.run(['revoke', '--realm', 'acme', '--all'], { BALLAST_SECRET: NEW });
  expect(early).toMatchObject({ code: 1, stderr: expect.stringContaining('halfway') });
  expect((await installation.run(ROTATE, BOTH)).code).toBe(0);
  expect(keys()).toEqual({ key_id: new Secret(NEW).id, previous_key_id: null });
});
