import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { WebSocket } from 'ws';
import { atEnd, temporaryFolder } from './cleanup.js';
import { reservePort } from './ports.js';
import { findProgram, Program } from './processes.js';
import { RemoteTab } from './remote-tab.js';

const TURNED_OFF = [
  ...['app.normandy.enabled', 'app.update.auto', 'extensions.update.enabled', 'media.gmp-manager.updateEnabled'],
  ...['datareporting.healthreport.uploadEnabled', 'datareporting.policy.dataSubmissionEnabled'],
  ...['toolkit.telemetry.enabled', 'network.captive-portal-service.enabled', 'network.connectivity-service.enabled'],
  ...['browser.safebrowsing.malware.enabled', 'browser.safebrowsing.phishing.enabled', 'browser.region.update.enabled'],
  ...['browser.newtabpage.enabled', 'dom.push.connection.enabled', 'network.proxy.failover_direct'],
  'network.proxy.allow_bypass',
];

/** Whatever else the browser wants to fetch for itself goes to a proxy that is not there. Loopback needs no proxy. */
function preferences(deadPort: number): string {
  const all = {
    ...Object.fromEntries(TURNED_OFF.map((name) => [name, false])),
    'network.proxy.type': 1,
    'network.proxy.http': '127.0.0.1',
    'network.proxy.http_port': deadPort,
    'network.proxy.ssl': '127.0.0.1',
    'network.proxy.ssl_port': deadPort,
    'network.dns.disabled': true,
    'network.trr.mode': 5,
    'dom.ipc.processPrelaunch.enabled': false,
  };
  return Object.entries(all)
    .map(([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});\n`)
    .join('');
}

/** The tab of Debian's Firefox in a new profile, over WebDriver BiDi. It takes any certificate. */
export async function openFirefox(): Promise<RemoteTab> {
  const profile = temporaryFolder();
  writeFileSync(join(profile, 'user.js'), preferences(await reservePort()));
  const args = ['--headless', '--no-remote', '--profile', profile, '--remote-debugging-port', '0', 'about:blank'];
  const env = { PATH: process.env.PATH, HOME: profile, MOZ_CRASHREPORTER_DISABLE: '1' };
  const firefox = new Program(findProgram('firefox-esr') as string, args, { env });
  const address = await firefox.until('Firefox listens', () => /BiDi listening on (\S+)/.exec(firefox.output)?.[1]);
  const socket = new WebSocket(`${address}/session`);
  await once(socket, 'open');
  atEnd(() => socket.terminate());

  let lastId = 0;
  socket.on('message', (data) => {
    const message = JSON.parse(String(data));
    socket.emit(`reply ${message.id}`, message);
  });
  async function call(method: string, params: object) {
    socket.send(JSON.stringify({ id: ++lastId, method, params }));
    const [{ result, error, message }] = await once(socket, `reply ${lastId}`);
    if (error) throw new Error(`${method}: ${error}: ${message}`);
    return result;
  }

  await call('session.new', { capabilities: { alwaysMatch: { acceptInsecureCerts: true } } });
  const { context } = await call('browsingContext.create', { type: 'tab' });
  return new RemoteTab(async (expression) => {
    const { result } = await call('script.evaluate', { expression, target: { context }, awaitPromise: false });
    return result?.value;
  });
}
