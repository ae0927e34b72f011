/**
 * The thread that writes to SQLite. Its calls block until the disk answers, which must not stall the
 * gateway. It takes a group of commits at a time, and they share one sync.
 */
import { statSync } from 'node:fs';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { connectSqlite } from './sqlite-connection.js';

export type Commit = { text: string; parameters: unknown[]; guard: string | undefined }[];
export type WriterRequest = Commit[] | 'close';
/** The writer answers each group with one of these for each commit, in order. */
export type WriterResult = { failedGuard?: string; error?: string; code?: string | undefined };

const port = parentPort as MessagePort;
const { database, prepare } = connectSqlite(workerData as string);
const inode = statSync(database.name).ino;
// The savepoints' undo log would go to a temporary file.
database.pragma('temp_store = MEMORY');
// A page that many commits change is then copied back to the main file less often.
database.pragma('wal_autocheckpoint = 4000');

function resultOf(error: unknown): WriterResult {
  const { message, code } = error as NodeJS.ErrnoException;
  return { error: message, code };
}

function runStatements(commit: Commit): WriterResult {
  for (const { text, parameters, guard } of commit) {
    const { changes } = prepare(text).run(parameters);
    if (guard !== undefined && changes === 0) return { failedGuard: guard };
  }
  return {};
}

function runCommit(commit: Commit): WriterResult {
  prepare('SAVEPOINT one').run();
  let result: WriterResult;
  try {
    result = runStatements(commit);
  } catch (error) {
    // A full disk undoes the whole group by itself. Any other error belongs to this commit alone.
    if (!database.inTransaction) throw error;
    result = resultOf(error);
  }
  if (result.failedGuard !== undefined || result.error !== undefined) prepare('ROLLBACK TO one').run();
  prepare('RELEASE one').run();
  return result;
}

const transaction = database.transaction((group: Commit[]) => group.map(runCommit));

/** SQLite would go on writing to a file that has been deleted, and all of that would be lost at the next start. */
function requireSameFile(): void {
  if (statSync(database.name, { throwIfNoEntry: false })?.ino === inode) return;
  throw Object.assign(new Error(`${database.name} has been deleted or replaced`), { code: 'file_lost' });
}

function runGroup(group: Commit[]): WriterResult[] {
  try {
    requireSameFile();
    return transaction.immediate(group);
  } catch (error) {
    return group.map(() => resultOf(error));
  }
}

port.on('message', (request: WriterRequest) => {
  if (request !== 'close') return port.postMessage(runGroup(request));
  database.close();
  port.close();
});
