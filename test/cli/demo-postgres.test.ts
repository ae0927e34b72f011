import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { sitesDemo } from '../../src/demo/sites.js';
import { temporaryFolder } from '../support/cleanup.js';

// No PATH can hide the folder in which Debian keeps it.
vi.mock('../../src/demo/programs.js', () => ({ findProgram: () => undefined, unprivileged: () => undefined }));

test('without PostgreSQL, the demo of two sites says how to install it, and writes nothing', async () => {
  const folder = temporaryFolder();
  await expect(sitesDemo({ config: join(folder, 'ballast.yaml') })).rejects.toThrow('apt-get install postgresql');
  expect(readdirSync(folder)).toEqual([]);
});
