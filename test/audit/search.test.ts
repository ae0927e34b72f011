import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { MasterKey } from '../../src/crypto/master-key.js';
import { Secret } from '../../src/crypto/secret.js';
import { type EventFilter, searchEvents } from '../../src/realms/audit/event-search.js';
import { type NewEvent, recordEvent } from '../../src/realms/audit/events.js';
import { locationOf } from '../../src/service/open-realms.js';
import { idBoundary, minuteOf, newEventId } from '../../src/store/event-ids.js';
import type { RealmStore } from '../../src/store/realm-store.js';
import { Store } from '../../src/store/store.js';
import { createLog } from '../../src/telemetry/log.js';
import { admin } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { newSqliteDatabase } from '../support/databases.js';
import { bearer } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';

const write = (store: RealmStore, events: NewEvent[]) =>
  store.transact(async (transaction) => {
    for (const event of events) recordEvent(transaction, event);
  });

test('ids sort the newest first, and a boundary parts them at its millisecond', () => {
  const near = fc.integer({ min: -61_000, max: 61_000 });
  const sorts = fc.property(fc.integer({ min: 1e12, max: 4e12 }), near, (at, offset) => {
    expect(newEventId(at + offset) < idBoundary(at)).toBe(offset >= 0);
    expect(minuteOf(newEventId(at))).toBe(at - (at % 60_000));
  });
  fc.assert(sorts, {
    seed: 1,
    examples: [
      [1.8e12, 0],
      [1.8e12, -1],
    ],
  });
});

test('any filter, at any page size, gives just its events, once and in order', async () => {
  const database = newSqliteDatabase();
  const shard = await database.open();
  const start = database.now;
  const [people, types] = [fc.constantFrom('ada', 'bob'), ['login.failed', 'login.succeeded', 'user.created'] as const];
  const event = fc.record({
    type: fc.constantFrom(...types),
    userId: people,
    ip: fc.constantFrom('a', 'b'),
    actor: fc.record({ type: fc.constant('operator' as const), id: people }),
  });
  const written = fc
    .sample(event, { seed: 1, numRuns: 40 })
    .map((one, index) => ({ ...one, at: start + index * 7000 }));
  for (const one of written) {
    database.now = one.at;
    await Promise.all(['acme', 'other'].map((realm) => write(shard.realm(realm), [one])));
  }
  const time = fc.integer({ min: 0, max: 40 }).map((index) => start + index * 7000);
  const fields = { type: fc.constantFrom('login.*', ...types), userId: people, actorId: people, ip: fc.constant('a') };
  const filters = fc.record({ ...fields, from: time, to: time }, { requiredKeys: [] });

  const finds = fc.asyncProperty(filters, fc.integer({ min: 1, max: 9 }), async (filter: EventFilter, limit) => {
    const { type = '', from = 0, to = Infinity } = filter;
    const expected = written.filter(
      (one) =>
        one.type.startsWith(type.replace('*', '')) &&
        one.userId === (filter.userId ?? one.userId) &&
        one.actor.id === (filter.actorId ?? one.actor.id) &&
        one.ip === (filter.ip ?? one.ip) &&
        one.at >= from &&
        one.at < to,
    );
    const found: object[] = [];
    let cursor: string | undefined;
    do {
      const page = await searchEvents(shard.realm('acme'), filter, { cursor, limit });
      found.push(...page.events.map((record) => record.event));
      cursor = page.next;
    } while (cursor !== undefined);
    expect(found).toEqual(expected.toReversed());
  });
  await fc.assert(finds, { seed: 1 });
});

const CROWD = 5600;
let ballast: InProcess;
beforeAll(async () => {
  ballast = await startInProcess({ realms: { acme: { tokens: { algorithm: 'ES256' } } } }, 'identity');
  const { file, variables } = ballast.installation;
  const masterKey = new MasterKey(new Secret(SECRETS.BALLAST_SECRET));
  const location = locationOf(loadConfig(file, 'database', variables).config);
  const shard = await Store.open({ location, masterKey, log: createLog('error') });
  await write(shard.realm('acme'), [
    { type: 'login.failed', ip: 'rare', username: '=cmd()', userAgent: ' +a;=b; "@c\n-d\t=e f-g' },
  ]);
  await write(shard.realm('acme'), Array(CROWD).fill({ type: 'login.succeeded', ip: 'common' }));
  await shard.close();
});

const get = (path: string) => admin(ballast.urls, 'GET', `/realms/acme/events${path}`);

test('a filter that no index serves stops after a while, and says where to go on', async () => {
  const first = (await get('?ip=rare')).json;
  expect(first).toEqual({ items: [], next: expect.any(String) });
  expect((await get(`?ip=rare&cursor=${first.next}`)).json).toMatchObject({ items: [{ ip: 'rare' }], next: null });
});

test.each(['type=login', 'from=yesterday', 'to=2030-01-01', 'userId=%00', 'user=ada'])(
  '%s is refused',
  async (query) => {
    for (const path of ['', '/export']) {
      expect(await get(`${path}?${query}`)).toMatchObject({
        status: 400,
        text: expect.stringContaining(query.split('=')[0]),
      });
    }
  },
);

test('CSV has one header and every event, and no cell can run as a formula', async () => {
  const { headers, text } = await get('/export?type=login.*');
  expect(headers).toMatchObject({ 'content-type': 'text/csv; charset=utf-8', 'transfer-encoding': 'chunked' });
  const lines = text.trimEnd().split('\r\n');
  expect(lines).toHaveLength(CROWD + 2);
  expect(lines[0]).toMatch(/^"id","at","realm","type","actor.type"/);
  expect(lines.at(-1)).toContain(`"rare"," '+a;'=b; ""'@c\n'-d\t'=e f-g",,,"'=cmd()"`);
  expect((await get('/export?type=realm.created')).text).toContain('"realm.created","file"');
  expect((await get('/export?type=key.deleted')).text).toBe(`${lines[0]}\r\n`);
});

test('JSON lines are the events that a search gives, however far back', async () => {
  const body = await new Promise<string>((resolve) => {
    const url = `${ballast.urls.management}/api/v1/realms/acme/events/export?format=jsonl&ip=rare`;
    request(url, { headers: bearer(SECRETS.BALLAST_ADMIN_TOKEN) }, (response) => resolve(text(response))).end();
  });
  expect(body).toBe(`${JSON.stringify((await get('?type=login.failed')).json.items[0])}\n`);
});
