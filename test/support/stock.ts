/**
 * A folder that lasts for one run of the tests, for what is costly to make and the same for every test file:
 * RSA keys (`rsa-keys.cjs`), bytecode (`code-cache.js`) and empty PostgreSQL clusters (`postgres.ts`).
 * A benchmark or a drill has none.
 */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Vitest calls this for each project, before it starts any worker. */
export function setup(): (() => void) | undefined {
  if (process.env.TEST_STOCK) return undefined;
  const folder = mkdtempSync(join(tmpdir(), 'ballast-stock-'));
  process.env.TEST_STOCK = folder;
  return () => {
    delete process.env.TEST_STOCK;
    rmSync(folder, { recursive: true, force: true });
  };
}
