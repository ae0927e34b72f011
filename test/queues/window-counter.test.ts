import { expect, test } from 'vitest';
import { WindowCounter } from '../../src/queues/window-counter.js';

const PER = 100;

test("a key's window opens with its first count, and later counts do not prolong it", () => {
  const counter = new WindowCounter(10);
  counter.add('a', PER, 1030);
  expect(counter.add('a', PER, 1129, 4)).toEqual({ count: 5, endsAt: 1130 });
  expect(counter.count('b', PER, 1129)).toBe(0);
  expect(counter.add('a', PER, 1130)).toEqual({ count: 1, endsAt: 1230 });
});

test('a window that was opened while the clock was ahead does not outlast the correction', () => {
  const counter = new WindowCounter(10);
  counter.add('a', PER, 9000);
  expect(counter.count('a', PER, 1000)).toBe(0);
});

test('past the limit of keys, the one that was used longest ago is forgotten', () => {
  const counter = new WindowCounter(2);
  for (const key of ['a', 'b', 'a', 'c']) counter.add(key, PER, 0);
  expect(['a', 'b', 'c'].map((key) => counter.count(key, PER, 0))).toEqual([2, 0, 1]);
});
