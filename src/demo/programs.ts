/** Finding and running the machine's own servers, for the demo and for the tests. */
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const POSTGRES_ROOT = '/usr/lib/postgresql';

export interface Account {
  uid: number;
  gid: number;
}

/** Debian keeps servers out of an ordinary user's PATH. Of several versions of PostgreSQL, this finds the newest. */
export function findProgram(name: string): string | undefined {
  const versions = existsSync(POSTGRES_ROOT) ? readdirSync(POSTGRES_ROOT) : [];
  const newestFirst = versions.sort((first, second) => second.localeCompare(first, 'en', { numeric: true }));
  const folders = [
    ...(process.env.PATH ?? '').split(delimiter).filter(Boolean),
    '/usr/sbin',
    ...newestFirst.map((version) => join(POSTGRES_ROOT, version, 'bin')),
  ];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/** The ids to run a server with, if it refuses to run as root and this is root. */
export function unprivileged(): Account | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string): number => Number(execFileSync('id', [flag, 'nobody']).toString());
  return { uid: id('-u'), gid: id('-g') };
}
