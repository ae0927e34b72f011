import { readlinkSync, realpathSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Installation } from '../support/command.js';
import { Postgres } from '../support/postgres.js';
import { installed } from './support/installed.js';

test('the tests that are run again here really get the current Node and PostgreSQL', async () => {
  const postgres = await Postgres.start();
  const { child, output } = await (await Installation.create({ realms: { acme: {} } })).start();

  expect((await postgres.query('postgres', 'SHOW server_version')).rows[0].server_version).toMatch(/^18\./);
  expect(readlinkSync(`/proc/${child.pid}/exe`)).toBe(realpathSync(installed('node')));
  expect(output).not.toContain('Warning');
});
