/** Fills empty databases from a backup. */

import { MAIN_SHARD } from '../../config/database.js';
import { randomToken } from '../../crypto/secret.js';
import { batchesOf } from '../../queues/batches.js';
import { Failure, isUnavailable } from '../../telemetry/errors.js';
import type { Conversions } from '../conversion.js';
import type { Statement } from '../engines/engine.js';
import { sql } from '../engines/sql.js';
import { readInstallation } from '../installation.js';
import { createSchema } from '../migrations.js';
import type { AnyKind } from '../records/kind.js';
import { openEngine } from '../store.js';
import { insertRows, type Row, rowPages } from '../tables.js';
import { markUnindexed } from '../terms/backlog.js';
import { Transaction } from '../transaction.js';
import { upgrade } from '../upgrade.js';
import type { RowProgress } from './backup.js';
import type { BackupReader } from './backup-file.js';
import { findLeftovers, RestoreTarget, writerOf } from './restore-target.js';
import type { Locations } from './shard-snapshot.js';

/** SQLite keeps each statement that it has prepared, so they must be few in kind and small. */
const ROWS_PER_STATEMENT = 25;
/** Each commit waits for the disk. This many make about a megabyte. */
const CHUNKS_PER_COMMIT = 16;

export interface RestoreOptions {
  locations: Locations;
  progress: RowProgress;
  /** For a backup in an earlier format. */
  conversions: Conversions;
  /** The types of job that are left out. */
  droppedJobs: readonly string[];
  /** A backup holds no index of terms. These kinds' records are indexed while the restored site serves. */
  indexedKinds: readonly AnyKind[];
  /** Changes each realm before anything can serve it. */
  amend?: ((transaction: Transaction) => Promise<unknown>) | undefined;
  /** The last change to each database before it can be opened. */
  closing?: Statement[] | undefined;
}

type Targets = [main: RestoreTarget, ...others: RestoreTarget[]];

/** @param backup Of a file that has been checked to its end. */
export async function restoreBackup(backup: BackupReader, options: RestoreOptions): Promise<void> {
  const { locations, conversions, amend } = options;
  const { header } = backup;
  const leftovers = await findLeftovers(locations);
  await withTargets(locations, async (targets) => {
    const [main] = targets;
    await claim(targets, leftovers);
    for (const { engine } of targets) await createSchema(engine, header.format);
    await load(backup, targets, options);
    for (const { engine } of targets) await upgrade(engine, conversions, () => readInstallation(engine));
    for (const target of targets) {
      await target.commit(options.indexedKinds.map(({ table }) => markUnindexed(table)));
      for await (const page of rowPages(target.engine, 'realms')) {
        const realms = page.map(({ realm }) => realm);
        await main.commit(
          realms.map((realm) => ({ sql: sql`INSERT INTO placements VALUES (${realm}, ${target.shard})` })),
        );
        if (amend) await amendRealms(target, realms, amend);
      }
    }
    for (const target of targets.toReversed()) await target.finish(header, options.closing);
  });
}

async function withTargets(locations: Locations, work: (targets: Targets) => Promise<void>): Promise<void> {
  const { [MAIN_SHARD]: main, ...others } = locations;
  const writer = randomToken(6);
  const targets: RestoreTarget[] = [];
  try {
    for (const [shard, location] of [[MAIN_SHARD, main] as const, ...Object.entries(others)]) {
      const engine = await openEngine(location);
      targets.push(new RestoreTarget(shard, engine, writerOf(shard, writer)));
      await engine.connect();
    }
    await work(targets as Targets);
  } catch (cause) {
    if (!isUnavailable(cause)) throw cause;
    throw new Failure('unavailable', 'restore_stopped', 'The restore stopped. Mend the cause, and run it again.', {
      cause,
    });
  } finally {
    await Promise.all(targets.map(({ engine }) => engine.close()));
  }
}

/**
 * The main shard is emptied last. A shard that the interrupted restore had finished is recognised only by the main
 * shard's old writer name.
 */
async function claim([main, ...others]: Targets, leftovers: Map<string, string>): Promise<void> {
  for (const other of others) {
    const leftBy = leftovers.get(other.shard);
    if (leftBy !== undefined) await other.empty(leftBy);
  }
  await main.claim(leftovers.get(MAIN_SHARD));
  for (const other of others) await other.claim();
}

async function load(backup: BackupReader, targets: Targets, { droppedJobs, progress }: RestoreOptions): Promise<void> {
  let batch = { target: targets[0], statements: [] as Statement[], chunks: 0 };
  let done = 0;
  for await (const { shard, table, rows } of backup.chunks()) {
    const target = targets.find((candidate) => candidate.shard === shard) ?? targets[0];
    if (target !== batch.target || batch.chunks === CHUNKS_PER_COMMIT) {
      await batch.target.commit(batch.statements);
      batch = { target, statements: [], chunks: 0 };
    }
    const kept = table === 'jobs' ? rows.filter(({ type }) => !droppedJobs.includes(type as string)) : rows;
    batch.statements.push(...inserts(table, kept));
    batch.chunks++;
    done += rows.length;
    progress(`restoring ${table}`, done);
  }
  await batch.target.commit(batch.statements);
}

function* inserts(table: string, rows: Row[]): Generator<Statement> {
  for (const batch of batchesOf(rows, ROWS_PER_STATEMENT)) {
    yield insertRows(table, batch);
  }
}

async function amendRealms(
  target: RestoreTarget,
  realms: string[],
  amend: NonNullable<RestoreOptions['amend']>,
): Promise<void> {
  const statements: Statement[] = [];
  for (const realm of realms) {
    const transaction = new Transaction(target.engine, realm, { writer: target.writer, now: Date.now() });
    await amend(transaction);
    statements.push(...(await transaction.finish()).statements);
  }
  await target.commit(statements);
}
