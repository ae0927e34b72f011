import fc from 'fast-check';
import { afterAll } from 'vitest';
import { runCleanups, temporaryFolder } from './cleanup.js';
import './repeated-hashes.js';

// This runs before each test file, so each starts again at the first key. See rsa-keys.cjs.
process.env.TEST_KEY_CLAIMS = temporaryFolder();

fc.configureGlobal({ seed: 20_260_101, numRuns: 300 });
afterAll(runCleanups);
