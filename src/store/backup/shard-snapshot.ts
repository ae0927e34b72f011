import { MAIN_SHARD } from '../../config/database.js';
import { Failure } from '../../telemetry/errors.js';
import { POSTGRES_CATALOG, SQLITE_CATALOG } from '../engines/catalogs.js';
import type { Engine } from '../engines/engine.js';
import { POSTGRES_DDL } from '../engines/postgres.js';
import { SQLITE_DDL } from '../engines/sqlite.js';
import { type Installation, readInstallation } from '../installation.js';
import type { Location } from '../store.js';
import { postgresSnapshot } from './postgres-snapshot.js';
import type { Snapshot } from './snapshot.js';
import { sqliteSnapshot } from './sqlite-snapshot.js';

/** By the shard's name. */
export type Locations = { [MAIN_SHARD]: Location } & Record<string, Location>;

/** A snapshot whose failures name its shard. */
export interface ShardSnapshot extends Snapshot, Pick<Engine, 'ddl' | 'catalog'> {
  readonly shard: string;
  /** Missing if Ballast has never run there. */
  readonly installation: Installation | undefined;
}

async function snapshotOf(shard: string, location: Location): Promise<ShardSnapshot> {
  function fail(cause: unknown): never {
    const subject = 'sqlite' in location ? `The database ${location.sqlite}` : `The database of shard ${shard}`;
    throw new Failure('unavailable', 'database_unavailable', `${subject} cannot be read.`, { cause });
  }
  let snapshot: Snapshot | undefined;
  try {
    snapshot = 'postgres' in location ? await postgresSnapshot(location.postgres) : sqliteSnapshot(location.sqlite);
    const { tables, read, readPage, close } = snapshot;
    const installation = tables.includes('installation') ? await readInstallation(snapshot) : undefined;
    return {
      shard,
      installation,
      tables,
      ...('postgres' in location
        ? { ddl: POSTGRES_DDL, catalog: POSTGRES_CATALOG }
        : { ddl: SQLITE_DDL, catalog: SQLITE_CATALOG }),
      read: (query) => read(query).catch(fail),
      readPage: (query) => readPage(query).catch(fail),
      close,
    };
  } catch (cause) {
    snapshot?.close();
    return fail(cause);
  }
}

/**
 * The main shard's snapshot is first in the result, but is taken last. A rotation of the master key begins on that
 * shard, so its snapshot then names every key that the other shards' rows may be sealed under.
 */
export async function snapshotsOf(locations: Locations): Promise<[ShardSnapshot, ...ShardSnapshot[]]> {
  const { [MAIN_SHARD]: main, ...others } = locations;
  const results = await Promise.allSettled(Object.entries(others).map(([shard, at]) => snapshotOf(shard, at)));
  results.unshift(...(await Promise.allSettled([snapshotOf(MAIN_SHARD, main)])));
  const snapshots = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  const failed = results.find((result) => result.status === 'rejected');
  if (!failed) return snapshots as [ShardSnapshot, ...ShardSnapshot[]];
  for (const snapshot of snapshots) snapshot.close();
  throw failed.reason;
}
