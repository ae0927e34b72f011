import { isListening, Program } from '../../support/processes.js';
import { installed } from './installed.js';

/** Runs oauth2-proxy on loopback until the end. */
export async function startOauth2Proxy(
  port: number,
  flags: Record<string, string | boolean>,
  env: NodeJS.ProcessEnv = {},
): Promise<Program> {
  const all = {
    'http-address': `127.0.0.1:${port}`,
    'cookie-secret': 'cookie-secret-for-tests-01234567',
    'cookie-secure': false,
    'email-domain': '*',
    ...flags,
  };
  const args = Object.entries(all).map(([name, value]) => `--${name}=${value}`);
  const proxy = new Program(installed('oauth2-proxy'), args, { env });
  await proxy.until('oauth2-proxy listens', () => isListening(port));
  return proxy;
}
