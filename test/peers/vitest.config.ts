import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { COMMON } from '../../vitest.config.js';
import { currentPrograms } from './support/current.js';

const SHARING_KEYCLOAK = 'test/peers/keycloak/**/*.test.ts';

/** Ordinary tests that run a second time, on the current Node and PostgreSQL. Of sites', those that lean on replication. */
const ON_CURRENT = [
  'test/peers/current.test.ts',
  'test/main-job.test.ts',
  'test/store/*.test.ts',
  'test/sites/{heal,join,layouts,recovery,split,tls,upkeep}.test.ts',
];

export default defineConfig({
  oxc: { jsx: { importSource: 'preact' } },
  test: {
    ...COMMON,
    maxWorkers: availableParallelism() + 1,
    isolate: false,
    testTimeout: 300_000,
    hookTimeout: 400_000,
    projects: [
      {
        extends: true,
        test: { name: 'keycloak', include: [SHARING_KEYCLOAK], globalSetup: 'test/peers/keycloak/shared-server.ts' },
      },
      {
        extends: true,
        test: {
          name: 'current',
          include: ON_CURRENT,
          globalSetup: 'test/peers/support/current.ts',
          env: currentPrograms(),
        },
      },
      {
        extends: true,
        test: { name: 'others', include: ['test/peers/**/*.test.ts'], exclude: [SHARING_KEYCLOAK, ...ON_CURRENT] },
      },
    ],
  },
});
