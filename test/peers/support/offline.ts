/**
 * Runs a test file in a Linux network namespace that has only its own loopback. A fuzzer invents addresses, and Ballast
 * calls some of what it is given. In there, neither can reach another host, or another program on this one.
 */
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { temporaryFolder } from '../../support/cleanup.js';

/** Only catches a hang. */
export const DEADLINE_MS = 1_200_000;

/** A resolver's daemon listens on a socket file, which a network namespace does not hide. So names come from /etc/hosts alone. */
const ENTER = `
  ip link set lo up
  mount --bind "$NSSWITCH" /etc/nsswitch.conf
  if [ -d /var/run/nscd ]; then mount -t tmpfs none /var/run/nscd; fi
  exec "$@"`;

function runOffline(file: string): Promise<{ error: Error | null; stdout: string }> {
  const nsswitch = join(temporaryFolder(), 'nsswitch.conf');
  writeFileSync(nsswitch, 'hosts: files\n');
  const namespaces = ['--map-root-user', '--net', '--mount'];
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/peers/vitest.config.ts', file];
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin`, NSSWITCH: nsswitch, OFFLINE_TEST: file };
  return new Promise((done) => {
    const args = [...namespaces, 'sh', '-ec', ENTER, 'sh', process.execPath, ...vitest];
    execFile('unshare', args, { env, maxBuffer: 64 * 1024 * 1024 }, (error, stdout) => done({ error, stdout }));
  });
}

/** As `describe`, for all the tests of the file at `url`. Outside the namespace, they are one test that starts it. */
export function describeOffline(name: string, url: string, tests: () => void): void {
  const file = fileURLToPath(url);
  if (process.env.OFFLINE_TEST === file) {
    if (Object.keys(networkInterfaces()).join() !== 'lo') throw new Error('This must run with loopback alone.');
    describe(name, tests);
    return;
  }
  test(name, { timeout: DEADLINE_MS }, async () => {
    const { error, stdout } = await runOffline(file);
    expect(error?.message, stdout).toBeUndefined();
  });
}
