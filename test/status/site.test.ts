import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { loginMetrics } from '../audit/fixture.js';
import { databaseName, healthOf } from '../cluster/fixture.js';
import { deadEndpoint, delegatedRealm, passwordServer } from '../delegation/tenant.js';
import { appsOf, PASSWORD } from '../identity/acme.js';
import { admin } from '../support/app.js';
import { Installation, SECRETS } from '../support/command.js';
import { send, serveEcho } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import type { Program } from '../support/processes.js';
import { errorsOf, overviewOf, QUICK_REPORTS, request, total } from './fixture.js';

const MARKED = 'hunter2-marked';
/** Stands for a bug. */
const BUG = `process.on('SIGUSR2', function bug() { JSON.parse('${MARKED}'); });`;

describeWith(['postgresql'], 'two identity nodes on PostgreSQL, and a gateway apart with workers', () => {
  let postgres: Postgres;
  let database: string;
  let tenant: Awaited<ReturnType<typeof passwordServer>>;
  let [first, second]: InProcess[] = [];
  let gateway: Installation;
  let program: Program;

  const workers = () => [...program.output.matchAll(/"pid":(\d+)/g)].map(([, pid]) => Number(pid));
  const status = async (installation: Installation) => {
    const { code, stdout } = await installation.run(['status', '--json']);
    return { code, ...JSON.parse(stdout) };
  };

  beforeAll(async () => {
    postgres = await Postgres.start();
    database = await postgres.createDatabase();
    tenant = await passwordServer();
    const config = {
      ...QUICK_REPORTS,
      database,
      realms: { globex: delegatedRealm([tenant.url], { maxConcurrent: 2, timeout: '2m' }) },
    };
    first = await startInProcess(config, 'identity');
    second = await startInProcess(config);
    const routes = [
      { path: '/up', upstream: await serveEcho(), auth: 'none' },
      { path: '/down', upstream: new URL(await deadEndpoint()).origin, auth: 'none' },
    ];
    const { BALLAST_GATEWAY_SECRET } = SECRETS;
    gateway = await Installation.create(
      { ...QUICK_REPORTS, gateway: { identity: first.urls.management, routes } },
      { BALLAST_GATEWAY_SECRET },
    );
    writeFileSync(join(gateway.folder, 'bug.cjs'), BUG);
    gateway.variables.NODE_OPTIONS = '--require ./bug.cjs';
    program = await gateway.start('--role', 'gateway', '--workers', '2');
  });

  test("any node shows another's hung tenant, and the workers' traffic summed", async () => {
    tenant.hang();
    const { shop } = appsOf(first.urls, 'globex');
    const logins = Promise.all(['ada', 'bob', 'cy'].map((name) => shop.passwordGrant(name, PASSWORD)));
    // A connection each, so that both workers get some.
    await request(6, `${gateway.urls.gateway}/up`, { connection: 'close' });
    await request(4, `${gateway.urls.gateway}/down`, { connection: 'close' });

    const seen = async () => {
      const { troubles, tenants, traffic, nodes } = await overviewOf(second.urls);
      return {
        subjects: troubles.map(({ subject }) => subject.name),
        tenants,
        requests: total(traffic.total.requests),
        states: nodes.map(({ state }) => state),
      };
    };
    await expect.poll(seen).toMatchObject({
      subjects: ['/down', 'globex'],
      tenants: [{ realm: 'globex', inFlight: 2, queued: 1 }],
      requests: 10,
      states: ['ready', 'ready', 'ready'],
    });
    tenant.release();
    await logins;
  });

  test('reports leave one row for each process, and nothing in the journal', async () => {
    const rows = async (query: string) => (await postgres.query(databaseName(database), query)).rowCount;
    expect(await rows('SELECT FROM nodes')).toBe(3);
    expect(await rows("SELECT FROM journal WHERE kind IN ('nodes', 'errors')")).toBe(0);
  });

  test('with the database down, gateways stay ready, the status says so, and exceptions arrive afterwards', async () => {
    await postgres.crash();
    for (const pid of workers()) process.kill(pid, 'SIGUSR2');
    const ready = (query = '') => send(`${second.urls.management}/health/ready${query}`);
    expect(await ready()).toMatchObject({
      status: 200,
      json: { degraded: expect.arrayContaining([expect.stringMatching(/^identity: the database/)]) },
    });
    for (const role of ['identity', 'all']) expect((await ready(`?role=${role}`)).status).toBe(503);
    expect((await send(`${first.urls.management}/health/ready`)).status).toBe(503);

    await expect.poll(async () => (await overviewOf(first.urls)).complete).toBe(false);
    await expect.poll(async () => (await healthOf(gateway.urls, 'gateway')).detail).toContain('the feed is down');
    const [atIdentity, atGateway] = await Promise.all([status(first.installation), status(gateway)]);
    expect(atIdentity).toMatchObject({ code: 1, complete: false });
    expect(atIdentity.troubles[0]).toMatchObject({
      code: 'database_down',
      summary: expect.stringContaining('only what'),
    });
    expect(atGateway).toMatchObject({ code: 1, nodes: [{ roles: ['gateway'] }] });
    expect(atGateway.troubles.map(({ code }) => code)).toContain('feed_down');
    expect((await admin(first.urls, 'GET', '/errors')).status).toBe(503);

    const before = await loginMetrics(first.urls);
    const issuer = `${first.urls.identity}/realms/uncached`;
    await appsOf(first.urls, 'uncached').shop.passwordGrant('ada', PASSWORD);
    for (const path of ['auth', 'auth?prompt=none', 'certs']) await send(`${issuer}/protocol/openid-connect/${path}`);
    expect(await loginMetrics(first.urls)).toEqual({ ...before, unavailable: before.unavailable + 2 });

    await postgres.resume();
    await expect
      .poll(() => errorsOf(second.urls))
      .toMatchObject([{ name: 'SyntaxError', count: 2, during: 'the process crashed' }]);
    const [error] = await errorsOf(second.urls);
    expect(error.stack).toContain('at process.bug');
    expect(JSON.stringify(error)).not.toContain(MARKED);
  });

  test('an exception that ends the whole process is counted when it starts again', async () => {
    await program.stop('SIGUSR2');
    program = await gateway.start('--role', 'gateway');
    await expect.poll(() => errorsOf(second.urls)).toMatchObject([{ count: 3 }]);
    const codes = async () => (await overviewOf(second.urls)).troubles.map(({ code }) => code);
    await expect.poll(codes).toEqual(expect.arrayContaining(['node_restarted', 'exceptions']));
  });
});
