import { request } from 'node:http';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { PASSWORD, usersNamed } from '../identity/acme.js';
import { App, admin } from '../support/app.js';
import { bearer, type Reply, send } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';

const SECRET = 'secret-of-a-service-account';
const ES256 = { tokens: { algorithm: 'ES256' } };
const robot = { secret: SECRET, grants: ['client_credentials'] };

let ballast: InProcess;
let adminToken: string;

beforeAll(async () => {
  const tenants = ['admin/rsa', 'admin/large', 'admin/small'];
  ballast = await startInProcess({
    realms: {
      rsa: { clients: { wiki: { saml: { acsUrls: ['https://wiki.test/acs'] } } } },
      large: { ...ES256, roles: Array.from({ length: 3000 }, (_, index) => `role-${index}`) },
      small: { ...ES256, roles: ['directory'], scim: { role: 'directory' } },
      quiet: { ...ES256, users: usersNamed('ada'), clients: { robot, cli: { grants: ['password'] } } },
      ballast: { ...ES256, roles: tenants, clients: { robot: { ...robot, serviceAccountRoles: tenants } } },
    },
  });
  adminToken = (await tokenIn('ballast')).json.access_token;
});

const tokenIn = (realm: string) =>
  new App(ballast.urls, realm, 'robot', SECRET).post('token', { grant_type: 'client_credentials' });
const asAdmin = (method: string, path: string, json?: unknown) =>
  admin(ballast.urls, method, `/realms${path}`, json, bearer(adminToken));

/** Sends `other` once the flood has its first reply, and tells how many more the flood got before `other` did. */
async function overtaking(size: number, flood: (index: number) => Promise<Reply>, other: () => Promise<Reply>) {
  const statuses: number[] = [];
  const replies = Array.from({ length: size }, async (_, index) => statuses.push((await flood(index)).status));
  await Promise.race(replies);
  const before = statuses.length;
  expect((await other()).status).toBe(200);
  const during = statuses.length - before;
  await Promise.all(replies);
  return { before, during, statuses: [...new Set(statuses)] };
}

test("a flood of key rotations does not hold up another realm's login", async () => {
  // The keys must be made, and not taken from the run's stock.
  vi.stubEnv('TEST_KEY_CLAIMS', undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  const signIn = () => new App(ballast.urls, 'quiet', 'cli').passwordGrant('ada', PASSWORD);
  await signIn();
  const { before, during, statuses } = await overtaking(12, () => asAdmin('POST', '/rsa/keys', {}), signIn);
  expect(statuses).toEqual([201]);
  expect(before + during).toBeLessThan(10);
});

test('a realm cannot pile up keys, and withdrawing one makes room', async () => {
  for (let count = 1; count < 40; count++) await asAdmin('POST', '/small/keys', {});
  expect((await asAdmin('POST', '/small/keys', {})).json).toMatchObject({ status: 409, code: 'too_many_keys' });
  const [waiting] = (await asAdmin('GET', '/small/keys')).json.items;
  await asAdmin('DELETE', `/small/keys/${waiting.kid}`);
  expect((await asAdmin('POST', '/small/keys', { signsIn: '0s' })).status).toBe(201);
});

test("a flood of reads of a large setup does not hold up another realm's token", async () => {
  const flood = () => asAdmin('GET', '/large/roles/role-1');
  const { before, during, statuses } = await overtaking(40, flood, () => tokenIn('quiet'));
  expect(statuses).toEqual([200]);
  expect(before + during).toBeLessThan(20);
});

test('nor does a flood of edits, of which none is lost', async () => {
  const flood = (index: number) => asAdmin('PUT', `/large/roles/edited/includes/role-${index}`);
  await asAdmin('POST', '/large/roles', { name: 'edited' });
  const { before, during, statuses } = await overtaking(40, flood, () => tokenIn('quiet'));
  expect(statuses).toEqual([204]);
  expect(before + during).toBeLessThan(20);
  expect((await asAdmin('GET', '/large/roles/edited')).json.includes).toHaveLength(40);
});

test("nor does a stranger's flood at a SAML address", async () => {
  const flood = () => send(`${ballast.urls.identity}/realms/rsa/protocol/saml/descriptor`);
  const { before, during, statuses } = await overtaking(150, flood, () => tokenIn('quiet'));
  expect(statuses).toEqual([200]);
  expect(before + during).toBeLessThan(100);
});

/** Takes all four of a lane's places with requests whose bodies never come, and gives a function that hangs them up. */
async function stall(url: string, token: string) {
  const headers = { ...bearer(token), 'content-type': 'application/json', 'content-length': 100 };
  const stalled = [1, 2, 3, 4].map(() => request(url, { method: 'POST', headers }).on('error', () => {}));
  await Promise.all(stalled.map((one) => new Promise((written) => one.write('{', written))));
  // By the time of these replies, the server has admitted what was sent before them.
  for (let round = 0; round < 10; round++) await tokenIn('quiet');
  return () => stalled.map((one) => one.destroy());
}

test.each(['the API', 'SCIM'])('busy requests to %s hold up only their own lane, until they hang up', async (way) => {
  const consumer = { name: way.replace(' ', '-'), roles: ['directory'] };
  const [url, token] =
    way === 'SCIM'
      ? [
          `${ballast.urls.identity}/realms/small/scim/v2/Users`,
          (await asAdmin('POST', '/small/consumers', consumer)).json.key,
        ]
      : [`${ballast.urls.management}/api/v1/realms/small/users`, adminToken];
  const hangUp = await stall(url, token);
  const order: string[] = [];
  const fifth = send(url, { headers: bearer(token) }).finally(() => order.push('fifth'));
  expect((await asAdmin('GET', '/large/users')).status).toBe(200);
  expect((await admin(ballast.urls, 'GET', '/realms/small/users')).status).toBe(200);
  order.push('others');
  hangUp();
  expect([(await fifth).status, order]).toEqual([200, ['others', 'fifth']]);
});
