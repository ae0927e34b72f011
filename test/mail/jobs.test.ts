import { expect, onTestFinished, test, vi } from 'vitest';
import { DAY, MINUTE } from '../../src/config/values.js';
import { MAIL_POLICY } from '../../src/mail/mail-job.js';
import { JobRunner } from '../../src/store/jobs/job-runner.js';
import { type JobHandlers, PermanentError } from '../../src/store/jobs/job-type.js';
import type { Store } from '../../src/store/store.js';
import { onEachEngine } from '../support/databases.js';
import { send } from '../support/http.js';
import { runNext } from '../support/jobs.js';
import { startMailing } from './fixture.js';

function enqueue(store: Store, realm: string, count: number, type = 'mail', destination?: string): Promise<void> {
  return store.realm(realm).transact(async (transaction) => {
    for (let index = 0; index < count; index++)
      transaction.enqueue({ type, key: `${destination ?? 'a'}/${index}`, destination, payload: 'private' });
  });
}

/** It polls only when the test says so. */
function runnerOf(store: Store, handlers: JobHandlers): JobRunner {
  const runner = new JobRunner(store.jobs, handlers, (error) => expect.unreachable(String(error)));
  onTestFinished(() => runner.stop());
  return runner;
}

onEachEngine((newDatabase) => {
  async function setUp() {
    const database = await newDatabase();
    return { database, store: await database.open() };
  }

  test('one poll drains every lane, and finished jobs keep no payload', async () => {
    const { database, store } = await setUp();
    for (const realm of ['acme', 'globex', 'initech']) await enqueue(store, realm, 20);
    await runnerOf(store, { mail: { ...MAIL_POLICY, maxRunning: 2, run: async () => {} } }).poll();
    await expect
      .poll(() => database.sql('SELECT DISTINCT state, payload FROM jobs'))
      .toEqual([{ state: 'done', payload: 'null' }]);
  });

  test('realms share the places of a type evenly, and a full type holds up no other', async () => {
    const { store } = await setUp();
    for (const realm of ['acme', 'globex']) await enqueue(store, realm, 10);
    await enqueue(store, 'acme', 10, 'hook');
    const started: string[] = [];
    let release!: () => void;
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    const run = ({ realm }) => {
      started.push(realm);
      return released;
    };
    const hook = vi.fn();
    await runnerOf(store, { mail: { ...MAIL_POLICY, maxRunning: 6, run }, hook }).poll();
    await expect.poll(() => hook.mock.calls.length).toBe(10);
    expect(started.toSorted()).toEqual(['acme', 'acme', 'acme', 'globex', 'globex', 'globex']);
    release();
  });

  test('a lane that fails rests until the next poll', async () => {
    const { store } = await setUp();
    await enqueue(store, 'acme', 50);
    await enqueue(store, 'acme', 20, 'hook');
    const [run, hook] = [vi.fn().mockRejectedValue(new Error('down')), vi.fn()];
    await runnerOf(store, { mail: { ...MAIL_POLICY, maxRunningPerRealm: 1, run }, hook }).poll();
    await expect.poll(() => hook.mock.calls.length).toBe(20);
    expect(run).toHaveBeenCalledOnce();
  });

  test("destinations that hang or fail hold up no other, and keep within the realm's cap", async () => {
    const { store } = await setUp();
    for (const name of ['hung1', 'hung2', 'hung3', 'dead', 'healthy']) await enqueue(store, 'acme', 10, 'hook', name);
    const started = { hung: 0, dead: 0, heal: 0 };
    let release!: () => void;
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    const run = async ({ id }) => {
      started[id.slice('hook/'.length).slice(0, 4)]++;
      if (id.includes('dead')) throw new Error('down');
      if (id.includes('hung')) await released;
    };
    await runnerOf(store, { hook: { ...MAIL_POLICY, maxRunningPerRealm: 8, maxRunningPerDestination: 3, run } }).poll();
    await expect.poll(() => started.heal).toBe(10);
    expect(started.hung).toBeLessThan(8);
    expect(started.dead).toBeLessThan(10);
    const failed = () => store.jobs.failed({ state: 'retrying', limit: 10 });
    await expect.poll(failed).toHaveLength(started.dead);
    await store.jobs.retryLane({ type: 'hook', realm: 'acme', destination: 'dead' });
    expect(await failed()).toEqual([]);
    release();
  });

  test('mail is tried for four days, at most ten minutes apart', async () => {
    const { database, store } = await setUp();
    await enqueue(store, 'acme', 1);
    const handlers = { mail: { ...MAIL_POLICY, run: () => Promise.reject(new Error('down')) } };
    const [start, waits] = [database.now, [] as number[]];
    while (await runNext(store.jobs, handlers)) {
      const [{ at } = { at: database.now }] = await store.jobs.failed({ state: 'retrying', limit: 1 });
      waits.push(at - database.now);
      database.now = at;
    }
    expect([waits[0], Math.max(...waits)]).toEqual([2000, 10 * MINUTE]);
    expect((database.now - start) / DAY).toBeCloseTo(4, 1);
    expect(await store.jobs.failed({ state: 'dead', limit: 1 })).toMatchObject([{ at: database.now }]);
  });

  test('the API pages through failed jobs without their payloads, and retries each in its own realm', async () => {
    const { location } = await newDatabase();
    const config = {
      realms: { acme: {}, globex: {} },
      database: 'postgres' in location ? location.postgres : undefined,
    };
    const { realms, api, jobs, retry, urls } = await startMailing({ url: 'smtp://localhost' }, config);
    for (const realm of ['acme', 'globex']) await enqueue(realms.shards.main, realm, 2, 'hook');
    while (await runNext(realms.shards.main.jobs, { hook: () => Promise.reject(new PermanentError('never')) }));

    const first = (await api('/jobs?limit=3')).json;
    const second = (await api(`/jobs?limit=3&cursor=${first.next}`)).json;
    const dead = { type: 'hook', state: 'dead', attempts: 1, lastError: 'never', at: expect.stringMatching(/Z$/) };
    const all = ['acme', 'globex'].flatMap((realm) => [0, 1].map((key) => ({ ...dead, realm, id: `hook/a/${key}` })));
    expect([[...first.items, ...second.items], second.next]).toEqual([all, null]);
    expect((await api('/jobs?realm=globex')).json.items).toEqual(all.slice(2));

    expect((await retry(all[0])).status).toBe(204);
    expect(await jobs('dead')).toEqual(all.slice(1));
    expect(await jobs('retrying')).toMatchObject([{ realm: 'acme', id: 'hook/a/0', attempts: 0 }]);
    await runNext(realms.shards.main.jobs, { hook: async () => {} });
    expect((await retry(all[0])).json.code).toBe('unknown_job');

    const refused = [
      await api('/jobs?state=done'),
      await api('/jobs?cursor=AA'),
      await retry({ realm: 'acme', id: '\0' }),
      await api('/jobs?realm=nobody'),
      await send(`${urls.management}/api/v1/jobs`),
    ];
    expect(refused.map(({ status }) => status)).toEqual([400, 400, 400, 404, 401]);
  });
});
