import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Sealer } from '../../src/crypto/sealer.js';
import { Secret } from '../../src/crypto/secret.js';
import type { Note } from '../../src/gateway/state/notes.js';
import { admin } from '../support/app.js';
import { Installation, SECRETS } from '../support/command.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { accessToken, addUser, appOf, outcome, realmWith } from './fixture.js';

function holdsSnapshot(file: string): boolean {
  const sealer = new Sealer<Note[]>(new Secret(SECRETS.BALLAST_GATEWAY_SECRET), 'gateway state');
  const lines = existsSync(file) ? readFileSync(file, 'latin1').split('\n') : [];
  return lines.some((line) => sealer.open('1', line)?.some(({ type }) => type === 'synced'));
}

describeWith(['util-linux'], 'a gateway whose state file cannot grow', () => {
  test.for([
    ['a revocation', 'not_ready'],
    ['only an account', 200],
  ] as const)('and lacks %s answers %s after a restart in an outage', async ([lost, expected]) => {
    const identity = await startInProcess({ realms: { acme: realmWith() } }, 'identity');
    const user = await addUser(identity.urls);
    const headers = bearer(await accessToken(appOf(identity.urls), user.username));
    const defaults = { upstream: await serveEcho(), realm: 'acme', clients: ['shop'] };
    const routes = [{ path: '/' }, { path: '/profile', account: ['email'] }];
    const gateway = await Installation.create({ gateway: { identity: identity.urls.management, defaults, routes } });
    const through = async (path = '/') => outcome(await send(gateway.urls.gateway + path, { headers }));
    const program = await gateway.start('--role', 'gateway');

    const file = join(gateway.folder, 'data', `gateway-${new URL(gateway.urls.gateway).port}.state`);
    await program.until('the snapshot is saved', () => holdsSnapshot(file));
    // As on a full disk, writes fail from here on. This needs no right to mount one.
    execFileSync('prlimit', [`--pid=${program.child.pid}`, '--fsize=100']);
    if (lost === 'only an account') expect(await through('/profile')).toBe(200);
    else {
      await admin(identity.urls, 'PATCH', user.path, { enabled: false });
      await expect.poll(through).toBe('revoked_token');
    }
    await expect.poll(async () => (await send(`${gateway.urls.management}/health/ready`)).text).toContain('EFBIG');

    await program.stop('SIGKILL');
    await identity.stop();
    await gateway.start('--role', 'gateway');
    expect(await through()).toBe(expected);
  });
});
