import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { runCleanups } from '../test/support/cleanup.js';
import { gatewayBenchmark } from './gateway/run.js';
import { tracingBenchmark } from './gateway/tracing.js';
import { defaultsBenchmark, isolationBenchmark } from './isolation/run.js';
import { sideBySideGrantsCase } from './keycloak/grants.js';
import { outageCase } from './keycloak/outage.js';
import { makingRealmsCase } from './keycloak/realms.js';
import { slowTenantCase } from './keycloak/slow-tenant.js';
import { startUpCase } from './keycloak/start-up.js';
import { loginBenchmark } from './login/run.js';
import { record } from './page.js';
import { results } from './report.js';
import { grantsCase } from './scale/grants.js';
import { idleCase } from './scale/idle.js';
import { importCase } from './scale/import.js';
import { realmsCase } from './scale/realms.js';
import { setupCase } from './scale/setup.js';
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
  'scale:setup:sqlite': () => setupCase('SQLite'),
  'scale:setup:postgresql': () => setupCase('PostgreSQL'),
  'scale:import': importCase,
  'scale:idle': idleCase,
  'scale:grants': grantsCase,
  sites: sitesBenchmark,
  'keycloak:start-up': startUpCase,
  'keycloak:grants': sideBySideGrantsCase,
  'keycloak:slow-tenant': slowTenantCase,
  'keycloak:outage': outageCase,
  'keycloak:realms': makingRealmsCase,
};

/** These cases leave their servers running for one another, since Keycloak takes minutes to warm up. */
function sharesServers(name = ''): boolean {
  return name.startsWith('keycloak:');
}

const names = Object.keys(BENCHMARKS);
const { values, positionals } = parseArgs({ options: { record: { type: 'boolean' } }, allowPositionals: true });
const asked = positionals.map((word) => names.filter((name) => name === word || name.startsWith(`${word}:`)));
if (asked.some((matches) => matches.length === 0)) {
  console.error(`The benchmarks are: ${names.join(', ')}. The part before a colon runs all of its cases.`);
  process.exit(2);
}

console.log(`${cpus().length} cores, ${process.arch}, Node ${process.versions.node}`);
const queue = asked.length > 0 ? asked.flat() : names;
for (const [index, name] of queue.entries()) {
  const startedAt = performance.now();
  let keepsServers = sharesServers(name) && sharesServers(queue[index + 1]);
  try {
    await BENCHMARKS[name]?.();
  } catch (error) {
    // One case's failure must not cost the figures of the others.
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
    keepsServers = false;
  }
  try {
    if (values.record) record(results);
  } finally {
    if (!keepsServers) await runCleanups();
  }
  console.error(`${name} took ${Math.round((performance.now() - startedAt) / 1000)} s`);
}
