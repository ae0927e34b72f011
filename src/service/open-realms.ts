import { hostname } from 'node:os';
import { suggestion } from '../config/faults.js';
import type { Environment } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { conversionsWith } from '../realms/conversions/all.js';
import { DamagedRealm } from '../realms/kinds/damaged-rows.js';
import { realmKind } from '../realms/kinds/realm-record.js';
import { replicatedRecords } from '../realms/merging/after-join.js';
import type { Realm } from '../realms/realm.js';
import { Realms } from '../realms/registry/realms.js';
import type { Duty } from '../sites/shard-site.js';
import { Sites } from '../sites/sites.js';
import type { Actor } from '../store/actor.js';
import type { RealmStore } from '../store/realm-store.js';
import { Shards } from '../store/shards/shards.js';
import { type Location, Store } from '../store/store.js';
import { Failure } from '../telemetry/errors.js';
import { createLog, type Log } from '../telemetry/log.js';
import { refuseLostDatabase, sqliteFile } from './data-files.js';
import { masterKeyOf } from './secrets.js';

/** Where the main shard's database is. */
export function locationOf(config: Config): Location {
  const { database, databaseConnections: connections } = config;
  return database === undefined ? { sqlite: sqliteFile(config) } : { postgres: database, connections };
}

export function locationsOf(config: Config): { main: Location } & Record<string, Location> {
  const shards = Object.entries(config.shards).map(([name, { database }]) => [
    name,
    locationOf({ ...config, database }),
  ]);
  return { main: locationOf(config), ...Object.fromEntries(shards) };
}

export function reservedShards({ shards }: Config): string[] {
  return Object.keys(shards).filter((name) => shards[name]?.reserved);
}

/** The file's databases, as one process has them open. */
export interface Opened {
  realms: Realms;
  sites: Sites;
  close(): Promise<void>;
}

interface OpenOptions {
  publicUrl: string;
  duty: Duty;
  log: Log;
  /** Opens even if no database answers, and uses each once it does. */
  mayBeDown?: boolean;
}

type Work<Result> = (realms: Realms, sites: Sites) => Promise<Result>;

/** Connects to the file's databases and migrates them. */
export async function openRealms(
  config: Config,
  environment: Environment,
  { publicUrl, duty, log, mayBeDown = false }: OpenOptions,
): Promise<Opened> {
  refuseLostDatabase(config);
  const masterKey = masterKeyOf(config, environment);
  const shards = await Shards.open(locationsOf(config), {
    masterKey,
    conversions: conversionsWith(masterKey),
    log,
    mayBeDown,
    reserved: reservedShards(config),
  });
  try {
    const realms = await Realms.open(shards, masterKey, publicUrl);
    const replicated = replicatedRecords(masterKey);
    const sites = await Sites.open(shards, { settings: config, timers: config.timers, replicated, duty, log });
    const close = async (): Promise<void> => {
      await realms.audit.close();
      await sites.close();
      await shards.close();
    };
    return { realms, sites, close };
  } catch (error) {
    await shards.close();
    throw error;
  }
}

/**
 * Who runs the command, for the audit log. The name comes from the environment, since a container's user may have no
 * account. Users can set it as they like, so it proves nothing.
 */
function commandActor(): Actor {
  const { SUDO_USER, USER, USERNAME } = process.env;
  return { type: 'command', name: [SUDO_USER ?? USER ?? USERNAME, hostname()].filter(Boolean).join('@') };
}

/** For a command that works on the database directly, with the server running or not. It issues no tokens. */
export async function withRealms<Result>(config: Config, work: Work<Result>, duty: Duty = 'command'): Promise<Result> {
  const log = createLog(duty === 'command' ? 'warn' : 'error', process.stderr);
  const { realms, sites, close } = await openRealms(config, process.env, { publicUrl: '', duty, log });
  for (const shard of realms.shards.all) shard.actor = commandActor();
  try {
    return await work(realms, sites);
  } catch (error) {
    // Unlike a request, a command is the operator's, who may be told why.
    throw error instanceof DamagedRealm ? new Failure('conflict', 'realm_closed', error.message) : error;
  } finally {
    await close();
  }
}

/** As `withRealms`, for a command that would make no sense on a database that it had just created. */
export async function withExistingRealms<Result>(config: Config, work: Work<Result>, duty?: Duty): Promise<Result> {
  // With shards, the main one may be down while the one that matters is up.
  if (Object.keys(config.shards).length > 0 || (await Store.exists(locationOf(config))))
    return withRealms(config, work, duty);
  const where = config.database ? 'that PostgreSQL' : config.dataDir;
  const first = config.site ? 'run "ballast sites join"' : 'run "ballast start"';
  throw new Failure(
    'not-found',
    'no_database',
    `Ballast has no data in ${where} yet. Check --config, or ${first} first.`,
  );
}

/** Finds a realm, or throws an error that suggests the nearest name. */
export async function realmNamed(realms: Realms, name: string): Promise<Realm> {
  return (await realms.find(name)) ?? refuseUnknown(realms, name);
}

/** As `realmNamed`, but it does not load the realm, so it also finds one that a migration has closed. */
export async function storeOfRealm(realms: Realms, name: string): Promise<RealmStore> {
  const store = (await realms.shards.find(name))?.shard.realm(name);
  return store && (await store.get(realmKind, name)) ? store : refuseUnknown(realms, name);
}

async function refuseUnknown(realms: Realms, name: string): Promise<never> {
  const hint = suggestion(name, (await realms.shards.gather((shard) => shard.realmNames())).items) || '.';
  throw new Failure('not-found', 'unknown_realm', `There is no realm "${name}"${hint}`);
}
