import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { MINUTE, SECOND } from '../../src/config/values.js';
import { TRIP_AT } from '../../src/outbound/breaker.js';
import { Budget } from '../../src/outbound/budget.js';
import { CallFault } from '../../src/outbound/call-fault.js';
import { Destination } from '../../src/outbound/destination.js';
import { UNRELATED_WINDOW } from '../../src/outbound/suspects.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const advance = (milliseconds: number) => vi.advanceTimersByTimeAsync(milliseconds);
const after = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A server answers after so many milliseconds, or else goes wrong in one of these ways. */
type Manner = number | 'hangs' | 'refuses' | 'unreachable' | 'resets';

function destinationOf(servers: Record<string, Manner>, limits = {}, budget = new Budget(100_000)) {
  const sent: string[] = [];
  const targets = new Map(Object.keys(servers).map((name) => [name, name]));
  const destination = new Destination(
    targets,
    { timeout: 30 * SECOND, maxConcurrent: 200, maxQueued: 2000, ...limits },
    budget,
    () => {},
  );
  async function attempt(name: string, call) {
    const manner = servers[name];
    if (manner === 'refuses') throw new CallFault('connect', 'refused');
    if (manner === 'unreachable') await after(10 * SECOND);
    call.sending();
    sent.push(name);
    if (manner === 'resets') throw new CallFault('reset', 'reset');
    await after(typeof manner === 'number' ? manner : 60 * MINUTE);
    return { outcome: name };
  }
  /** Gives the name of the server that answered, or the fault's code. */
  const call = (hangUp?: AbortSignal, about?: string, source?: string): Promise<string> =>
    destination.call(destination.callDeadline(hangUp, about, source), attempt).then(
      ({ outcome }) => outcome,
      ({ code }) => code,
    );
  const burst = async (count: number) => tally(await Promise.all(Array.from({ length: count }, () => call())));
  return {
    destination,
    servers,
    sent,
    call,
    burst,
    states: () => destination.endpoints.map(({ breaker }) => breaker.state),
  };
}

function tally(results: string[]): Record<string, number> {
  const counts = {};
  for (const result of results) counts[result] = (counts[result] ?? 0) + 1;
  return counts;
}

async function within<Result>(milliseconds: number, work: Promise<Result>): Promise<Result | 'pending'> {
  await advance(milliseconds);
  return Promise.race([work, Promise.resolve().then(() => 'pending' as const)]);
}

test('the deadline ends calls in flight and in the queue together, and no sooner', async () => {
  const { burst } = destinationOf({ only: 'hangs' }, { maxConcurrent: 2 });
  const calls = burst(5);
  expect(await within(30 * SECOND - 1, calls)).toBe('pending');
  expect(await within(1, calls)).toEqual({ timeout: 2, queue_timeout: 3 });
});

describe('the breaker', () => {
  test('takes a slow success for a success', async () => {
    const { burst, states } = destinationOf({ first: 29 * SECOND, second: 29 * SECOND });
    expect(await within(29 * SECOND, burst(40))).toEqual({ first: 20, second: 20 });
    expect(states()).toEqual(['closed', 'closed']);
  });

  test('when open, refuses at once and lets one trial through each second', async () => {
    const { burst, servers, states } = destinationOf({ only: 'resets' });
    await burst(TRIP_AT);
    expect(await burst(5)).toEqual({ breaker_open: 5 });
    await advance(SECOND);
    expect(await burst(5)).toEqual({ reset: 1, breaker_open: 4 });
    servers.only = 100;
    await advance(SECOND);
    expect(await within(100, burst(5))).toEqual({ only: 1, breaker_open: 4 });
    expect(states()).toEqual(['closed']);
  });

  test.each(['one address', undefined])('refuses no other name, however many fail from %s', async (source) => {
    const { call } = destinationOf({ only: 'resets' });
    for (let turn = 0; turn < 5 * TRIP_AT; turn++) expect(await call(undefined, `name${turn}`, source)).toBe('reset');
  });

  describe('after failures from many addresses, while one goes on with new names', () => {
    async function afterOutage(lasting: number) {
      const { call, servers } = destinationOf({ only: 'resets' });
      for (let turn = 0; turn < TRIP_AT; turn++) await call(undefined, `name${turn}`, `address${turn}`);
      for (let time = 0; time < lasting; time += 100) {
        await advance(100);
        await call(undefined, `odd${time}`, 'address0');
      }
      servers.only = 10;
      return (source: string) => within(10, call(undefined, 'ada', source));
    }

    test('another address has a trial of its own', async () => {
      const signInFrom = await afterOutage(3 * SECOND);
      expect([await signInFrom('address0'), await signInFrom('another')]).toEqual(['breaker_open', 'only']);
    });

    test('users who share that address get in once the other failures are old', async () => {
      const signInFrom = await afterOutage(UNRELATED_WINDOW);
      expect(await signInFrom('address0')).toBe('only');
    });
  });

  test('is not opened by old calls that time out after the server has recovered', async () => {
    const { burst, call, servers, states } = destinationOf({ only: 'hangs' });
    const lost = burst(50);
    await advance(5 * SECOND);
    servers.only = 100;
    expect(await within(100, call())).toBe('only');
    expect(await within(25 * SECOND, lost)).toEqual({ timeout: 50 });
    expect(states()).toEqual(['closed']);
  });

  test('does not blame the server for time spent in the queue', async () => {
    const { burst, states } = destinationOf({ only: 20 * SECOND }, { maxConcurrent: 20 });
    expect(await within(30 * SECOND, burst(40))).toEqual({ only: 20, queue_timeout: 20 });
    expect(states()).toEqual(['closed']);
  });
});

describe('balancing', () => {
  test.each([10, 200, 6000])('with a call every %i ms, nine in ten find the quick endpoint', async (interval) => {
    const { call, sent } = destinationOf({ slow: 5 * SECOND, quick: 100 });
    for (let count = 0; count < 500; count++) {
      call();
      await advance(interval);
    }
    expect(tally(sent).quick).toBeGreaterThanOrEqual(450);
  });

  test('an endpoint that failed is passed over, and gets its share again once it is back', async () => {
    const { burst, call, servers } = destinationOf({ flaky: 'resets', steady: 10 });
    expect(await call()).toBe('reset');
    servers.flaky = 10;
    expect(await within(10, burst(10))).toEqual({ steady: 10 });
    await advance(2 * SECOND);
    expect(await within(10, burst(10))).toEqual({ flaky: 1, steady: 9 });
    expect(await within(10, burst(10))).toEqual({ flaky: 5, steady: 5 });
  });

  test('an endpoint that is reached after the call has moved on is sent nothing', async () => {
    const { call, sent } = destinationOf({ late: 'unreachable', live: 100 });
    expect(await within(3100, call())).toBe('live');
    await advance(MINUTE);
    expect(sent).toEqual(['live']);
  });
});

describe('the budget', () => {
  test('keeps its last quarter from slow realms', async () => {
    const budget = new Budget(1024);
    const slow = Array.from({ length: 10 }, () => destinationOf({ only: 'hangs' }, {}, budget));
    for (const { burst } of slow) burst(1);
    await advance(2 * SECOND);
    for (const { burst } of slow) burst(100);
    // Three quarters, and 4 calls, a hundredth, for each of the seven realms that came too late for those.
    expect([budget.used, budget.size]).toEqual([288 + 7 * 3, 384]);
    expect(await slow[9].call()).toBe('over_budget');
    expect(await within(100, destinationOf({ only: 100 }, {}, budget).burst(35))).toEqual({ only: 35 });
  });

  test('leaves room when bursts come before their realms are known to be slow', async () => {
    const budget = new Budget(1024);
    for (let realm = 0; realm < 4; realm++) destinationOf({ only: 'hangs' }, {}, budget).burst(500);
    expect(await within(100, destinationOf({ only: 100 }, {}, budget).burst(5))).toEqual({ only: 5 });
  });
});

test('whatever servers and callers do, limits hold, nothing is sent twice and nothing leaks', async () => {
  const manner = fc.oneof(fc.nat(40 * SECOND), fc.constantFrom<Manner>('hangs', 'refuses', 'unreachable', 'resets'));
  const step = fc.record({ first: manner, second: manner, wait: fc.nat(5 * SECOND), hangsUp: fc.boolean() });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 30, size: 'max' }), async (steps) => {
    const budget = new Budget(100_000);
    const { destination, servers, call, sent } = destinationOf(
      { first: 0, second: 0 },
      { maxConcurrent: 2, maxQueued: 3 },
      budget,
    );
    const inFlight = () => destination.endpoints.reduce((sum, endpoint) => sum + endpoint.inFlight, 0);
    const calls = [];
    for (const { wait, hangsUp, ...manners } of steps) {
      Object.assign(servers, manners);
      const controller = new AbortController();
      calls.push(call(controller.signal));
      await advance(wait);
      expect(inFlight()).toBeLessThanOrEqual(2);
      expect(destination.queued).toBeLessThanOrEqual(3);
      if (hangsUp) controller.abort({ code: 'hung_up' });
    }
    const results = await within(30 * SECOND, Promise.all(calls));
    expect(results).not.toBe('pending');
    expect(sent.length).toBeLessThanOrEqual(
      [...results].filter((result) => /^(first|second|reset|timeout)$/.test(result)).length,
    );
    expect([inFlight(), destination.queued, budget.used]).toEqual([0, 0, 0]);
    vi.clearAllTimers();
  });
  await fc.assert(property, { numRuns: 100 });
});

test('under lasting overload, the server stays busy with calls that can still finish', async () => {
  const { call, sent } = destinationOf({ steady: 500 }, { timeout: 3 * SECOND, maxConcurrent: 10, maxQueued: 100 });
  const calls: Promise<string>[] = [];
  for (let tick = 0; tick < 600; tick++) {
    calls.push(call());
    await advance(33);
  }
  await advance(MINUTE);
  const answered = tally(await Promise.all(calls)).steady;
  expect([answered, answered > 400]).toEqual([sent.length, true]);
});

test('a realm that is merely slow, and holds little, is served while a hung one holds most of the budget', async () => {
  const budget = new Budget(1024);
  const hung = destinationOf({ hung: 'hangs' }, {}, budget);
  const slowish = destinationOf({ slowish: 1300 }, {}, budget);
  void hung.burst(300);
  const first = slowish.call();
  await advance(1100);
  const second = slowish.call();
  await advance(MINUTE);
  expect([await first, await second]).toEqual(['slowish', 'slowish']);
});
