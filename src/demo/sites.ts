/** `demo --sites`. */
import { randomBytes } from 'node:crypto';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { MINUTE } from '../config/values.js';
import { randomToken } from '../crypto/secret.js';
import { Listener } from '../http/listener.js';
import { keptSecret } from '../service/secrets.js';
import { stopSignal } from '../service/stop-signal.js';
import { Failure } from '../telemetry/errors.js';
import { checkUpstream, type DemoOptions, OPERATOR_NAME, withDemo } from './demo.js';
import { DemoMailbox } from './mailbox.js';
import { postgresHome } from './postgres.js';
import { sampleApp } from './sample-app.js';
import { DemoSite, type SiteParts } from './site.js';
import { SiteLinkSwitch } from './switch.js';

const NAMES = ['east', 'west'];
const SITE_LINK_TIMEOUT = MINUTE;
const POLL_MS = 100;

/** Unlike `Promise.all`, it leaves nothing half started for the clean-up to miss. */
async function allFinished(tasks: Promise<void>[]): Promise<void> {
  await Promise.allSettled(tasks);
  await Promise.all(tasks);
}

function partsIn(folder: string): SiteParts {
  const postgres = postgresHome(join(folder, 'postgres'));
  const secret = (name: string): string => keptSecret(join(folder, name), () => randomBytes(32).toString('hex'));
  const environment = { BALLAST_SECRET: secret('master.key'), BALLAST_ADMIN_TOKEN: randomToken() };
  return { folder, postgres, databasePassword: secret('postgres-password'), environment };
}

async function untilLinked(link: SiteLinkSwitch, folder: string): Promise<void> {
  for (const deadline = performance.now() + SITE_LINK_TIMEOUT; performance.now() < deadline; await pause(POLL_MS)) {
    if ((await link.view()).isSettled) return;
  }
  const states = (await link.view()).sites.map(({ site, link }) => `${site.name}: ${link?.detail ?? link?.state}`);
  const message = [`The sites did not link up. To begin anew, delete ${folder}.`, ...states].join('\n');
  throw new Failure('unavailable', 'not_linked', message);
}

export async function sitesDemo(options: DemoOptions): Promise<void> {
  checkUpstream(options);
  const folder = resolve(dirname(options.config), 'sites');
  const parts = partsIn(folder);
  const password = keptSecret(join(folder, 'demo-password'), () => randomToken(12));
  const sites = NAMES.map((name, index) => new DemoSite(name, index + 1, parts));

  const sample = await Listener.bind({ host: '127.0.0.1', port: 0 });
  sample.serve(sampleApp);
  const page = await Listener.bind({ host: '127.0.0.1', port: 0 });
  const mailbox = await DemoMailbox.start();
  try {
    process.stdout.write(`Starting two PostgreSQL servers in ${parts.postgres.folder}, and joining the sites.\n`);
    await allFinished(sites.map((site) => site.prepare()));
    const demo = { upstream: options.upstream ?? sample.url, password, smtpUrl: mailbox.smtpUrl, tenants: {} };
    for (const site of sites) await site.join(site.configAmong(sites));
    // One site makes the realm and its user, and the other gets them over the link.
    await allFinished(sites.map((site, index) => site.start(withDemo(site.configAmong(sites), demo), index === 0)));
    const link = new SiteLinkSwitch(page, sites);
    link.serve();
    await untilLinked(link, folder);
    const stopped = stopSignal();
    process.stdout.write(`
Ballast is running at two sites. This page cuts the link between them, and says what to try:

  Open      ${link.url}
  Username  demo
  Password  ${password}

${sites.map(({ name, appUrl }) => `  ${`Site ${name}`.padEnd(10)}${appUrl}`).join('\n')}
  Mailbox   ${mailbox.url}
  Console   ${sites[0]?.consoleUrl}  (as "${OPERATOR_NAME}", with the same password)

Stop with Ctrl+C.
`);
    await stopped;
  } finally {
    await page.close();
    await Promise.all(sites.map((site) => site.stopServing()));
    await Promise.all([sample.close(), mailbox.close(), ...sites.map((site) => site.stopDatabase())]);
  }
}
