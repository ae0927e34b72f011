import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { beforeAll, expect, test } from 'vitest';
import { MasterKey } from '../../src/crypto/master-key.js';
import { Secret } from '../../src/crypto/secret.js';
import { checkBackup } from '../../src/store/backup/backup.js';
import { encodeBackup } from '../../src/store/backup/backup-file.js';
import { FORMAT } from '../../src/store/migrations.js';
import { LOCAL_TABLES, REALM_TABLES } from '../../src/store/tables.js';
import { temporaryFolder } from '../support/cleanup.js';
import { Installation, SECRETS } from '../support/command.js';
import { newSqliteDatabase } from '../support/databases.js';
import { OTHER_SECRET, REALM, sqliteOf, succeed } from './fixture.js';

const masterKey = new MasterKey(new Secret(SECRETS.BALLAST_SECRET));
let source: Installation;
let good: string;

beforeAll(async () => {
  source = await Installation.create({ realms: { acme: REALM } });
  await (await source.start()).stop();
  good = join(source.folder, 'good.backup');
  await source.run(['backup', good]);
});

/** The header, two chunks and the end. */
async function smallBackup(format = FORMAT): Promise<Buffer[]> {
  async function* chunks() {
    for (const id of ['one', 'two']) yield { shard: 'main', table: 'names', rows: [{ realm: 'acme', id }] };
  }
  const header = { format, takenAt: new Date().toISOString(), keyId: masterKey.newest.id, previousKeyId: null };
  const pieces: Buffer[] = [];
  for await (const piece of encodeBackup(header, masterKey, chunks())) pieces.push(piece);
  return pieces;
}

const scratch = join(temporaryFolder(), 'scratch');

async function verdictOn(...pieces: Buffer[]): Promise<string> {
  writeFileSync(scratch, Buffer.concat(pieces));
  const file = await open(scratch);
  return checkBackup(file, scratch, masterKey, () => {})
    .then(() => 'whole')
    .catch((error) => error.code)
    .finally(() => file.close());
}

function flipped(bytes: Buffer, position: number): Buffer {
  const copy = Buffer.from(bytes);
  copy[position] ^= 1 << (position % 8);
  return copy;
}

test('every table is either backed up, or listed as one that is not', async () => {
  const database = newSqliteDatabase();
  await database.open();
  const tables = await database.sql("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'");
  expect(tables.map(({ name }) => name).sort()).toEqual([...REALM_TABLES, ...LOCAL_TABLES].sort());
});

test('a cut or a flipped bit is noticed at every byte', async () => {
  const bytes = Buffer.concat(await smallBackup());
  expect(await verdictOn(bytes)).toBe('whole');
  for (let position = 0; position < bytes.length; position++) {
    expect(await verdictOn(bytes.subarray(0, position))).toBe('backup_truncated');
    expect(await verdictOn(flipped(bytes, position))).toMatch(/^(backup_damaged|backup_truncated|not_a_backup)$/);
  }
});

test('chunks cannot be moved, repeated, dropped, added or borrowed, nor the header rewritten', async () => {
  const [header, one, two, end] = await smallBackup();
  const older = Buffer.from(header.toString('latin1').replace(`"format":${FORMAT}`, '"format":1'), 'latin1');
  createHash('sha256')
    .update(older.subarray(older.indexOf('{'), -32))
    .digest()
    .copy(older, older.length - 32);
  for (const pieces of [
    [header, two, one, end],
    [header, one, one, two, end],
    [header, one, end],
    [header, one, two, end, end],
    [header, (await smallBackup())[1], two, end],
    [older, one, two, end],
  ]) {
    expect(await verdictOn(...pieces)).toBe('backup_damaged');
  }
});

test('the file is private, and shows no data', () => {
  expect(statSync(good).mode & 0o777).toBe(0o600);
  expect(readFileSync(good, 'latin1')).not.toMatch(/acme|argon2/);
});

test('a restore that is refused, or dry, leaves nothing behind', async () => {
  const target = await Installation.create();
  const bytes = readFileSync(good);
  const fileOf = (name: string, content: Buffer) => {
    writeFileSync(join(target.folder, name), content);
    return name;
  };
  const cases: [args: string[], variables: object, code: number, message: RegExp][] = [
    [[good], { BALLAST_SECRET: OTHER_SECRET }, 1, /needs the master key with the id/],
    [[good], { BALLAST_SECRET: undefined }, 2, /Set BALLAST_SECRET .* or put it in .*master.key/],
    [[fileOf('cut', bytes.subarray(0, -1))], {}, 2, /truncated/],
    [[fileOf('flipped', flipped(bytes, bytes.length - 1))], {}, 2, /damaged/],
    [[fileOf('newer', Buffer.concat(await smallBackup(FORMAT + 1)))], {}, 1, /Upgrade Ballast/],
    [['missing'], {}, 2, /Cannot read missing/],
    [[good, '--dry-run'], {}, 0, /is whole: 1 realm/],
  ];
  for (const [args, variables, code, message] of cases) {
    const result = await target.run(['restore', ...args], variables);
    expect([result.code, result.stdout + result.stderr]).toEqual([code, expect.stringMatching(message)]);
    expect(existsSync(join(target.folder, 'data'))).toBe(false);
  }
});

test('a database in use is not restored over', async () => {
  const before = readFileSync(join(source.folder, 'data/ballast.db'));
  expect(await source.run(['restore', good])).toMatchObject({ code: 1, stderr: expect.stringMatching(/not empty/) });
  expect(readFileSync(join(source.folder, 'data/ballast.db')).equals(before)).toBe(true);
});

test('a backup that fails replaces nothing, and none replaces another kind of file', async () => {
  const before = readFileSync(good);
  const blank = await Installation.create();
  expect((await blank.run(['backup', good])).stderr).toMatch(/no database to back up/);
  expect(readdirSync(blank.folder)).toEqual(['ballast.yaml']);
  expect((await source.run(['backup', good], { BALLAST_SECRET: OTHER_SECRET })).stderr).toMatch(/another master key/);
  expect(readFileSync(good)).toEqual(before);
  expect(await source.run(['backup', 'data/ballast.db'])).toMatchObject({ code: 2 });
  expect(readdirSync(source.folder).sort()).toEqual(['ballast.yaml', 'data', 'good.backup']);
});

test('a backup under the previous key restores, and the database says which keys it needs', async () => {
  const both = { BALLAST_SECRET: OTHER_SECRET, BALLAST_PREVIOUS_SECRET: SECRETS.BALLAST_SECRET };
  const [oldId, newId] = [masterKey.newest.id, new Secret(OTHER_SECRET).id];
  const keys = 'SELECT key_id, previous_key_id FROM installation';
  const target = await Installation.create({}, both);
  await succeed(target, ['restore', good]);
  expect(await sqliteOf(target).sql(keys)).toEqual([{ key_id: oldId, previous_key_id: null }]);

  // As halfway through a rotation.
  await sqliteOf(target).sql(`UPDATE installation SET key_id = '${newId}', previous_key_id = '${oldId}'`);
  await succeed(target, ['backup', 'halfway']);
  target.configure({ dataDir: 'next' });
  mkdirSync(join(target.folder, 'next'));
  writeFileSync(join(target.folder, 'next/master.key'), OTHER_SECRET);
  const lacking = await target.run(['restore', 'halfway'], { BALLAST_PREVIOUS_SECRET: undefined });
  expect(lacking.stderr).toContain(oldId);
  await succeed(target, ['restore', 'halfway'], { BALLAST_SECRET: undefined });
  expect(await sqliteOf(target, 'next').sql(keys)).toEqual([{ key_id: newId, previous_key_id: oldId }]);
});

test('a database with an unknown column is refused, since its backup could not be restored', async () => {
  const altered = await Installation.create({ realms: { acme: REALM } });
  await succeed(altered, ['apply']);
  const database = new Sqlite(join(altered.folder, 'data', 'ballast.db'));
  database.exec('DROP INDEX users_username');
  await succeed(altered, ['backup', 'without-index']);
  database.exec('ALTER TABLE users ADD note text').close();
  const { code, stderr } = await altered.run(['backup', 'nightly']);
  expect([code, stderr]).toEqual([1, expect.stringContaining('the column users.note is unknown')]);
  expect(readdirSync(altered.folder).join()).not.toContain('nightly');
});
