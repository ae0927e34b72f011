import { writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { splitFile } from '../../src/keycloak/read/split-file.js';
import { exportFile, planOf, plansOf, realm, user } from './exports.js';

const CHUNK_BYTES = 64 * 1024;
const file = exportFile('');

/** The file's data, put together again from its outline and its items. */
function reassembled(text: string): unknown {
  writeFileSync(file, text);
  const lists = [];
  const receiverOf = (index: number, key: string) => {
    if (key !== 'users') return undefined;
    lists[index] = [];
    return (item) => lists[index].push(JSON.parse(item.text));
  };
  const data = JSON.parse(splitFile(file, { receiverOf, progress: () => {} }).text);
  for (const [index, part] of [data].flat().entries()) if (lists[index]?.length) part.users.push(...lists[index]);
  return data;
}

const anyText = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('\uFEFFa', '\ud800', '"],{\\', 'é\uFEFF'));
const anyValue = fc.oneof(anyText, fc.jsonValue({ maxDepth: 2 }), fc.record({ users: fc.array(anyText) }));
const anyRealm = fc.record({ a: anyValue, users: fc.array(anyValue), z: anyValue }, { requiredKeys: [] });
const anyFile = fc
  .tuple(fc.oneof(anyRealm, fc.array(anyRealm, { maxLength: 3 })), fc.constantFrom(0, 2), fc.boolean())
  .map(([data, indent, isAscii]) => {
    const text = JSON.stringify(data, null, indent);
    const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
    return isAscii ? text.replace(/[^ -~\n]/g, escaped) : text;
  });

test('a file is read as JSON.parse reads it, wherever a chunk ends', () => {
  fc.assert(
    fc.property(anyFile, fc.nat(), fc.constantFrom('', '\uFEFF'), (text, cut, mark) => {
      const padding = ' '.repeat(CHUNK_BYTES - (cut % Buffer.byteLength(text)));
      expect(reassembled(mark + padding + text)).toEqual(JSON.parse(text));
    }),
    { seed: 20, numRuns: 400 },
  );
});

test('a damaged file is refused with a place, unless it is still JSON', () => {
  const damage = fc.constantFrom('', ',', '[', ']', '{', '}', '"', ':', '/**/', '\\', '0');
  fc.assert(
    fc.property(anyFile, fc.nat(), fc.nat(1), damage, (text, at, removed, added) => {
      const damaged = [...text].toSpliced(at % text.length, removed, added).join('');
      let expected: unknown;
      try {
        expected = JSON.parse(damaged);
      } catch {
        expect(() => reassembled(damaged)).toThrow(/json:\d+:\d+: not valid JSON: /);
        return;
      }
      expect(reassembled(damaged)).toEqual(expected);
    }),
    { seed: 20, numRuns: 1000 },
  );
});

const lines = Array.from({ length: 3000 }, (_, index) => `{"username": "ü${index}"},\r\n`).join('');

test.each([
  ['{"username": []}], "a": 1', ':3002:14: users[3000].username: must be text'],
  ['{"username": "a"}], "enabled": 7', ':3002:32: enabled: must be true or false'],
  ['], "a": 1', ':3002:1: not valid JSON: value expected'],
  ['{"username": "a"} {}]', ':3002:19: not valid JSON: comma expected'],
  ['{"username": "a"}], "federatedUsers": [{}, 7]', ':3002:44: federatedUsers[1]: must be a map'],
  [`${'{},'.repeat(24)}{}]`, ': and 5 more faults'],
])('a fault after many users has its place (%#)', (end, message) => {
  expect(() => plansOf(exportFile(`{"realm": "acme", "users": [\r\n${lines}${end}}`))).toThrow(message);
});

test('a user has a size limit', () => {
  const users = [user('ada', { note: 'x'.repeat(17 * 1024 * 1024) })];
  expect(() => planOf({ users })).toThrow(':5:5: this user is larger than the limit of 16 MB');
});

test('each realm of a list gets its own users, before or after its name', () => {
  const [ada, cat] = ['ada', 'cat'].map((name) => JSON.stringify([user(name)]));
  const text = `[{"users": ${ada}, "realm": "a"}, ${JSON.stringify(realm('b', { users: null }))},
    {"users": [], "realm": "c", "users": ${cat}}]`;
  const plans = plansOf(exportFile(text));
  expect(plans.map(({ users }) => users.map(({ fields }) => fields.username))).toEqual([['ada'], [], ['cat']]);
});

test('a second list of users does not silently replace the first', () => {
  const text = '{"realm": "acme", "users": [{"username": "ada"}], "users": [{"username": "bob"}]}';
  const [{ users, items }] = plansOf(exportFile(text));
  expect(users.map(({ fields }) => fields.username)).toEqual(['bob']);
  expect(items.realm_feature).toEqual([expect.stringMatching(/^1 user in a list whose key comes again/)]);
});
