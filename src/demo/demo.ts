import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, delimiter, dirname, join, relative } from 'node:path';
import { OPERATOR_ROLE, READ_ONLY_ROLE } from '../config/admin-roles.js';
import { validate } from '../config/faults.js';
import { loadConfig } from '../config/load.js';
import { OPERATORS_REALM } from '../config/realm.js';
import { type Config, configSchema } from '../config/schema.js';
import { origin } from '../config/values.js';
import { randomToken } from '../crypto/secret.js';
import { Listener, localUrl } from '../http/listener.js';
import { keptSecret } from '../service/secrets.js';
import { Service } from '../service/service.js';
import { stopSignal } from '../service/stop-signal.js';
import { Failure } from '../telemetry/errors.js';
import { createLog } from '../telemetry/log.js';
import { IsolationDemo } from './isolation.js';
import { DemoMailbox } from './mailbox.js';
import { sampleApp } from './sample-app.js';

export const OPERATOR_NAME = 'operator';

/**
 * Tries the usual port, and then some above it. A port that the system picks is the last resort: while the demo is not
 * listening, the system may give it to any other program.
 */
async function bindNear(usual: Config['listen']['gateway']): Promise<Listener> {
  for (const step of [0, 100, 200, 300, 400]) {
    const listener = await Listener.bind({ ...usual, port: usual.port + step }).catch(() => undefined);
    if (listener) return listener;
  }
  return Listener.bind({ ...usual, port: 0 });
}

/** The usual addresses where they are free, and other free ones where they are not. */
async function freeAddresses(): Promise<string[]> {
  const listeners: Listener[] = [];
  const lines: string[] = [];
  for (const [name, address] of Object.entries(configSchema.parse({}).listen)) {
    const listener = await bindNear(address);
    listeners.push(listener);
    lines.push(`  ${name}: ${new URL(listener.url).host}`);
  }
  await Promise.all(listeners.map((listener) => listener.close()));
  return lines;
}

/** The file is kept, so that a restart finds its sessions and other commands find its database. */
async function ensureConfigFile(file: string): Promise<void> {
  if (existsSync(file)) return;
  const comment = '# "ballast demo" adds its realms and its route to what this file says.';
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, [comment, 'dataDir: ./data', 'listen:', ...(await freeAddresses()), ''].join('\n'));
}

/** Browsers make passkeys for a host name, and not for an IP address. */
function namedUrl({ listen: { identity } }: Config): string | undefined {
  if (identity.port === 0) return undefined;
  return localUrl(identity, identity.tls !== undefined).replace(/127\.0\.0\.1\b|\[::1\]/, 'localhost');
}

function hasOperators({ realms }: Config): boolean {
  return OPERATORS_REALM in realms;
}

interface DemoParts {
  upstream: string;
  password: string;
  smtpUrl: string;
  tenants: object;
}

export function withDemo(config: Config, { upstream, password, smtpUrl, tenants }: DemoParts): Config {
  const user = { username: 'demo', email: 'demo@example.com', firstName: 'Demo', lastName: 'User', roles: ['staff'] };
  const route = { path: '/', upstream, realm: 'demo', whenSignedOut: 'redirect' };
  const mail = { url: smtpUrl, from: 'ballast@example.com' };
  const realm = {
    displayName: 'Ballast demo',
    roles: ['staff'],
    users: [{ ...user, password }],
    accounts: { registration: true },
    secondFactor: { trustDevice: '30d' },
    mail,
  };
  const operators = {
    displayName: 'Ballast',
    roles: [OPERATOR_ROLE, READ_ONLY_ROLE],
    users: [{ username: OPERATOR_NAME, password, roles: [OPERATOR_ROLE] }],
    // A trial should not need a phone. The password is random.
    secondFactor: { required: false },
  };
  const demo = configSchema.parse({
    mail,
    realms: { demo: realm, ...tenants, ...(!hasOperators(config) && { [OPERATORS_REALM]: operators }) },
    gateway: { routes: [{ ...route, account: ['username', 'name', 'email', 'roles'] }] },
  });
  const others = config.gateway.routes.filter(({ path, host }) => path !== '/' || host !== undefined);
  return {
    ...config,
    publicUrl: config.publicUrl ?? namedUrl(config),
    mail: config.mail ?? demo.mail,
    realms: { ...config.realms, ...demo.realms },
    gateway: { ...config.gateway, routes: [...others, ...demo.gateway.routes] },
  };
}

function shellWord(text: string): string {
  return /^[\w./:@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/**
 * How to run this same program from another terminal, which lacks the PATH that npm gives its scripts.
 * Never `npx ballast`: in the wrong folder, that offers to download whatever package has the name.
 */
function ownCommand(): string {
  const script = process.argv[1] as string;
  const { PATH = '', npm_command } = process.env;
  const isOnPath = npm_command === undefined && PATH.split(delimiter).includes(dirname(script));
  return isOnPath ? basename(script) : `node ${shellWord(relative('.', script))}`;
}

export interface DemoOptions {
  config: string;
  upstream?: string;
}

export function checkUpstream({ upstream }: DemoOptions): void {
  const [fault] = validate(origin.optional(), upstream).faults ?? [];
  if (fault) throw new Failure('invalid', 'usage', `--upstream ${fault.message}`);
}

export async function demo(options: DemoOptions): Promise<void> {
  checkUpstream(options);
  await ensureConfigFile(options.config);
  const { config } = loadConfig(options.config, 'all', process.env);
  const password = keptSecret(join(config.dataDir, 'demo-password'), () => randomToken(12));

  const sample = await Listener.bind({ host: '127.0.0.1', port: 0 });
  sample.serve(sampleApp);
  const isolation = await IsolationDemo.bind(password);
  const mailbox = await DemoMailbox.start();
  try {
    const upstream = options.upstream ?? sample.url;
    const whole = withDemo(config, { upstream, password, smtpUrl: mailbox.smtpUrl, tenants: isolation.realms });
    const service = await Service.start({
      config: whole,
      environment: process.env,
      log: createLog('warn', process.stderr),
      apply: true,
    });
    const { identity, management } = service.urls as Required<Service['urls']>;
    const publicUrl = whole.publicUrl ?? identity;
    isolation.serve({ identity, management, publicUrl });
    const asOperator = hasOperators(config) ? '' : `  (as "${OPERATOR_NAME}", with the same password)`;
    const stopped = stopSignal();
    process.stdout.write(`
Ballast is running.

  Open      ${config.gateway.origins?.[0] ?? service.urls.gateway}
  Username  demo
  Password  ${password}

  Account   ${publicUrl}/realms/demo/account
  Mailbox   ${mailbox.url}
  Console   ${config.consoleOrigins?.[0] ?? management}/console/${asOperator}

Once you are signed in, run this in another terminal, in this folder, and reload the page:

  ${ownCommand()} revoke --config ${shellWord(options.config)} --realm demo --user demo

To see that one tenant's slow password server hurts no other, go to

  ${isolation.url}

Stop with Ctrl+C.
`);
    await stopped;
    isolation.interrupt();
    await service.close();
  } finally {
    await Promise.all([sample.close(), isolation.close(), mailbox.close()]);
  }
}
