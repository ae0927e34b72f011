/** Writes every shard to one file, and checks such a file. */
import { type FileHandle, open, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { MasterKey } from '../../crypto/master-key.js';
import { randomToken } from '../../crypto/secret.js';
import { Failure } from '../../telemetry/errors.js';
import { REALM_TABLES, RETIRED_TABLES, type Row, rowPages } from '../tables.js';
import { type BackupHeader, BackupReader, type Chunk, encodeBackup, startsLikeBackup } from './backup-file.js';
import type { Locations } from './shard-snapshot.js';
import { type Source, snapshotSite } from './site-snapshot.js';

/** A chunk ends with the row that takes it past this many characters. */
const CHUNK_SIZE = 64 * 1024;

const TABLES = [...REALM_TABLES, ...RETIRED_TABLES];

export type RowProgress = (step: string, rows: number) => void;

export interface BackupContents extends BackupHeader {
  rows: number;
  bytes: number;
  /** How many realms each shard had. */
  shards: Record<string, number>;
}

export interface BackupOptions {
  locations: Locations;
  masterKey: MasterKey;
  progress: RowProgress;
  signal: AbortSignal;
}

/** The file appears, or takes an older one's place, only once it is on disk and has been read back whole. */
export async function backUp(path: string, options: BackupOptions): Promise<BackupContents> {
  const destination = await realpath(path).catch(() => path);
  const draft = `${destination}.${randomToken(6)}.partial`;
  try {
    await refuseOtherFile(destination);
    const contents = await writeDraft(draft, options);
    options.signal.throwIfAborted();
    await rename(draft, destination);
    const folder = await open(dirname(destination));
    await folder.sync().finally(() => folder.close());
    return contents;
  } catch (cause) {
    await rm(draft, { force: true }).catch(() => {});
    if (cause instanceof Failure) throw cause;
    throw new Failure('unavailable', 'backup_failed', `Cannot back up to ${path}.`, { cause });
  }
}

/** Reads the whole file, and throws unless it can be restored. */
export async function checkBackup(
  file: FileHandle,
  path: string,
  masterKey: MasterKey,
  progress: RowProgress,
): Promise<BackupContents> {
  const reader = await BackupReader.open(file, path, masterKey);
  const shards = new Map<string, number>();
  let rows = 0;
  for await (const chunk of reader.chunks()) {
    if (!TABLES.includes(chunk.table)) {
      throw new Failure('conflict', 'backup_too_new', `${path} has a table that is unknown here. Upgrade Ballast.`);
    }
    if (chunk.table === 'realms') {
      shards.set(chunk.shard, (shards.get(chunk.shard) ?? 0) + chunk.rows.filter(({ deleted }) => !deleted).length);
    }
    rows += chunk.rows.length;
    progress('checking', rows);
  }
  return { ...reader.header, rows, bytes: (await file.stat()).size, shards: Object.fromEntries(shards) };
}

/** A slip of the hand must not replace the database, the master key or a device. */
async function refuseOtherFile(path: string): Promise<void> {
  const found = await stat(path).catch(() => undefined);
  if (!found) return;
  if (found.isFile()) {
    const file = await open(path);
    if (await startsLikeBackup(file).finally(() => file.close())) return;
  }
  throw new Failure('invalid', 'not_a_backup', `${path} exists and is not a Ballast backup. Choose another name.`);
}

async function writeDraft(draft: string, options: BackupOptions): Promise<BackupContents> {
  const { locations, masterKey, progress, signal } = options;
  const file = await open(draft, 'wx+', 0o600);
  try {
    const sources = await snapshotSite(locations, masterKey);
    try {
      const bytes = encodeBackup(headerOf(sources, masterKey), masterKey, chunksOf(sources, progress));
      await writeFile(file, bytes, { signal });
    } finally {
      for (const source of sources) source.close();
    }
    await file.sync();
    return await checkBackup(file, draft, masterKey, (step, rows) => {
      signal.throwIfAborted();
      progress(step, rows);
    });
  } finally {
    await file.close();
  }
}

/** A rotation reaches the shards one by one, and the file needs every key that any of them does. */
function headerOf(sources: [Source, ...Source[]], masterKey: MasterKey): BackupHeader {
  const named = sources.flatMap(({ installation }) => [installation.key_id, installation.previous_key_id]);
  const [keyId, previousKeyId = null] = masterKey.all.map(({ id }) => id).filter((id) => named.includes(id));
  const format = sources[0].installation.version;
  return { format, takenAt: new Date().toISOString(), keyId: keyId as string, previousKeyId };
}

async function* chunksOf(sources: Source[], progress: RowProgress): AsyncGenerator<Chunk> {
  let done = 0;
  for (const source of sources) {
    // The list includes the tables of earlier formats, so a database has only some of them.
    for (const table of TABLES.filter((name) => source.tables.includes(name))) {
      for await (const page of rowPages(source, table)) {
        const own = page.filter(({ realm }) => !source.elsewhere.has(realm));
        for (const rows of bySize(own)) yield { shard: source.shard, table, rows };
        done += own.length;
        progress(`reading ${table}`, done);
      }
    }
  }
}

function* bySize(rows: Row[]): Generator<Row[]> {
  let [start, size] = [0, 0];
  for (const [index, row] of rows.entries()) {
    for (const value of Object.values(row)) size += typeof value === 'string' ? value.length : 0;
    if (size < CHUNK_SIZE && index < rows.length - 1) continue;
    yield rows.slice(start, index + 1);
    [start, size] = [index + 1, 0];
  }
}
