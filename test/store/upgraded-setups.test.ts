import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { keyIn, kindIn, resourceKind, totalsKind } from '../../src/realms/kinds/resources.js';
import { uidOf } from '../../src/realms/resources/resource-keys.js';
import { totalsOf } from '../../src/realms/resources/totals.js';
import { configFor, rowsIn, succeed } from '../backup/fixture.js';
import { Installation, SECRETS } from '../support/command.js';
import { newSqliteDatabase, type TestDatabase } from '../support/databases.js';
import { serveInProcess } from '../support/in-process.js';
import { recordedIn, releasedFile, travelTo } from './released.js';
import { commandAnswers, EXPORTED, editAnswers, FILE, readAnswers } from './released-setups.js';

const recorded = recordedIn('setups');

function releasedSetups(): TestDatabase {
  const database = newSqliteDatabase();
  writeFileSync(database.location.sqlite, releasedFile('setups.db'));
  return database;
}

/** Two defaults have changed since, and an export states what differs from them. */
function withTodaysDefaults(commands) {
  const copy = structuredClone(commands);
  const { accounts, sessions } = copy.imported.realms.imported;
  delete accounts.deletion;
  sessions.offlineMax = '3650d';
  return copy;
}

test('setups give the same exports, diffs, API answers and tokens as under the release', async () => {
  const database = releasedSetups();
  const installation = await Installation.create();
  await database.open(SECRETS.BALLAST_SECRET);
  // No start has applied the file yet.
  const commands = await commandAnswers(installation, configFor(database), EXPORTED);
  expect(commands).toEqual(withTodaysDefaults(recorded.commands));

  travelTo(recorded.at);
  const { urls, stop } = await serveInProcess(installation, 'identity');
  onTestFinished(stop);
  expect(await readAnswers(urls, recorded.held)).toMatchObject(recorded.reads);
  const edits = await editAnswers(installation, recorded.held);
  expect(edits).toEqual(recorded.edits);
});

test('a backup in format 2 restores to the same setups, whichever release took it', async () => {
  const source = releasedSetups();
  const installation = await Installation.create({ ...FILE, ...configFor(source) });
  writeFileSync(join(installation.folder, 'released'), releasedFile('setups.backup'));
  expect(await succeed(installation, ['backup', 'today'])).toMatchObject({ format: 2 });
  await source.open(SECRETS.BALLAST_SECRET);
  for (const backup of ['released', 'today']) {
    const target = newSqliteDatabase();
    installation.configure(configFor(target));
    await succeed(installation, ['restore', backup, '--keep-sessions']);
    expect(await rowsIn(target), backup).toEqual(await rowsIn(source));
  }
});

test('the migration gives the ids and totals that a write would', async () => {
  const store = await releasedSetups().open(SECRETS.BALLAST_SECRET);
  for (const name of await store.realmNames()) {
    const realm = store.realm(name);
    const records = await realm.find(resourceKind);
    await realm.dryRun(async (transaction) => {
      for (const { id, uid } of records) expect(uid).toBe(await uidOf(transaction, kindIn(id), keyIn(id)));
    });
    expect((await realm.find(totalsKind)).map(({ totals }) => totals)).toEqual([totalsOf(records)]);
  }
});

/** Sites may migrate under different releases, and must still get the same records. So never change this digest. */
test('the migration writes the same bytes as ever', async () => {
  const database = releasedSetups();
  await database.open(SECRETS.BALLAST_SECRET);
  const selects = ['realms', 'clients', 'resources'].map((table) => `SELECT realm, id, fields FROM ${table}`);
  const rows = JSON.stringify(await database.sql(`${selects.join(' UNION ALL ')} ORDER BY 1, 2, 3`));
  expect(rows).not.toMatch(/secret-of|key-of|password-of|whsec_/);
  expect(createHash('sha256').update(rows).digest('hex').slice(0, 16)).toBe('88a51eaa89326bac');
});

test('a realm whose sealed settings do not open keeps them, and holds up no other', async () => {
  const database = releasedSetups();
  const damage = `replace(fields, '"sealed":"', '"sealed":"damaged')`;
  await database.sql(`UPDATE realms SET fields = ${damage} WHERE realm IN ('delegated', 'tenant')`);
  const store = await database.open(SECRETS.BALLAST_SECRET);
  const [{ fields }] = await database.sql("SELECT fields FROM realms WHERE realm = 'delegated'");
  expect(JSON.parse(fields).declared.values[0].value).toMatchObject({ sealed: expect.stringMatching(/^damaged/) });
  expect(await store.realm('filed').get(resourceKind, 'webhooks/siem')).toBeDefined();
});
