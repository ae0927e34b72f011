import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const MOCKING = ['test/outbound/lookup.test.ts', 'test/cli/demo-postgres.test.ts'];

/** Vitest starts with the longest files, and would leave these short, slow ones to run alone at the end. */
const SLOW = /drill\/drill|main-job|clients\/demo|sites\/|console\/console/;

class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (SLOW.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((first, second) => rank(first) - rank(second));
  }
}

const WORKER_FLAGS = [
  // A worker keeps all of Ballast loaded. With V8's usual sizes, it spends a tenth of its CPU on collecting garbage.
  ...['--min-semi-space-size=64', '--max-semi-space-size=64', '--initial-old-space-size=512', '--no-flush-bytecode'],
  // Nor need it give memory back while it waits, or wake threads to collect when every core is busy.
  ...['--no-memory-reducer', '--single-threaded-gc'],
  // Optimizing undici's WebAssembly parser costs more than it saves.
  '--liftoff-only',
  ...['--require', resolve('test/support/rsa-keys.cjs')],
];

/** Also for the peers' tests. */
export const COMMON = {
  globalSetup: ['test/support/stock.ts'],
  execArgv: WORKER_FLAGS,
  // Keeps the compiled sources between runs. Compiling them takes longer than most files' tests.
  experimental: { fsModuleCache: true },
  setupFiles: ['test/support/setup.ts'],
  expect: { poll: { timeout: 30_000, interval: 100 }, requireAssertions: true },
};

export default defineConfig({
  oxc: { jsx: { importSource: 'preact' } },
  test: {
    ...COMMON,
    // Commands share processes and bytecode. `TEST_PROCESSES=own npm test` starts each anew, as the peers' tests do.
    env: { TEST_PROCESSES: process.env.TEST_PROCESSES ?? 'shared' },
    // Many tests wait for servers, which would leave cores idle.
    maxWorkers: availableParallelism() + 2,
    projects: [
      // Loading Ballast anew for each file would take a sixth of the run. Only a file that mocks a module needs that.
      {
        extends: true,
        test: {
          name: 'shared',
          include: ['test/**/*.test.ts'],
          exclude: [...MOCKING, 'test/peers/**'],
          isolate: false,
        },
      },
      { extends: true, test: { name: 'mocking', include: MOCKING } },
    ],
    sequence: { sequencer: SlowestFirst },
    // Deadlines only catch a hang. No test measures time, so they are long enough for a busy machine.
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
});
