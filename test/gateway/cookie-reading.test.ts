import { parse } from 'cookie';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readForeignCookie, withoutOwnCookies } from '../../src/gateway/request/cookies.js';

const NAMES = ['sid', 'sid2', 'xsid', 'ballast_a', '__Host-ballast_a', 'my_ballast_a'];
const value = fc.array(fc.constantFrom(...NAMES, '=', ',', 'x y'), { maxLength: 3 }).map((parts) => parts.join(''));
const pairs = fc.array(fc.tuple(fc.constantFrom(...NAMES), value), { maxLength: 6 });
const headerOf = (cookies: string[][], separator: string) => cookies.map((pair) => pair.join('=')).join(separator);

test('a cookie is found as the library finds it, and never inside another', () => {
  fc.assert(
    fc.property(pairs, fc.constantFrom(';', '; '), fc.constantFrom(...NAMES), (cookies, separator, name) => {
      const cookie = headerOf(cookies, separator);
      expect(readForeignCookie({ request: { headers: { cookie } } }, name)).toBe(parse(cookie)[name]);
    }),
  );
});

test("a service gets all of its own cookies, and none of Ballast's", () => {
  fc.assert(
    fc.property(pairs, fc.constantFrom(';', '; ', ';\t '), (cookies, separator) => {
      const foreign = cookies.filter(([name]) => !['ballast_a', '__Host-ballast_a'].includes(name));
      expect(withoutOwnCookies(headerOf(cookies, separator))).toBe(headerOf(foreign, separator));
    }),
  );
});
