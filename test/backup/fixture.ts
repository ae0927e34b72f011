import { join } from 'node:path';
import { expect } from 'vitest';
import { REALM_TABLES } from '../../src/store/tables.js';
import { CLIENTS, usersNamed } from '../identity/acme.js';
import type { Installation } from '../support/command.js';
import { TestDatabase } from '../support/databases.js';

export const REALM = { tokens: { algorithm: 'ES256' }, users: usersNamed('ada'), clients: CLIENTS };
export const OTHER_SECRET = 'another-master-key-0123456789abcdef';

/** The keys that point a file at this database. */
export function configFor({ location }: TestDatabase): object {
  return 'postgres' in location ? { database: location.postgres } : { dataDir: join(location.sqlite, '..') };
}

export function sqliteOf({ folder }: Installation, dataDir = 'data'): TestDatabase {
  return new TestDatabase({ sqlite: join(folder, dataDir, 'ballast.db') });
}

/** Runs a command that must work, and gives its report. */
export async function succeed(installation: Installation, args: string[], variables = {}) {
  const { code, stdout, stderr } = await installation.run([...args, '--json'], variables);
  expect(code, stdout + stderr).toBe(0);
  return JSON.parse(stdout);
}

/** Every row that a backup holds, as text that is the same on both engines. */
export async function rowsIn(...databases: TestDatabase[]): Promise<string[]> {
  const rows: string[] = [];
  for (const database of databases) {
    for (const table of REALM_TABLES) {
      for (const row of await database.sql(`SELECT * FROM "${table}"`)) {
        rows.push(JSON.stringify([table, ...Object.values(row).map((value) => value === null || String(value))]));
      }
    }
  }
  return rows.sort();
}

/** Adds rows that do not compress, and that nothing reads. */
export function pad(database: TestDatabase, count: number) {
  const noise = 'sqlite' in database.location ? 'hex(randomblob(64))' : 'md5(random()::text)';
  return database.sql(`WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < ${count})
    INSERT INTO receipts SELECT 'acme', 'pad' || n, 1, '{"é":"' || ${noise} || '"}', 0, NULL FROM up`);
}
