/** SQLite's file and the master key are both made on first use. Making one anew after it was lost would hide the loss. */
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Config } from '../config/schema.js';
import { Failure } from '../telemetry/errors.js';

export function sqliteFile({ dataDir }: Config): string {
  return join(dataDir, 'ballast.db');
}

export function masterKeyFile({ dataDir }: Config): string {
  return join(dataDir, 'master.key');
}

function hasContent(file: string): boolean {
  return (statSync(file, { throwIfNoEntry: false })?.size ?? 0) > 0;
}

/**
 * Checks the database before the key. A first start makes them in the other order, so one that is under way in another
 * process is not mistaken for a lost key.
 */
export function refuseLostKey(config: Config): void {
  const [database, key] = [sqliteFile(config), masterKeyFile(config)];
  if (!hasContent(database) || existsSync(key)) return;
  const fix = 'Put the file back, or set BALLAST_SECRET to the key that the database was made with.';
  throw new Failure('invalid', 'missing_secret', `${key} is missing, and no new key could open ${database}. ${fix}`);
}

/** Looks for files that appear only once the database has been in use. */
export function refuseLostDatabase(config: Config): void {
  const { database: postgres, dataDir } = config;
  if (postgres !== undefined || !existsSync(dataDir)) return;
  const database = sqliteFile(config);
  const names = readdirSync(dataDir);
  // A gateway's state file alone proves nothing, since a gateway may run apart and start first.
  const hasServed = existsSync(masterKeyFile(config)) && names.some((name) => /^gateway-\d+\.state/.test(name));
  if (!(hasServed || names.includes(`${basename(database)}-wake`)) || hasContent(database)) return;
  const fix = `Put it back, or run "ballast restore". To start again with no data, move ${dataDir} away.`;
  throw new Failure(
    'not-found',
    'database_lost',
    `${database} is missing or empty, though Ballast has run on it. ${fix}`,
  );
}
