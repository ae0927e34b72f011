import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { LRUCache } from 'lru-cache';
import { Failure } from '../../telemetry/errors.js';

const BUSY_TIMEOUT_MS = 5000;
const RETRY_MS = 20;

export interface SqliteConnection {
  database: Database.Database;
  prepare(text: string): Database.Statement;
}

/** The native binding loads at the first use. npm may have skipped its install script, or Node may have been upgraded. */
export function openSqlite(file: string, options?: Database.Options): Database.Database {
  try {
    return new Database(file, options);
  } catch (error) {
    // `tries` lists the places where the binding was looked for.
    const { code, tries } = error as { code?: string; tries?: string[] };
    if (code !== 'ERR_DLOPEN_FAILED' && tries === undefined) throw error;
    const folder = resolve(createRequire(import.meta.url).resolve('better-sqlite3/package.json'), '../../..');
    const fault = tries ? 'was not built' : 'was built for another Node or system';
    const message = `SQLite's binding ${fault}. Run "npm rebuild better-sqlite3" in ${folder}, with install scripts allowed.`;
    throw new Failure('unavailable', 'sqlite_binding', message);
  }
}

/** The file keeps this mode. Setting it ignores the busy timeout, so processes that start together retry. */
export async function useWriteAheadLog(file: string): Promise<void> {
  const deadline = performance.now() + BUSY_TIMEOUT_MS;
  for (;;) {
    const database = openSqlite(file, { timeout: BUSY_TIMEOUT_MS });
    try {
      database.pragma('journal_mode = WAL');
      return;
    } catch (error) {
      const isBusy = error instanceof Database.SqliteError && error.code.startsWith('SQLITE_BUSY');
      if (!isBusy || performance.now() > deadline) throw error;
    } finally {
      database.close();
    }
    await pause(RETRY_MS);
  }
}

export function connectSqlite(file: string): SqliteConnection {
  const database = openSqlite(file, { timeout: BUSY_TIMEOUT_MS });
  // A reopened WAL file falls back to NORMAL, which can lose acknowledged writes in a power cut.
  database.pragma('synchronous = FULL');
  const statements = new LRUCache<string, Database.Statement>({
    max: 500,
    memoMethod: (text) => database.prepare(text),
  });
  return { database, prepare: (text) => statements.memo(text) };
}

/** Even reading needs a side file of 32 kB, and where that finds no room SQLite says only "disk I/O error". */
export function explained(error: unknown): unknown {
  const hasNoRoom = error instanceof Database.SqliteError && error.code === 'SQLITE_IOERR_SHMSIZE';
  return hasNoRoom ? Object.assign(new Error('its disk is full'), { code: 'ENOSPC' }) : error;
}
