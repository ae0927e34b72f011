import { lookup } from 'node:dns/promises';
import { promisify } from 'node:util';
import { beforeEach, expect, test, vi } from 'vitest';
import { MINUTE } from '../../src/config/values.js';
import { lookupFor, sharedLookup } from '../../src/outbound/lookup.js';

vi.mock('node:dns/promises');
const resolver = vi.mocked(lookup);
const addressOf = (hostname: string) => promisify(sharedLookup)(hostname, {});
const found = (address: string) => [{ address, family: 4 }];

const realNow = performance.now.bind(performance);
let offset = 0;
vi.spyOn(performance, 'now').mockImplementation(() => realNow() + offset);

beforeEach(() => void resolver.mockReset().mockResolvedValue(found('127.0.0.1')));

/** Looks a host up, and lets the answer grow old. */
async function knownLongAgo(hostname: string): Promise<void> {
  await addressOf(hostname);
  offset += MINUTE;
}

test('a burst asks once', async () => {
  const addresses = await Promise.all(Array.from({ length: 100 }, () => addressOf('burst.test')));
  expect(new Set(addresses)).toEqual(new Set(['127.0.0.1']));
  expect(resolver).toHaveBeenCalledOnce();
});

test('the first call after a quiet time goes to the new address', async () => {
  await knownLongAgo('moved.test');
  resolver.mockResolvedValue(found('127.0.0.2'));
  expect(await addressOf('moved.test')).toBe('127.0.0.2');
});

test('while DNS hangs, the last answer serves and one question stays open', async () => {
  await knownLongAgo('hung.test');
  resolver.mockReturnValue(new Promise(() => {}));
  expect([await addressOf('hung.test'), await addressOf('hung.test')]).toEqual(['127.0.0.1', '127.0.0.1']);
  expect(resolver).toHaveBeenCalledTimes(2);
});

test('the last answer outlives a failing resolver, but not the name itself', async () => {
  await knownLongAgo('gone.test');
  resolver.mockRejectedValue({ code: 'EAI_AGAIN' });
  expect([await addressOf('gone.test'), await addressOf('gone.test')]).toEqual(['127.0.0.1', '127.0.0.1']);
  resolver.mockRejectedValue({ code: 'ENOTFOUND' });
  await expect(addressOf('gone.test')).rejects.toEqual({ code: 'ENOTFOUND' });
});

test("a tenant whose names all hang takes one of the resolver's threads, and delays nobody else", async () => {
  resolver.mockImplementation((hostname) =>
    hostname.endsWith('.slow.test') ? new Promise(() => {}) : Promise.resolve(found('127.0.0.1')),
  );
  for (const name of ['a.slow.test', 'b.slow.test', 'c.slow.test', 'shared.test'])
    lookupFor('slow')(name, {}, () => {});
  expect(await promisify(lookupFor('other'))('shared.test', {})).toBe('127.0.0.1');
  expect(await addressOf('shared.test')).toBe('127.0.0.1');
  expect(resolver.mock.calls.map(([hostname]) => hostname)).toEqual(['a.slow.test', 'shared.test', 'shared.test']);
});
