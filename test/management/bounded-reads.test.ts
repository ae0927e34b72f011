/** Why work on one thing costs the same in a realm of any size. `npm run bench -- scale` measures what it costs. */
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { type Sql, sql } from '../../src/store/engines/sql.js';
import { SqliteEngine } from '../../src/store/engines/sqlite.js';
import { App } from '../support/app.js';
import type { Urls } from '../support/command.js';
import { startInProcess } from '../support/in-process.js';
import { type Api, make, newTenant } from './tenants.js';

const APP = { id: 'app', secret: 'a-secret-of-at-least-32-characters', grants: ['client_credentials'] };
const BYSTANDERS = ['a-bystander', 'z-bystander'];

let urls: Urls;
beforeAll(async () => {
  ({ urls } = await startInProcess({}));
});

/** A realm that is loaded already, in which a few things of each kind have nothing to do with the test. */
async function crowdedRealm(): Promise<{ api: Api; token(): Promise<number> }> {
  const { name, api } = await newTenant(urls);
  for (const other of BYSTANDERS) {
    await make(api, '/roles', { name: other });
    await make(api, '/groups', { name: other, roles: [other] });
    await make(api, '/clients', { id: other, allowedRoles: [other] });
    await make(api, '/users', { username: other, roles: [other], groups: [other] });
  }
  await make(api, '/roles', { name: 'staff' }, { name: 'chief' });
  await make(api, '/groups', { name: 'eng' });
  await make(api, '/clients', APP);
  await make(api, '/users', { username: 'ada', email: 'ada@acme.test', roles: ['staff'], attributes: { badge: '47' } });
  const app = new App(urls, name, APP.id, APP.secret);
  const token = async () => (await app.post('token', { grant_type: 'client_credentials' })).status;
  await token();
  return { api, token };
}

/** Gives the reads of resources and users from now on. Background work reads the audit log, which names everyone. */
function watchReads() {
  const [reads, pages] = [vi.spyOn(SqliteEngine.prototype, 'read'), vi.spyOn(SqliteEngine.prototype, 'readPage')];
  onTestFinished(() => {
    for (const spy of [reads, pages]) spy.mockRestore();
  });
  return async () => {
    const queries: Sql[] = [
      ...reads.mock.calls.map(([query]) => query),
      ...pages.mock.calls.map(([{ select, orderBy }]) => sql`${select} ORDER BY ${orderBy}`),
    ];
    const results = await Promise.all([...reads.mock.results, ...pages.mock.results].map(({ value }) => value));
    const isOfRealm = (query: Sql) => /\b(resources|users|terms)\b/.test(query.compile(() => '?').text);
    const rows = JSON.stringify(results.filter((_, index) => isOfRealm(queries[index])));
    const engine = reads.mock.contexts[0] as SqliteEngine;
    const plans = await Promise.all(
      queries.filter(isOfRealm).map((one) => engine.read(sql`EXPLAIN QUERY PLAN ${one}`)),
    );
    return { rows, steps: plans.flat().map(({ detail }) => detail as string) };
  };
}

/** A step of SQLite's that goes through a whole table, or all that a realm has of one kind. */
const READS_ALL = /^SCAN (resources|users|terms)\b|^SEARCH (?!unindexed).*\(realm=\?( AND (kind|type)=\?)?\)$/;

test.each([
  ['/roles/chief', { includes: ['staff'] }],
  ['/roles/staff', { name: 'crew' }],
  ['/groups/eng', { roles: ['staff'] }],
  ['/clients/app', { serviceAccountRoles: ['staff'] }],
  ['/settings', { defaultRoles: ['staff'] }],
])('reading %s, patching in %j and the next token read nothing unrelated', async (path, patch) => {
  const { api, token } = await crowdedRealm();
  const watched = watchReads();
  expect([(await api('GET', path)).status, (await api('PATCH', path, patch)).status, await token()]).toEqual([
    200, 200, 200,
  ]);
  const { rows, steps } = await watched();
  expect(rows).toContain('staff');
  expect(rows).not.toContain('bystander');
  expect(steps.filter((step) => READS_ALL.test(step))).toEqual([]);
});

test('deleting a role reads its holders, and no other user', async () => {
  const { api } = await crowdedRealm();
  const watched = watchReads();
  expect((await api('DELETE', '/roles/staff')).status).toBe(204);
  const { rows, steps } = await watched();
  expect(rows).toContain('ada@acme.test');
  expect(rows).not.toContain('bystander');
  expect(steps.filter((step) => READS_ALL.test(step))).toEqual([]);
});

test('a search uses the index on SQLite', async () => {
  const { api } = await crowdedRealm();
  const watched = watchReads();
  for (const query of ['search=ada', 'search=@acme', 'attribute=badge&value=47', 'role=staff&count=true']) {
    expect((await api('GET', `/users?${query}`)).json.items, query).toMatchObject([{ username: 'ada' }]);
  }
  const { rows, steps } = await watched();
  expect(rows).not.toContain('bystander');
  expect(steps).toContainEqual(expect.stringContaining('term=?'));
  expect(steps.filter((step) => READS_ALL.test(step))).toEqual([]);
});
