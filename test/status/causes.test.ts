import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { DAY, MINUTE } from '../../src/config/values.js';
import { metricsOf } from '../api-management/fixture.js';
import { deadEndpoint, delegatedRealm } from '../delegation/tenant.js';
import { realmWith } from '../gateway/fixture.js';
import { admin } from '../support/app.js';
import { createAuthority } from '../support/certificates.js';
import { temporaryFolder } from '../support/cleanup.js';
import { Installation, type Urls } from '../support/command.js';
import { send } from '../support/http.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { reservePort } from '../support/ports.js';
import { Postgres } from '../support/postgres.js';
import { QUICK_REPORTS } from './fixture.js';

const routes = [{ path: '/', upstream: 'http://service.test', realm: 'acme' }];
const realms = { acme: realmWith() };

const degraded = async (urls: Urls) => (await send(`${urls.management}/health/ready`)).json.degraded.join('\n');

async function troubles(urls: Urls): Promise<string> {
  const { json } = await admin(urls, 'GET', '/status');
  return json.troubles.map(({ severity, code, summary }) => `${severity} ${code} ${summary}`).join('\n');
}

test.concurrent.for([
  ['behind', -120_000],
  ['ahead of', 120_000],
])("a gateway's clock that is %s identity's is named", async ([direction, offset], { expect }) => {
  const identity = await startInProcess({ realms }, 'identity');
  const gateway = await Installation.create({
    ...QUICK_REPORTS,
    gateway: { identity: identity.urls.management, routes },
  });
  const NODE_OPTIONS = `--import=data:text/javascript,{const{now}=Date;Date.now=()=>now()+${offset}}`;
  const program = gateway.spawn(['start', '--role', 'gateway'], { NODE_OPTIONS });
  const fault = `the clock is 1\\d\\d s ${direction} identity's`;
  await expect.poll(() => troubles(identity.urls)).toMatch(new RegExp(`^critical clock_wrong On .*, ${fault}`));
  expect(await degraded(gateway.urls)).toMatch(new RegExp(fault));
  await program.stop();
  await identity.stop();
});

test.concurrent('a state file that cannot be written is named, until it can', async ({ expect }) => {
  const obstacle = join(temporaryFolder(), 'data');
  writeFileSync(obstacle, 'a file where the folder should be');
  const identity = await startInProcess({ realms }, 'identity');
  const gateway = { identity: identity.urls.management, routes };
  const { urls } = await startInProcess({ ...QUICK_REPORTS, dataDir: obstacle, gateway }, 'gateway');
  await expect.poll(() => troubles(identity.urls)).toMatch(/^warning state_unsaved .*state file cannot be written/);
  expect(await degraded(urls)).toContain('the state file cannot be written');
  expect(await metricsOf(urls)).toContain('ballast_gateway_state_saved 0');
  rmSync(obstacle);
  await expect.poll(() => troubles(urls)).toBe('');
});

test("a directory's first recheck is not overdue, however late in its time slot the node starts", async () => {
  skipAhead(DAY - (Date.now() % DAY) - MINUTE);
  const { urls, stop } = await startInProcess({ realms: { acme: delegatedRealm([await deadEndpoint()]) } }, 'identity');
  expect(await troubles(urls)).toBe('');
  await stop();
});

test('a certificate that has expired is named', async () => {
  const listen = { identity: { address: `127.0.0.1:${await reservePort()}`, tls: createAuthority().issue() } };
  const { urls } = await startInProcess({ listen }, 'identity');
  expect(await troubles(urls)).toBe('');
  skipAhead(3 * DAY);
  await expect.poll(() => troubles(urls)).toMatch(/^critical certificate_expired/);
});

test('a SQLite file that is deleted in use takes no more writes, and is named', async () => {
  const { urls, installation } = await startInProcess({ realms }, 'identity');
  rmSync(join(installation.folder, 'data'), { recursive: true });
  expect((await admin(urls, 'POST', '/realms/acme/users', { username: 'bob' })).status).toBe(503);
  await expect.poll(() => troubles(urls)).toMatch(/^critical database_unwritable .*deleted or replaced/);
});

describeWith(['postgresql'], 'on PostgreSQL', () => {
  let server: Postgres;
  beforeAll(async () => {
    server = await Postgres.start();
  });

  test('a database that turns read-only, or then refuses the node, is named', async () => {
    const { urls, stop } = await startInProcess({ database: await server.createDatabase(), realms }, 'identity');
    const addUser = async () => (await admin(urls, 'POST', '/realms/acme/users', { username: 'bob' })).status;
    await server.set('default_transaction_read_only', 'on');
    await expect.poll(() => troubles(urls)).toMatch(/^critical database_unwritable .*it is read-only/);
    expect([await addUser(), await degraded(urls)]).toEqual([503, expect.stringContaining('it is read-only')]);
    await server.set('default_transaction_read_only', 'off');
    await expect.poll(addUser).toBe(201);
    await expect.poll(() => troubles(urls)).toBe('');

    await server.query('test_0', 'UPDATE installation SET version = 99');
    await server.crash();
    await server.resume();
    await expect.poll(() => troubles(urls)).toMatch(/^critical database_refused/);
    await stop();
  });

  test("identity's clock is compared with the database's", async () => {
    const { urls, stop } = await startInProcess({ database: await server.createDatabase() }, 'identity');
    skipAhead(-120_000);
    await expect.poll(() => troubles(urls)).toMatch(/clock_wrong .* behind its database's/);
    await stop();
  });
});
