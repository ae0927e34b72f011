import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const cleanups: (() => unknown)[] = [];

/**
 * Runs at the end of the test file or benchmark, latest first. Test files share a worker's modules, so a module that
 * they import must make no folder, port or server while it loads: those would end with the first file.
 */
export function atEnd(cleanup: () => unknown): void {
  cleanups.push(cleanup);
}

export async function runCleanups(): Promise<void> {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}

export function temporaryFolder(): string {
  const folder = mkdtempSync(join(process.env.TEST_STOCK ?? tmpdir(), 'ballast-'));
  atEnd(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}
