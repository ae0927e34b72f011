import { decodeJwt } from 'jose';
import { describe, expect, test } from 'vitest';
import { type ResourceRecord, resourceId } from '../../src/realms/kinds/resources.js';
import type { User } from '../../src/realms/kinds/users.js';
import { ResourceCache } from '../../src/realms/resources/collection.js';
import { firstKey } from '../../src/realms/resources/resource-keys.js';
import { topicsOf, topicsOfUser } from '../../src/realms/users/account-basis.js';
import { addConsumer } from '../api-management/fixture.js';
import { App, admin } from '../support/app.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { serveInProcess, startInProcess } from '../support/in-process.js';
import { until } from '../support/processes.js';
import { addUser, CLIENT, outcome, signedInBrowser, startGateway } from './fixture.js';
import { startWire } from './wire.js';

const upstream = await serveEcho();
const gateway = {
  defaults: { realm: 'acme', upstream },
  routes: [
    { path: '/', clients: ['robot'], account: ['name'] },
    ...['base', 'renamed'].map((role) => ({ path: `/${role}`, consumers: ['*'], roles: [role] })),
  ],
};
const { urls } = await startInProcess({ gateway });

async function edit(method: string, path: string, body?: object) {
  const { status, text, json } = await admin(urls, method, `/realms/acme${path}`, body);
  if (status >= 300) throw new Error(text);
  return json;
}

await edit('PUT', '', { tokens: { algorithm: 'ES256' } });
for (const name of ['base', 'other', 'spare']) await edit('POST', '/roles', { name });
await edit('POST', '/roles', { name: 'editor', includes: ['base'] });
await edit('POST', '/groups', { name: 'eng', roles: ['other'] });
for (const name of ['eng/web', 'sales']) await edit('POST', '/groups', { name });

async function addService(id: string) {
  const { secret } = await edit('POST', '/clients', { id, generateSecret: true, grants: ['client_credentials'] });
  const app = new App(urls, 'acme', id, secret);
  const token = async () => (await app.post('token', { grant_type: 'client_credentials' })).json.access_token;
  return { app, token };
}

const robot = await (await addService('robot')).token();
const marker = await addService('marker');

async function addPerson(fields: object) {
  const user = await addUser(urls, fields);
  return { ...user, browser: await signedInBrowser(urls, user.username) };
}

const people = {
  editor: await addPerson({ roles: ['editor'] }),
  member: await addPerson({ groups: ['eng/web'] }),
  plain: await addPerson({}),
};

/** A gateway of its own, and all that the test sees of it. */
async function watch(filters: Parameters<typeof startWire>[1] = {}) {
  const heard: string[] = [];
  const answer = (text: string) => {
    heard.push(text);
    return filters.answer?.(text) ?? text;
  };
  const wire = await startWire(urls, { ...filters, answer });
  const own = await startGateway(wire.url, gateway);
  const me = ({ browser }: typeof people.plain) =>
    send(`${own.urls.gateway}/.ballast/me`, { headers: { cookie: browser.cookieHeader(own.urls.gateway) } });
  /**
   * The feed keeps its order, so the gateway has then heard of all earlier edits. The mark is a revocation, which only
   * the feed can bring. A changed account would prove nothing, since the gateway may have asked identity for it.
   */
  async function caughtUp() {
    const token = await marker.token();
    await marker.app.post('revoke', { token });
    const isRevoked = async () => outcome(await send(own.urls.gateway, { headers: bearer(token) })) === 'revoked_token';
    await until('the gateway has heard', isRevoked);
  }
  /** Uses every account, and names those that the gateway had to ask for. */
  async function reloaded() {
    await caughtUp();
    wire.accounts.length = 0;
    await Promise.all([...Object.values(people).map(me), send(own.urls.gateway, { headers: bearer(robot) })]);
    const ids = [...Object.entries(people).map(([name, { id }]) => [name, id]), ['robot', decodeJwt(robot).sub]];
    return ids.flatMap(([name, id]) => (wire.accounts.includes(id as string) ? name : []));
  }
  const withKey = async ({ headers }: { headers: Record<string, string> }, path: string) =>
    outcome(await send(own.urls.gateway + path, { headers }));
  await reloaded();
  return { own, wire, heard, me, caughtUp, reloaded, withKey };
}

const EVERYONE = ['editor', 'member', 'plain', 'robot'];

describe('a change of the setup', async () => {
  const { me, reloaded, caughtUp, heard, withKey } = await watch();

  // Each builds on those before it.
  test.for<[string, string, object | undefined, string[], object?]>([
    ['POST', '/roles', { name: 'new' }, []],
    ['PATCH', '/roles/spare', { includes: ['new'] }, []],
    ['PATCH', '/roles/base', { includes: ['new'] }, ['editor'], { roles: ['base', 'editor', 'new'] }],
    ['PATCH', '/roles/new', { name: 'newer' }, ['editor'], { roles: ['base', 'editor', 'newer'] }],
    ['PATCH', '/groups/eng', { roles: ['spare'] }, ['member'], { roles: ['newer', 'spare'] }],
    ['PATCH', '/groups/sales', { roles: ['other'] }, []],
    ['PATCH', '/groups/eng', { name: 'sales/eng' }, ['member'], { groups: ['sales/eng/web'] }],
    ['PATCH', '/groups/sales', { roles: [] }, ['member'], { roles: ['newer', 'spare'] }],
    ['DELETE', '/groups/sales%2Feng%2Fweb', undefined, ['member'], { roles: [], groups: [] }],
    ['POST', '/clients', { id: 'unrelated', redirectUris: CLIENT.redirectUris }, []],
    ['PATCH', '/clients/robot', { serviceAccountRoles: ['other'] }, ['robot']],
    ['PATCH', '/roles/other', { includes: ['spare'] }, ['robot']],
    ['PATCH', '/settings', { displayName: 'Acme' }, []],
    ['PATCH', '/settings', { secondFactor: { roles: ['other'] } }, EVERYONE],
    ['PATCH', '/settings', { displayName: 'Acme Inc.' }, []],
  ])('%s %s %j reaches the accounts of %j', async ([method, path, body, names, shown]) => {
    await edit(method, path, body);
    expect(await reloaded()).toEqual(names);
    if (shown) expect((await me(people[names[0] as keyof typeof people])).json).toMatchObject(shown);
  });

  test('reaches the consumers that have the role through others, and no others are sent again', async () => {
    const holder = await addConsumer(urls, 'holder', { roles: ['editor'] });
    const bystander = await addConsumer(urls, 'bystander', { roles: ['other'] });
    await caughtUp();
    heard.length = 0;
    const outcomes = async () => {
      await caughtUp();
      return [await withKey(holder, '/base'), await withKey(holder, '/renamed')];
    };
    expect(await outcomes()).toEqual([200, 'missing_role']);
    await edit('PATCH', '/roles/base', { name: 'renamed' });
    expect(await outcomes()).toEqual(['missing_role', 200]);
    await edit('PATCH', '/roles/renamed', { name: 'base' });
    await edit('PATCH', '/settings', { displayName: 'Acme Ltd.' });
    expect(await outcomes()).toEqual([200, 'missing_role']);
    await edit('DELETE', '/consumers/holder');
    expect(await outcomes()).toEqual(['invalid_api_key', 'invalid_api_key']);
    expect(await withKey(bystander, '/base')).toBe('missing_role');
    expect(heard.join('')).not.toContain('bystander');
  });
});

test('an account that a change overtakes on its way is not kept', async () => {
  let hold: Promise<unknown> | undefined;
  let isHeld = false;
  const { me, caughtUp } = await watch({
    async answer(text) {
      if (hold && text.includes(`"username":"${people.editor.username}"`)) {
        isHeld = true;
        await hold;
      }
      return text;
    },
  });
  await edit('PATCH', '/roles/base', { includes: [] });
  await caughtUp();
  let release = () => {};
  hold = new Promise<void>((resolve) => (release = resolve));
  const overtaken = me(people.editor);
  await expect.poll(() => isHeld, { interval: 5 }).toBe(true);
  await edit('PATCH', '/roles/editor', { includes: [] });
  await caughtUp();
  release();
  expect((await overtaken).json.roles).toEqual(['base', 'editor']);
  expect((await me(people.editor)).json.roles).toEqual(['editor']);
});

test('what a change took away stays so after a restart without identity', async () => {
  const consumer = await addConsumer(urls, 'short-lived');
  const { own, wire, caughtUp } = await watch();
  await edit('DELETE', '/consumers/short-lived');
  await edit('PATCH', '/roles/editor', { includes: ['spare'] });
  await caughtUp();
  await own.stop();
  wire.cut();
  const { gateway: url } = (await serveInProcess(own.installation, 'gateway')).urls;
  const asked = [people.editor, people.plain].map(({ browser }) =>
    send(`${url}/.ballast/me`, { headers: { cookie: browser.cookieHeader(url) } }),
  );
  expect((await Promise.all(asked)).map(({ status }) => status)).toEqual([503, 200]);
  expect(outcome(await send(`${url}/base`, { headers: consumer.headers }))).toBe('invalid_api_key');
});

test("a directory's group that the realm lacks is reached by the group that is renamed to its path", () => {
  const user = { username: 'ada', roles: [], groups: [firstKey('ops')] } as unknown as User;
  const topics = topicsOfUser(new ResourceCache(undefined as never), user);
  const reaches = (name: string) =>
    topicsOf(resourceId('groups', firstKey('eng')), { identity: { name } } as ResourceRecord).some((topic) =>
      topics.includes(topic),
    );
  expect([reaches('eng'), reaches('ops')]).toEqual([false, true]);
});

describe('during an upgrade', () => {
  test('a gateway that does not ask for changes gets all facts again, and drops all accounts', async () => {
    const { reloaded, heard, withKey } = await watch({ call: ({ takesChanges: _, ...body }) => body });
    const consumer = await addConsumer(urls, 'older', { roles: ['editor'] });
    await edit('PATCH', '/roles/editor', { includes: ['base'] });
    expect(await reloaded()).toEqual(EVERYONE);
    expect(await withKey(consumer, '/base')).toBe(200);
    expect(heard.join('')).not.toContain('"type":"changed"');
  });

  test('any change drops an account that does not say what it rests on', async () => {
    const { reloaded } = await watch({ answer: (text) => text.replace('"basis"', '"unknown"') });
    await edit('POST', '/roles', { name: 'unheld' });
    expect(await reloaded()).toEqual(EVERYONE);
  });
});

test('a change of more roles than the feed follows reaches their consumers too', async () => {
  const consumer = await addConsumer(urls, 'wide', { roles: ['spare'] });
  const { caughtUp, withKey } = await watch();
  expect(await withKey(consumer, '/base')).toBe('missing_role');
  const roles = [...Array.from({ length: 1001 }, (_, index) => `role-${index}`), 'base'];
  await edit('PUT', '', { tokens: { algorithm: 'ES256' }, roles: [...roles, { name: 'spare', includes: ['base'] }] });
  await caughtUp();
  expect(await withKey(consumer, '/base')).toBe(200);
});
