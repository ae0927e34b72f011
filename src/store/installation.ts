/** The one row in which a database says what it is, and the checks that come before any use of it. */
import { MAIN_SHARD } from '../config/database.js';
import type { MasterKey } from '../crypto/master-key.js';
import { digest, randomToken } from '../crypto/secret.js';
import { Failure } from '../telemetry/errors.js';
import type { Log } from '../telemetry/log.js';
import { type Conversions, logDamagedRows } from './conversion.js';
import type { Engine, Statement } from './engines/engine.js';
import { sql } from './engines/sql.js';
import { FORMAT, migrationSteps } from './migrations.js';
import { type SchemaParts, type SchemaSource, schemaFaults } from './schema.js';
import type { Identity } from './site.js';
import { isConverting, isOutdated, type Progress, upgrade } from './upgrade.js';

export interface Installation extends Progress {
  /** The writer name that stamps its writes until it joins other sites. See `records/register.ts`. */
  writer: string;
  key_id: string;
  /** Set while a rotation has yet to seal everything under `key_id`. */
  previous_key_id?: string | null;
  shard?: string | null;
  /** Set once it has joined other sites, whose names `peers` lists with spaces between. */
  site?: string | null;
  peers?: string | null;
}

const MAX_NAMED_FAULTS = 10;

/** Stands in `key_id` until a restore is complete. It is no key's id, so every release refuses such a database. */
export const RESTORING = 'restoring';

/**
 * Changes with every restart, fail-over and restore. Only some of those lose writes, but there is no way to tell which.
 */
export const INCARNATION = sql`concat(extract(epoch FROM pg_postmaster_start_time()), ' ', to_regclass('installation')::oid)`;

/** A database that went back in time must not write under its old name, or it would replace its lost writes everywhere. */
export async function identityOf(engine: Engine, { site, peers, writer }: Installation): Promise<Identity> {
  if (!site) return { site: undefined, peers: [], writer, incarnation: '' };
  const [row] = await engine.read(sql<{ incarnation: string }>`SELECT ${INCARNATION} AS incarnation`);
  const incarnation = row?.incarnation as string;
  return { site, peers: peers?.split(' ') ?? [], writer: `${site}.${digest(incarnation).slice(0, 6)}`, incarnation };
}

export async function readInstallation(source: Pick<Engine, 'read'>): Promise<Installation> {
  return ((await source.read(sql<Installation>`SELECT * FROM installation`)) as [Installation])[0];
}

const CREATE_INSTALLATION = sql`CREATE TABLE IF NOT EXISTS installation (
    id integer PRIMARY KEY, version integer NOT NULL, writer text NOT NULL, key_id text NOT NULL)`;

/** These make the row, in format 0, unless the database has one. */
export function installationStatements(engine: Engine, writer: string, keyId: string): Statement[] {
  const insert = sql`INSERT INTO installation (id, version, writer, key_id)
    VALUES (1, 0, ${writer}, ${keyId}) ON CONFLICT DO NOTHING`;
  return [...engine.ddl.prepare, CREATE_INSTALLATION, insert].map((statement) => ({ sql: statement }));
}

async function createInstallation(engine: Engine, keyId: string): Promise<void> {
  await engine.commit(installationStatements(engine, randomToken(6), keyId), { isLong: true });
}

export interface OpenRules {
  /** Throws if the database should not be a new one. */
  refuseBlank?: (() => Promise<void>) | undefined;
  /** Only the first opening compares the schema, so that an index which is being rebuilt stops no running node. */
  isFirst: boolean;
  conversions: Conversions;
  log: Log;
}

/** A schema that is refused before the migration can still be served by the release that made it. */
async function refuseBeforeMigrating(engine: Engine, shard: string, found: Installation): Promise<void> {
  if (found.version === 0 || isConverting(found)) return;
  await refuseOtherSchema(engine, shard, found.version, 'columns and indexes').catch(async (error) => {
    // Another node may have migrated it meanwhile.
    if ((await readInstallation(engine)).version === found.version) throw error;
  });
}

/** Refuses a database that this process must not use. Migrates any other to the current format. */
export async function openInstallation(
  engine: Engine,
  masterKey: MasterKey,
  shard: string,
  { refuseBlank, isFirst, conversions, log }: OpenRules,
): Promise<Installation> {
  // Reading comes first, so that a full disk or a wrong key stops nothing but writes.
  let found = await readInstallation(engine).catch(() => undefined);
  if (!found) {
    // Another node may have made the database, and put a realm on it, since it was read.
    await refuseBlank?.().catch((error) => readInstallation(engine).catch(() => Promise.reject(error)));
    await createInstallation(engine, masterKey.current.id);
    found = await readInstallation(engine);
  }
  refuseForeign(found, masterKey, shard);
  const readAgain = async (): Promise<Installation> => {
    const installation = await readInstallation(engine);
    refuseForeign(installation, masterKey, shard);
    return installation;
  };
  if (isOutdated(found)) {
    await refuseBeforeMigrating(engine, shard, found);
    if (found.version > 0) log.info({ format: FORMAT }, 'migrating the database');
    found = await upgrade(engine, conversions, readAgain);
  }
  if (isFirst) {
    await refuseOtherSchema(engine, shard, FORMAT, 'columns and indexes');
    await logDamagedRows(engine, log);
  }
  if (!found.shard) {
    await engine.commit([{ sql: sql`UPDATE installation SET shard = ${shard} WHERE shard IS NULL` }]);
    found = await readAgain();
  }
  // A rotation reaches the main shard first. Another shard that still names the older key must not switch this process
  // back to it.
  if (shard === MAIN_SHARD || found.previous_key_id || found.key_id === masterKey.newest.id)
    masterKey.follow(found.key_id);
  return found;
}

function subjectOf(shard: string): string {
  return shard === MAIN_SHARD ? 'This database' : `The database of shard ${shard}`;
}

/**
 * Compares the tables with the migrations. The stored format number is not enough: someone may have changed a table by
 * hand, or run a build from between releases.
 */
export async function refuseOtherSchema(
  source: SchemaSource,
  shard: string,
  format: number,
  parts: SchemaParts,
): Promise<void> {
  const faults = await schemaFaults(source, [CREATE_INSTALLATION, ...migrationSteps(source.ddl, 0, format)], parts);
  if (faults.length === 0) return;
  const more = faults.length > MAX_NAMED_FAULTS ? `; and ${faults.length - MAX_NAMED_FAULTS} more` : '';
  const message = `${subjectOf(shard)} does not have the schema of format ${format}: ${faults.slice(0, MAX_NAMED_FAULTS).join('; ')}${more}.`;
  throw new Failure('conflict', 'wrong_schema', `${message} Mend that, or restore a backup into an empty database.`);
}

export function refuseForeign(found: Installation, masterKey: MasterKey, shard: string): void {
  const subject = subjectOf(shard);
  if (found.key_id === RESTORING) {
    const message = `${subject} holds a restore that has not finished. If it was interrupted, run "ballast restore" again.`;
    throw new Failure('conflict', 'restore_unfinished', message);
  }
  if (found.version > FORMAT) {
    const message = `${subject} has format ${found.version}, and this Ballast reads up to ${FORMAT}. Upgrade Ballast.`;
    throw new Failure('conflict', 'database_too_new', message);
  }
  if (!masterKey.has(found.key_id)) {
    const fix = 'Set BALLAST_SECRET to that key. With SQLite, it may be in master.key in dataDir.';
    throw new Failure('conflict', 'wrong_master_key', `${subject} was made with another master key. ${fix}`);
  }
  if (found.previous_key_id && !masterKey.has(found.previous_key_id)) {
    const fix = 'Set BALLAST_PREVIOUS_SECRET to the old key, and run "ballast secret rotate" again.';
    throw new Failure('conflict', 'wrong_master_key', `${subject} is halfway through a change of master key. ${fix}`);
  }
  const own = found.shard ?? shard;
  if (own !== shard) {
    throw new Failure('conflict', 'wrong_shard', `${subject} belongs to the shard ${own}. Check the URLs in the file.`);
  }
}
