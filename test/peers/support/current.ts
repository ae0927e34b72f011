/** Lets ordinary tests run the command on the current Node LTS, with the current PostgreSQL. */
import { cpSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { installed } from './installed.js';

/** Inside the project, so that Node finds every other package in the project's own node_modules. */
const COPY = 'build/current-node';

/** The variables that test/support/ reads to find Node, the command and PostgreSQL. */
export function currentPrograms(): Record<string, string> {
  return {
    TEST_NODE: installed('node'),
    TEST_BALLAST: join(COPY, 'dist/cli/main.js'),
    PATH: `${installed('postgresql', 'bin')}${delimiter}${process.env.PATH}`,
  };
}

/** Copies the built command beside the SQLite binding that was compiled for that Node. */
export function setup(): void {
  rmSync(COPY, { recursive: true, force: true });
  mkdirSync(join(COPY, 'node_modules'), { recursive: true });
  for (const path of ['dist', 'package.json']) cpSync(path, join(COPY, path), { recursive: true });
  symlinkSync(installed('node-sqlite', 'node_modules/better-sqlite3'), join(COPY, 'node_modules/better-sqlite3'));
}
