import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { runCleanups } from '../test/support/cleanup.js';
import { gatewayBenchmark } from './gateway/run.js';
import { tracingBenchmark } from './gateway/tracing.js';
import { defaultsBenchmark, isolationBenchmark } from './isolation/run.js';
import { loginBenchmark } from './login/run.js';
import { record } from './page.js';
import { results } from './report.js';
import { grantsCase } from './scale/grants.js';
import { idleCase } from './scale/idle.js';
import { importCase } from './scale/import.js';
import { realmsCase } from './scale/realms.js';
import { usersCase } from './scale/users.js';
import { sitesBenchmark } from './sites/run.js';

/** A name's first part asks for all of its cases. */
const BENCHMARKS: Record<string, () => Promise<void>> = {
  gateway: gatewayBenchmark,
  'gateway:tracing': tracingBenchmark,
  login: loginBenchmark,
  'isolation:defaults': defaultsBenchmark,
  'isolation:tuned': isolationBenchmark,
  'scale:users': usersCase,
  'scale:realms': realmsCase,
  'scale:import': importCase,
  'scale:idle': idleCase,
  'scale:grants': grantsCase,
  sites: sitesBenchmark,
};

const names = Object.keys(BENCHMARKS);
const { values, positionals } = parseArgs({ options: { record: { type: 'boolean' } }, allowPositionals: true });
const asked = positionals.map((word) => names.filter((name) => name === word || name.startsWith(`${word}:`)));
if (asked.some((matches) => matches.length === 0)) {
  console.error(`The benchmarks are: ${names.join(', ')}. "gateway", "isolation" and "scale" run all of their cases.`);
  process.exit(2);
}

console.log(`${cpus().length} cores, ${process.arch}, Node ${process.versions.node}`);
for (const name of asked.length > 0 ? asked.flat() : names) {
  const startedAt = performance.now();
  try {
    await BENCHMARKS[name]?.();
  } finally {
    await runCleanups();
  }
  console.error(`${name} took ${Math.round((performance.now() - startedAt) / 1000)} s`);
}
if (values.record) record(results);
