import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { errorView } from '../../src/overview/views.js';
import { Failure } from '../../src/telemetry/errors.js';
import { exceptionGroup, MAX_PENDING_GROUPS, mask } from '../../src/telemetry/exceptions.js';
import { createLog } from '../../src/telemetry/log.js';
import { addUser, realmWith } from '../gateway/fixture.js';
import { admin } from '../support/app.js';
import { temporaryFolder } from '../support/cleanup.js';
import { startInProcess } from '../support/in-process.js';
import { errorsOf } from './fixture.js';

test('a request that fails unexpectedly is listed without its data, and can be dismissed', async () => {
  const dataDir = join(temporaryFolder(), 'data');
  const config = { dataDir, realms: { acme: realmWith({ users: [] }) } };
  const before = await startInProcess(config, 'identity');
  const user = await addUser(before.urls);
  const database = new Sqlite(join(dataDir, 'ballast.db'));
  database.prepare("UPDATE users SET fields = 'hunter2' WHERE id = ?").run(user.id);
  database.close();
  await admin(before.urls, 'GET', user.path);
  const latest = await admin(before.urls, 'GET', user.path);
  expect(latest.status).toBe(500);
  // Its last report takes them along.
  await expect.poll(() => before.logLines.filter(({ status }) => status === 500)).toHaveLength(2);
  await before.stop();

  const { urls, installation } = await startInProcess(config, 'identity');
  const [error] = errorView
    .array()
    .length(1)
    .parse(await errorsOf(urls));
  expect(error).toMatchObject({ name: 'SyntaxError', count: 2, requestId: latest.headers['x-request-id'] });
  expect(error.stack).toMatch(/[ (]src\/store\//);
  expect(JSON.stringify(error)).not.toContain('hunter2');

  expect((await admin(urls, 'DELETE', `/errors/${error.fingerprint}`)).status).toBe(204);
  expect((await admin(urls, 'DELETE', `/errors/${error.fingerprint}`)).json.code).toBe('unknown_error');
  expect(await installation.run(['status'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Nothing is wrong/),
  });
});

test('outages and failing servers are not exceptions, and a silent log still groups those that are', () => {
  const lines: string[] = [];
  const log = createLog('silent', { write: (line) => lines.push(line) });
  log.error({ err: new Failure('unavailable', 'database_unavailable', 'Down.') }, 'outage');
  log.error({ err: new Error('refused'), reason: 'upstream_unreachable' }, 'upstream');
  log.error({ err: new Error('550'), job: 'mail' }, 'mail server');
  log.error({ err: new TypeError('bug'), job: 'mail' }, 'job');
  log.child({ shard: 'main' }).error({ err: new Error('bug'), reason: 'internal_error' }, 'gateway');
  expect([log.exceptions.take().map(({ during }) => during), lines]).toEqual([['job', 'gateway'], []]);
});

test('numbers and quoted text do not split a group, and a process holds only so many', () => {
  const { exceptions } = createLog('silent', { write() {} });
  for (const index of [1, 22, 333]) exceptions.add(new Error(`row ${index} of "table${index}" is bad`), '');
  expect(exceptions.take()).toMatchObject([{ count: 3 }]);
  for (let index = 0; index < 100; index++) exceptions.add(new Error('a '.repeat(index)), '');
  expect(exceptions.take()).toHaveLength(MAX_PENDING_GROUPS);
});

test.each([
  [`Unexpected token 'h', "{"a":"it's hunter2"}" is not valid JSON`, 'Unexpected token "…" is not valid JSON'],
  ['cannot reach postgres://ballast:hunter2@db/ballast now', 'cannot reach postgres://… now'],
  ['sent Bearer hunter2 and password=hunter2 for ada@acme.test', 'sent Bearer … and password=… for …'],
  ['bad ballast_key_0a1b2c3d4e5f6a7b', 'bad …'],
  ['cut short at "hunter2', 'cut short at "…"'],
  ["Cannot read properties of undefined (reading 'id')", "Cannot read properties of undefined (reading 'id')"],
])('%s is masked', (message, masked) => {
  expect(mask(message)).toBe(masked);
});

test('whatever is thrown makes a group that identity accepts, and nothing quoted is in it', () => {
  const text = fc.string({
    unit: fc.constantFrom('a', ' ', '"', "'", '\n    at ', '\0', '=', 'é'),
    maxLength: 400,
    size: 'max',
  });
  fc.assert(
    fc.property(text, text, text, (before, inside, after) => {
      const { exceptions } = createLog('silent', { write() {} });
      exceptions.add(new Error(`${before} "${inside}hunter2" ${after}`), before);
      exceptions.add(after, before);
      expect(JSON.stringify(exceptionGroup.array().parse(exceptions.take()))).not.toContain('hunter2');
    }),
    { seed: 1 },
  );
});
