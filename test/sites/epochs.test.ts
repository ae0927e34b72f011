import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compactEpoch, type Epoch, isBehind } from '../../src/link/access-token.js';
import { counter } from '../../src/store/records/fields.js';

const POLICY = { merge: 'latest' } as const;
const field = counter();
const raise = (epoch: Epoch, writer: string): Epoch => field.write(epoch, 1, { writer, now: 1 });
const writer = fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.nat(5)).map((parts) => parts.join('.'));
const writers = (maxLength: number) => fc.array(writer, { maxLength, size: 'max' });
const RUNS = { numRuns: 300, seed: 1 };

test('a compact epoch has a bounded size, and stays as it is when it is passed on', () => {
  const epoch = Array.from({ length: 300 }, (_, index) => `site.${index}`).reduce(raise, {});
  const compact = compactEpoch(epoch);
  expect(JSON.stringify(compact).length).toBeLessThan(100);
  expect(compactEpoch(compact)).toEqual(compact);
  expect(isBehind(compact, epoch)).toBe(false);
});

test('whatever ends a whole epoch ends the compact one, even at a site that lacks some of its counts', () => {
  const property = fc.property(writers(30), writers(8), writers(8), (shared, atIssuer, atReader) => {
    const [carried, current] = [atIssuer, atReader].map((own) => [...shared, ...own].reduce(raise, {}));
    if (isBehind(carried, current)) expect(isBehind(compactEpoch(carried), current)).toBe(true);
  });
  fc.assert(property, RUNS);
});

test('a site that has yet to hear of the last four revocations takes a token from after them', () => {
  const property = fc.property(writers(30), writers(2), writers(2), (shared, ours, theirs) => {
    const current = shared.reduce(raise, {});
    const carried = field.join(ours.reduce(raise, current), theirs.reduce(raise, current), POLICY);
    const reordered = Object.fromEntries(Object.entries(current).reverse());
    expect([current, reordered, carried].some((epoch) => isBehind(compactEpoch(carried), epoch))).toBe(false);
  });
  fc.assert(property, RUNS);
});
