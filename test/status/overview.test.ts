import { json } from 'node:stream/consumers';
import { beforeAll, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import type { Delivery } from '../../src/link/report.js';
import { statusView } from '../../src/overview/views.js';
import { Service } from '../../src/service/service.js';
import { createLog } from '../../src/telemetry/log.js';
import { addConsumer } from '../api-management/fixture.js';
import { deadEndpoint, delegatedRealm, passwordServer } from '../delegation/tenant.js';
import { CLIENT, startGateway } from '../gateway/fixture.js';
import { App, admin } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { bearer, send, serve, serveEcho } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { headlines, logIn, overviewOf, request, total } from './fixture.js';

let ballast: InProcess;
let dead: string;

beforeAll(async () => {
  dead = new URL(await deadEndpoint()).origin;
  const robot = (role: string) => ({ ...CLIENT, grants: ['client_credentials'], serviceAccountRoles: [role] });
  const [healthy, broken] = [await serveEcho(), await serve((_request, response) => response.writeHead(500).end())];
  ballast = await startInProcess({
    realms: {
      acme: delegatedRealm([(await passwordServer()).url]),
      globex: delegatedRealm([await deadEndpoint()]),
      ballast: {
        tokens: { algorithm: 'ES256' },
        roles: ['admin/acme', 'read-only'],
        clients: { admin: robot('admin/acme'), reader: robot('read-only') },
      },
    },
    gateway: {
      routes: [
        { path: '/orders', upstream: healthy, realm: 'acme', consumers: ['billing'] },
        { path: '/stock', upstream: dead, realm: 'acme', auth: 'optional' },
        { path: '/globex', upstream: broken, realm: 'globex', auth: 'optional' },
      ],
    },
  });
  const { urls } = ballast;
  const { headers } = await addConsumer(urls, 'billing');
  await request(4, `${urls.gateway}/orders`, headers);
  await request(2, `${urls.gateway}/orders`);
  await request(12, `${urls.gateway}/stock`);
  await request(5, `${urls.gateway}/globex`);
  await logIn(2, urls, 'acme');
  await logIn(12, urls, 'globex');
});

async function tokenOf(client: string): Promise<string> {
  const app = new App(ballast.urls, 'ballast', client, CLIENT.secret);
  return (await app.post('token', { grant_type: 'client_credentials' })).json.access_token;
}

test('it names the tenant and the services in trouble, and leaves the healthy ones out', async () => {
  const overview = await overviewOf(ballast.urls);
  expect(headlines(overview)).toEqual([
    'critical tenant_down globex',
    'critical service_down /stock',
    'critical service_failing /globex',
  ]);
  const [tenant, service] = overview.troubles;
  expect(tenant.advice).toContain('It takes no connections');
  expect(service.summary).toBe(
    `The service behind /stock is down at ${dead}. 12 of 12 requests to /stock failed in the last minute.`,
  );
  expect(overview.tenants).toMatchObject([
    { realm: 'globex', purpose: 'passwords', breaker: 'open', calls: 12, failures: 12 },
    { realm: 'acme', breaker: 'closed', calls: 2, failures: 0 },
  ]);
  expect(overview).toMatchObject({ complete: true, nodes: [{ roles: ['identity', 'gateway'], state: 'ready' }] });
});

test('a gateway whose reports are refused says so, and its next start tells of its shutdown', async () => {
  const reports: Delivery['report'][] = [];
  const identity = await serve(async (request, response) => {
    if (request.url === '/link/report') reports.push(((await json(request)) as Delivery).report);
    response.writeHead(404).end();
  });
  const { installation, logLines, stop } = await startGateway(identity, {});
  await expect.poll(() => JSON.stringify(logLines)).toContain('reports do not reach the overview');
  await stop();
  const [{ id }] = reports.splice(0);
  const config = loadConfig(installation.file, 'gateway', installation.variables).config;
  const log = createLog('silent', { write() {} });
  const next = await Service.start({ config, environment: installation.variables, log, role: 'gateway', apply: false });
  await next.close();
  expect(reports[0].stoppedUnheard).toEqual([id]);
});

test('traffic is counted by route and by consumer', async () => {
  const { routes, consumers } = (await overviewOf(ballast.urls)).traffic;
  const sums = ({ requests, refused, errors }) => [requests, refused, errors].map(total);
  expect(Object.fromEntries(routes.map((series) => [series.route, sums(series)]))).toMatchObject({
    '/orders': [6, 2, 0],
    '/stock': [12, 0, 12],
    '/globex': [5, 0, 5],
  });
  const billing = consumers.find(({ realm }) => realm === 'acme');
  expect([billing.consumer, sums(billing)]).toEqual(['billing', [4, 0, 0]]);
});

test("a realm's admin sees their realm's share, and nothing of other realms, nodes or upstreams", async () => {
  const token = await tokenOf('admin');
  const overview = await overviewOf(ballast.urls, token);
  expect(headlines(overview)).toEqual(['critical service_failing /stock']);
  expect(overview).toMatchObject({ nodes: [], sites: [], battery: null, tenants: [{ realm: 'acme' }] });
  expect(total(overview.traffic.total.requests)).toBe(18);
  for (const hidden of ['globex', dead]) expect(JSON.stringify(overview)).not.toContain(hidden);
  for (const path of ['/errors', '/status']) {
    expect((await admin(ballast.urls, 'GET', path, undefined, bearer(token))).status).toBe(403);
  }
});

test('a reader sees everything and dismisses nothing, and the gateway secret opens only the status', async () => {
  const [reader, secret] = [await tokenOf('reader'), SECRETS.BALLAST_GATEWAY_SECRET];
  const call = (token: string, method: string, path: string) =>
    admin(ballast.urls, method, path, undefined, bearer(token));
  expect((await overviewOf(ballast.urls, reader)).nodes).toHaveLength(1);
  expect((await call(reader, 'DELETE', '/errors/0123456789abcdef')).status).toBe(403);
  expect(statusView.parse((await call(secret, 'GET', '/status')).json).troubles).toHaveLength(3);
  for (const path of ['/overview', '/errors']) expect((await call(secret, 'GET', path)).status).toBe(401);
});

test('the command says what is wrong, and exits 1', async () => {
  const { installation, urls } = ballast;
  const lost = await startGateway(dead, {});
  const at = (url: string) => installation.run(['status', '--json', '--config', 'none', '--at', url]);
  const [own, gateway, nobody] = await Promise.all([installation.run(['status']), at(lost.urls.management), at(dead)]);
  expect(own.code).toBe(1);
  expect(own.stdout).toMatch(
    /^CRITICAL {2}The password server of globex is down: its breaker is open\.\n {10}It takes/,
  );
  expect(own.stdout).toMatch(new RegExp(`:${new URL(urls.management).port} +identity, gateway +\\S+ +ready`));
  expect([gateway.code, ...headlines(JSON.parse(gateway.stdout))]).toEqual([
    1,
    expect.stringContaining('gateway_not_ready'),
  ]);
  expect([nobody.code, ...headlines(JSON.parse(nobody.stdout))]).toEqual([1, 'critical node_unreachable 127.0.0.1']);
  expect(await send(`${lost.urls.management}/health/ready`)).toMatchObject({
    status: 503,
    json: { degraded: ['gateway: has not heard from identity yet'] },
  });
});

test('a delegate that is removed leaves the overview', async () => {
  await ballast.reconfigure({ realms: { globex: { tokens: { algorithm: 'ES256' } } } });
  await expect.poll(async () => (await overviewOf(ballast.urls)).tenants).toMatchObject([{ realm: 'acme' }]);
});
