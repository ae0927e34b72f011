/** Lets a test wait for the background work of a Ballast that runs on SQLite. */
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';

/** @param type The start of the jobs' type, such as `mail`. */
export function unfinishedJobs(folder: string, type = ''): number {
  const database = new Sqlite(join(folder, 'data', 'ballast.db'), { readonly: true });
  const { total } = database
    .prepare("SELECT count(*) AS total FROM jobs WHERE state = 'ready' AND type LIKE ?")
    .get(`${type}%`);
  database.close();
  return total;
}
