/**
 * A database that a restore fills. From its first commit to its last it is marked as unfinished, so nothing serves
 * from it. The main shard is marked first and cleared last, so its mark stands for the whole site.
 */
import { MAIN_SHARD } from '../../config/database.js';
import { digest } from '../../crypto/secret.js';
import { Failure } from '../../telemetry/errors.js';
import type { Engine, Statement } from '../engines/engine.js';
import { name, sql } from '../engines/sql.js';
import { installationStatements, RESTORING } from '../installation.js';
import { LOCAL_TABLES, REALM_TABLES, RETIRED_TABLES } from '../tables.js';
import type { BackupHeader } from './backup-file.js';
import { type Locations, snapshotsOf } from './shard-snapshot.js';

const WRITER_LENGTH = 8;
const OWN_TABLES: readonly string[] = [...REALM_TABLES, ...RETIRED_TABLES, ...LOCAL_TABLES];

/** Each other shard's writer name is derived from the main shard's. That shows which restore it belongs to. */
export function writerOf(shard: string, mainWriter: string): string {
  return shard === MAIN_SHARD ? mainWriter : digest(`${mainWriter} ${shard}`).slice(0, WRITER_LENGTH);
}

/** Refuses any database that is in use. Gives the writer of each shard that holds what an interrupted restore left. */
export async function findLeftovers(locations: Locations): Promise<Map<string, string>> {
  const snapshots = await snapshotsOf(locations);
  for (const snapshot of snapshots) snapshot.close();
  const main = snapshots[0].installation;
  const leftovers = new Map<string, string>();
  for (const { shard, tables, installation } of snapshots) {
    if (tables.length === 0) continue;
    const isOfUnfinishedSite = main?.key_id === RESTORING && installation?.writer === writerOf(shard, main.writer);
    if (!installation || !(installation.key_id === RESTORING || isOfUnfinishedSite)) throw notEmpty(shard, locations);
    leftovers.set(shard, installation.writer);
  }
  return leftovers;
}

function notEmpty(shard: string, { [MAIN_SHARD]: main }: Locations): Failure {
  const message =
    'sqlite' in main
      ? `The database ${main.sqlite} is not empty. Stop Ballast and move it away, or choose another dataDir.`
      : `The database of shard ${shard} is not empty. Restore into one that has no tables.`;
  return new Failure('conflict', 'database_not_empty', message);
}

export class RestoreTarget {
  constructor(
    readonly shard: string,
    readonly engine: Engine,
    readonly writer: string,
  ) {}

  /** Drops what the restore with that writer left. */
  async empty(leftBy: string): Promise<void> {
    await this.#commitAs(leftBy, dropTables());
  }

  /** Fails if anything else has taken the database since it was found empty, or as `leftBy` left it. */
  async claim(leftBy?: string): Promise<void> {
    const create = installationStatements(this.engine, this.writer, RESTORING);
    if (leftBy !== undefined) return this.#commitAs(leftBy, [...dropTables(), ...create]);
    await this.#commitAs(undefined, [...create, heldBy(this.writer)]);
  }

  commit(statements: Statement[]): Promise<void> {
    return this.#commitAs(this.writer, statements);
  }

  /** From here on the database can be opened. */
  finish({ keyId, previousKeyId }: BackupHeader, closing: Statement[] = []): Promise<void> {
    const open = sql`UPDATE installation SET key_id = ${keyId}, previous_key_id = ${previousKeyId}, shard = ${this.shard}`;
    return this.commit([...closing, { sql: open }]);
  }

  /**
   * Commits only while this restore still owns the database. A running restore looks like an interrupted one, so a
   * second restore may take the database over. The first then stops.
   */
  async #commitAs(writer: string | undefined, statements: Statement[]): Promise<void> {
    const guarded = writer === undefined ? statements : [heldBy(writer), ...statements];
    if ((await this.engine.commit(guarded, { isLong: true })) === undefined) return;
    throw new Failure('conflict', 'restore_lost', `Another process has taken the database of shard ${this.shard}.`);
  }
}

function heldBy(writer: string): Statement {
  return { sql: sql`UPDATE installation SET writer = writer WHERE writer = ${writer}`, guard: 'taken' };
}

function dropTables(): Statement[] {
  return OWN_TABLES.map((table) => ({ sql: sql`DROP TABLE IF EXISTS ${name(table)}` }));
}
