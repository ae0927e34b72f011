/**
 * A folder that lasts for one run of the tests, for what is costly to make and the same for every test file:
 * primes (`rsa-keys.cjs`), bytecode (`code-cache.js`) and empty PostgreSQL clusters (`postgres.ts`).
 * The tests' temporary folders are inside it. A benchmark or a drill has none.
 */
import { accessSync, chmodSync, constants, mkdtempSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const MEMORY = '/dev/shm';
const NEEDED_BYTES = 4 * 1024 ** 3;

/** Files cost less CPU in memory than on a disk. But a container may have little room there, or run no script from it. */
function canUseMemory(): boolean {
  const script = join(MEMORY, `ballast-probe-${process.pid}`);
  try {
    writeFileSync(script, '', { mode: 0o700, flag: 'wx' });
  } catch {
    return false;
  }
  try {
    accessSync(script, constants.X_OK);
    const { bavail, bsize } = statfsSync(MEMORY);
    return bavail * bsize >= NEEDED_BYTES;
  } catch {
    return false;
  } finally {
    rmSync(script);
  }
}

/** Vitest calls this for each project, before it starts any worker. */
export function setup(): (() => void) | undefined {
  if (process.env.TEST_STOCK) return undefined;
  const folder = mkdtempSync(join(!process.env.TMPDIR && canUseMemory() ? MEMORY : tmpdir(), 'ballast-stock-'));
  // Under root, servers run as another user, who must reach their folders.
  chmodSync(folder, 0o711);
  process.env.TEST_STOCK = folder;
  return () => {
    delete process.env.TEST_STOCK;
    rmSync(folder, { recursive: true, force: true });
  };
}
