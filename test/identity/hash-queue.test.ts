import { expect, test } from 'vitest';
import { newHashQueue } from '../../src/realms/limits/hash-queue.js';

const FULL = { statusCode: 503, code: 'too_many_logins' };

/** A queue whose only slot is taken until `drain` is called. */
function blockedQueue() {
  const queue = newHashQueue(1);
  const served: string[] = [];
  let unblock: (value?: unknown) => void;
  const blocked = new Promise((resolve) => {
    unblock = resolve;
  });
  const pending: Promise<unknown>[] = [queue.run('blocker', () => blocked)];
  const run = (realm: string, signal?: AbortSignal) => queue.run(realm, async () => served.push(realm), signal);
  return {
    run,
    add(realm: string, count: number) {
      pending.push(...Array.from({ length: count }, () => run(realm)));
    },
    async drain() {
      unblock();
      await Promise.all(pending);
      return served;
    },
  };
}

test('no more run at once than it allows, and a failure frees its slot', async () => {
  const queue = newHashQueue(2);
  let [running, most] = [0, 0];
  async function work(index: number) {
    most = Math.max(most, ++running);
    await new Promise(setImmediate);
    running--;
    if (index % 2 === 0) throw new Error('failed');
  }
  const results = await Promise.allSettled(
    Array.from({ length: 20 }, (_, index) => queue.run(`realm ${index % 3}`, () => work(index))),
  );
  expect([most, results.filter(({ status }) => status === 'fulfilled').length]).toEqual([2, 10]);
});

test('realms take turns', async () => {
  const queue = blockedQueue();
  queue.add('a', 4);
  queue.add('b', 2);
  queue.add('c', 1);
  expect((await queue.drain()).join('')).toBe('abcabaa');
});

test('a realm with a thousand waiting is refused, alone and only until there is room', async () => {
  const queue = blockedQueue();
  queue.add('flooded', 1000);
  await expect(queue.run('flooded')).rejects.toMatchObject(FULL);
  queue.add('quiet', 2);
  expect((await queue.drain()).lastIndexOf('quiet')).toBe(3);
  await expect(queue.run('flooded')).resolves.toBe(1003);
});

test('floods that fill the whole queue still leave every other realm a place', async () => {
  const queue = blockedQueue();
  for (let realm = 0; realm < 20; realm++) queue.add(`flooded ${realm}`, 500);
  await expect(queue.run('flooded 0')).rejects.toMatchObject(FULL);
  queue.add('quiet', 1);
  expect((await queue.drain()).indexOf('quiet')).toBe(20);
});

test('a caller that hangs up loses its place, and its work is never done', async () => {
  const queue = blockedQueue();
  const caller = new AbortController();
  const abandoned = queue.run('gone', caller.signal);
  queue.add('waiting', 2);
  caller.abort('hung up');
  await expect(abandoned).rejects.toBe('hung up');
  expect(await queue.drain()).toEqual(['waiting', 'waiting']);
});
