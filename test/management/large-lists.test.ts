import { beforeAll, expect, test } from 'vitest';
import { PAGE_BYTES } from '../../src/store/queries/page.js';
import { admin } from '../support/app.js';
import { bearer, send } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';

const NAMES = Array.from({ length: 12 }, (_, index) => `large-${String(index).padStart(2, '0')}`);
const attributes = { filler: Array.from({ length: 110 }, (_, index) => String(index).padEnd(8000, 'x')) };
const LARGEST_ITEM = 1024 * 1024;

let ballast: InProcess;

const api = (method: string, path: string, json?: unknown) => admin(ballast.urls, method, `/realms/acme${path}`, json);

beforeAll(async () => {
  const acme = { tokens: { algorithm: 'ES256' }, roles: ['directory'], scim: { role: 'directory' } };
  ballast = await startInProcess({ realms: { acme } });
  for (const name of NAMES) {
    expect((await api('POST', '/users', { username: name, attributes })).status).toBe(201);
    expect((await api('POST', '/groups', { name, attributes })).status).toBe(201);
  }
});

test.each(['/users?', '/users?search=large&', '/groups?'])(
  '%s comes in short pages, whose cursors lead to every item',
  async (list) => {
    const names: string[] = [];
    for (let cursor: string | null = ''; cursor !== null; ) {
      const { json, text } = await api('GET', `${list}limit=1000${cursor && `&cursor=${cursor}`}`);
      expect(text.length).toBeLessThan(PAGE_BYTES + LARGEST_ITEM);
      names.push(...json.items.map(({ username, name }) => username ?? name));
      cursor = json.next;
    }
    expect(names).toEqual(NAMES);
  },
);

test('SCIM, whose clients page by position, still gets full pages', async () => {
  const { key } = (await api('POST', '/consumers', { name: 'directory', roles: ['directory'] })).json;
  const { json } = await send(`${ballast.urls.identity}/realms/acme/scim/v2/Users?count=200`, { headers: bearer(key) });
  expect(json.Resources.map(({ userName }) => userName)).toEqual(NAMES);
});

test('a scan of all users does not stop at a short page', async () => {
  const [last] = (await api('GET', `/users?username=${NAMES.at(-1)}`)).json.items;
  await api('POST', '/roles', { name: 'temporary' });
  await api('PATCH', `/users/${last.id}`, { roles: ['temporary'] });
  await api('DELETE', '/roles/temporary');
  await api('POST', '/roles', { name: 'temporary' });
  expect((await api('GET', `/users/${last.id}`)).json.roles).toEqual([]);
});
