/** `backup` and `restore`. */
import { existsSync } from 'node:fs';
import { type FileHandle, open, stat } from 'node:fs/promises';
import { MAIN_SHARD } from '../../config/database.js';
import { loadConfig } from '../../config/load.js';
import type { Config } from '../../config/schema.js';
import { peersIn } from '../../config/sites.js';
import type { MasterKey } from '../../crypto/master-key.js';
import { conversionsWith } from '../../realms/conversions/all.js';
import { INDEXED_KINDS, REPLICATED_KINDS } from '../../realms/kinds/all.js';
import { realmKind } from '../../realms/kinds/realm-record.js';
import { MAIL_REQUEST_JOB } from '../../realms/mailing/mail-requests.js';
import { masterKeyFile } from '../../service/data-files.js';
import { locationsOf } from '../../service/open-realms.js';
import { masterKeyOf } from '../../service/secrets.js';
import { rejoinAfterRestore } from '../../sites/membership.js';
import { type BackupContents, backUp, checkBackup, type RowProgress } from '../../store/backup/backup.js';
import { BackupReader } from '../../store/backup/backup-file.js';
import { restoreBackup } from '../../store/backup/restore.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { plural } from '../../wording/plural.js';
import { report } from '../terminal/output.js';
import { progressLines } from '../terminal/progress.js';

export interface BackupOptions {
  config: string;
  json?: boolean;
}

export interface RestoreOptions extends BackupOptions {
  keepSessions?: boolean;
  dryRun?: boolean;
}

export async function backup(path: string, options: BackupOptions): Promise<void> {
  const { config } = loadConfig(options.config, 'database', process.env);
  const masterKey = existingMasterKey(config, 'the database');
  const stopping = new AbortController();
  // So that the unfinished file is removed. A second signal ends the process at once.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stopping.abort());
  const locations = locationsOf(config);
  const contents = await backUp(path, { locations, masterKey, progress: progressOf(path), signal: stopping.signal });
  const keep = 'It cannot be restored without the master key, which it does not hold.';
  report(options, { ok: true, file: path, ...contents }, `Backed up ${describe(contents)} to ${path}. ${keep}`);
}

export async function restore(path: string, options: RestoreOptions): Promise<void> {
  const { dryRun = false } = options;
  const { config } = loadConfig(options.config, 'database', process.env);
  const locations = locationsOf(config);
  const hasPeers = peersIn(config).length > 0;
  // The other sites know which sessions have ended since. Ending all here would end them there too.
  const keepSessions = hasPeers || options.keepSessions === true;
  const progress = progressOf(path);
  const file = await openBackup(path);
  try {
    const masterKey = existingMasterKey(config, 'the backup');
    const contents = await checkBackup(file, path, masterKey, progress);
    if (!dryRun) {
      await restoreBackup(await BackupReader.open(file, path, masterKey), {
        locations,
        progress,
        conversions: conversionsWith(masterKey),
        // Raising the epoch voids the link in a queued mail. A queued request would make a new, valid link, so it is dropped.
        droppedJobs: keepSessions ? [] : [MAIL_REQUEST_JOB],
        indexedKinds: INDEXED_KINDS,
        amend: keepSessions ? undefined : endSessions,
        closing: hasPeers ? rejoinAfterRestore(config, REPLICATED_KINDS) : undefined,
      });
    }
    const intoMain = Object.keys(contents.shards).filter((shard) => !Object.hasOwn(locations, shard));
    const data = { ok: true, file: path, dryRun, keepSessions, ...contents, intoMain };
    report(options, data, describeRestore(path, contents, intoMain, { ...options, hasPeers }));
  } finally {
    await file.close();
  }
}

/** Raises the realm's epoch as a new writer, which also revokes what was issued after the backup was taken. */
async function endSessions(transaction: Transaction): Promise<void> {
  const { realm } = transaction;
  // A patch would bring a deleted realm back.
  if (await transaction.get(realmKind, realm)) await transaction.patch(realmKind, realm, { epoch: 1 });
}

/** Never generates a key: a new one could open nothing, and its file would be in the way of the right one. */
function existingMasterKey(config: Config, subject: string): MasterKey {
  const mayBeInFile = config.database === undefined;
  if (process.env.BALLAST_SECRET !== undefined || (mayBeInFile && existsSync(masterKeyFile(config)))) {
    return masterKeyOf(config, process.env);
  }
  const otherwise = mayBeInFile ? `, or put it in ${masterKeyFile(config)}` : '';
  const message = `Set BALLAST_SECRET to the master key that ${subject} was made with${otherwise}.`;
  throw new Failure('invalid', 'missing_secret', message);
}

async function openBackup(path: string): Promise<FileHandle> {
  try {
    if (!(await stat(path)).isFile()) throw new Error('it is read twice, so it must be a regular file');
    return await open(path);
  } catch (cause) {
    throw new Failure('invalid', 'unreadable_backup', `Cannot read ${path}.`, { cause });
  }
}

function progressOf(path: string): RowProgress {
  const show = progressLines();
  return (step, rows) => show(`${path}: ${step}, ${plural(rows, 'row')} so far`);
}

function describe({ shards, rows }: BackupContents): string {
  const realms = Object.values(shards).reduce((sum, count) => sum + count, 0);
  return `${plural(realms, 'realm')} in ${plural(rows, 'row')}`;
}

function describeRestore(
  path: string,
  contents: BackupContents,
  intoMain: string[],
  options: RestoreOptions & { hasPeers: boolean },
): string {
  const held = `${describe(contents)}, as of ${contents.takenAt}`;
  const merged = intoMain.map((shard) => `The file has no shard ${shard}, so its realms belong to ${MAIN_SHARD}.`);
  if (options.dryRun) return [`${path} is whole: ${held}.`, ...merged, 'Nothing was written.'].join('\n');
  const sessions = options.keepSessions
    ? 'Sessions were kept, with any that were ended after that time.'
    : 'All sessions, mailed links and trusted devices have ended.';
  const catchUp = 'This site catches up with the others before it serves. "ballast sites join" checks its server.';
  const next = options.hasPeers ? catchUp : sessions;
  return [`Restored ${held}.`, ...merged, next].join('\n');
}
