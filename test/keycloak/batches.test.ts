import { generateKeyPairSync } from 'node:crypto';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { beforeAll, expect, test } from 'vitest';
import { admin } from '../support/app.js';
import type { Installation } from '../support/command.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import {
  appOf,
  BOTH,
  client,
  exportFile,
  hashed,
  otp,
  PASSWORD,
  passkey,
  pbkdf2,
  realm,
  runImport,
  SECRET,
  user,
  waysIn,
} from './exports.js';

const FILLERS = 1500;
const key = passkey().exported;
const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });

/** Those at the start and those at the end are several batches apart. */
const users = [
  user('first', { email: 'both@acme.test' }),
  user('early', { email: 'late@acme.test' }),
  user('owner', { credentials: [hashed(), key] }),
  user('marked', { totp: true }),
  user('off', { enabled: false }),
  ...Array.from({ length: FILLERS }, (_, index) =>
    user(`user${index}`, { credentials: [], email: index % 10 === 0 ? 'noreply@acme.test' : undefined }),
  ),
  user('second', { email: 'both@acme.test', realmRoles: ['named-late'] }),
  user('late@acme.test', { credentials: [hashed(pbkdf2('pbkdf2-sha512'))] }),
  user('copier', { credentials: [hashed(), key] }),
  user('coder', { credentials: [hashed(), otp()] }),
  user('FIRST'),
  user('robot', { id: 'robot', serviceAccountClientId: 'app', realmRoles: ['robots'] }),
];
const file = exportFile(
  realm('big', {
    users,
    registrationAllowed: true,
    privateKey: privateKey.export({ type: 'pkcs1', format: 'pem' }),
    clients: [client('app', { serviceAccountsEnabled: true, attributes: { 'access.token.lifespan': '7200' } })],
  }),
);

function query(installation: Installation, text: string) {
  const database = new Database(join(installation.folder, 'data', 'ballast.db'), { fileMustExist: true });
  try {
    const statement = database.prepare(text);
    return statement.reader ? statement.all() : [statement.run()];
  } finally {
    database.close();
  }
}

/** Kills the import once it has committed some users. A trigger that computes for hours keeps it from ending first. */
async function interrupt(installation: Installation, signal: NodeJS.Signals): Promise<string> {
  const endless = 'SELECT count(*) FROM users a, users b, users c, users d';
  query(
    installation,
    `CREATE TRIGGER stall AFTER INSERT ON users WHEN new.username = 'user1000' BEGIN ${endless}; END`,
  );
  const program = installation.spawn(['import', 'keycloak', file]);
  const written = () => query(installation, "SELECT id FROM users WHERE username = 'user0'").length;
  await program.until('a batch is written', written);
  await program.stop(signal);
  query(installation, 'DROP TRIGGER stall');
  expect(query(installation, "SELECT id FROM users WHERE username = 'second'")).toEqual([]);
  return program.output;
}

/** All that the import wrote, but for dates and what is drawn at random. */
async function contentsOf({ installation, urls }: InProcess) {
  const rows = (text: string) => query(installation, `${text} WHERE realm = 'big' ORDER BY id`);
  const shown = async (path: string) => (await admin(urls, 'GET', `/realms/big${path}`)).json;
  const people = ['first', 'marked', 'off', 'second', 'owner', 'copier', 'coder', 'late@acme.test'];
  const found = await Promise.all(people.map((name) => shown(`/users?username=${name}`)));
  return {
    users: rows('SELECT id, username, email FROM users'),
    ids: ['names', 'resources', 'clients', 'factors'].map((table) => rows(`SELECT id FROM ${table}`)),
    counts: ['signing_keys', 'revocations'].map((table) => rows(`SELECT id FROM ${table}`).length),
    people: found.map(({ items: [person] }) => ({ ...person, createdAt: undefined })),
    enabled: (await shown('')).enabled,
  };
}

async function namesThatSignIn({ urls }: InProcess): Promise<string[]> {
  const names = ['first', 'early', 'marked', 'off', 'both@acme.test', 'late@acme.test', 'noreply@acme.test'];
  const replies = await Promise.all(names.map((name) => appOf(urls, 'big').passwordGrant(name, PASSWORD)));
  return names.filter((_, index) => replies[index].status === 200);
}

let whole: InProcess;
let dryRunWriting: object;
let report: Awaited<ReturnType<typeof runImport>>[string];
let contents: object;

beforeAll(async () => {
  whole = await startInProcess({});
  dryRunWriting = (await runImport(whole.installation, file, ['--dry-run'])).big;
  report = (await runImport(whole.installation, file)).big;
  contents = await contentsOf(whole);
});

test('users who are batches apart are checked against each other, in a dry run too', async () => {
  expect(dryRunWriting).toEqual(report);
  expect(report.added).toMatchObject({ users: FILLERS + 9, factors: 2 });
  expect(report.items).toMatchObject({
    user_left_out: ['FIRST (an earlier user has the same id or name)'],
    second_factor: ['marked (otp)', 'copier (webauthn)'],
  });
  expect(report.notices.find(({ code }) => code === 'no_password').count).toBe(FILLERS);
  expect([report.items.no_password.length, report.items.shared_email.length]).toEqual([FILLERS, FILLERS / 10 + 3]);
  await expect.poll(() => namesThatSignIn(whole)).toEqual(['first', 'early', 'late@acme.test']);
  const taker = { username: 'taker', email: 'noreply@acme.test' };
  expect((await admin(whole.urls, 'POST', '/realms/big/users', taker)).status).toBe(409);
});

test('after kill -9 a new realm is closed, and a second run ends as an unbroken one does', async () => {
  const broken = await startInProcess({});
  await interrupt(broken.installation, 'SIGKILL');
  expect((await admin(broken.urls, 'GET', '/realms/big')).json.enabled).toBe(false);
  expect(await namesThatSignIn(broken)).toEqual([]);

  const { big } = await runImport(broken.installation, file);
  expect(big.added.users + big.present.users).toBe(report.added.users);
  expect(big.notices).toEqual(report.notices);
  await expect.poll(() => contentsOf(broken)).toEqual(contents);
  expect(await waysIn(appOf(broken.urls, 'big'), 'first')).toEqual(BOTH);

  // Once its other holder has gone, an address means the one who is left.
  const { items } = (await admin(broken.urls, 'GET', '/realms/big/users?username=second')).json;
  await admin(broken.urls, 'DELETE', `/realms/big/users/${items[0].id}`);
  expect(await namesThatSignIn(broken)).toContain('both@acme.test');
});

test("a realm in use stays open when its import stops, but not to shared names or Keycloak's tokens", async () => {
  const live = await startInProcess({
    realms: { big: { clients: { app: { secret: SECRET, grants: ['password'] } } } },
  });
  const keys = () => query(live.installation, 'SELECT id FROM signing_keys').length;
  const keysBefore = keys();
  expect(await interrupt(live.installation, 'SIGTERM')).toContain('Run the same command again');
  expect(await namesThatSignIn(live)).toEqual(['first', 'early']);
  expect(keys()).toBe(keysBefore);
  const [{ fields }] = query(live.installation, "SELECT fields FROM realms WHERE id = 'big'");
  expect(fields).toContain('"registration":false');
  expect(fields).toContain('pbkdf2');
});
