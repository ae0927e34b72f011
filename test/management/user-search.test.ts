import { beforeAll, expect, test } from 'vitest';
import { searchForm, userPhrases, userTerms } from '../../src/realms/kinds/user-terms.js';
import { admin } from '../support/app.js';
import { startInProcess } from '../support/in-process.js';

const PEOPLE = [
  {
    username: 'countess',
    email: 'ada.lovelace@acme.example',
    firstName: 'Ada',
    lastName: 'Lovelace',
    roles: ['staff'],
    groups: ['eng'],
    attributes: { badge: 'E-4711', team: ['Web', 'Data'] },
  },
  {
    username: 'jvdb',
    email: 'jan@acme.example',
    firstName: 'Jan Willem',
    lastName: 'van der Berg',
    roles: ['staff'],
    enabled: false,
    attributes: { team: 'webshop', was: 'web' },
  },
  { username: 'zoe@globex.example', firstName: 'Zoë-Ann', lastName: "O'Müller", groups: ['eng'] },
  { username: 'odysseus', firstName: 'Οδυσσεύς' },
];

let api: (method: string, path: string, body?: object) => ReturnType<typeof admin>;
const ids: Record<string, string> = {};

beforeAll(async () => {
  const clients = { robot: { secret: 's', grants: ['client_credentials'] } };
  const realm = { tokens: { algorithm: 'ES256' }, roles: ['staff'], groups: ['eng'], clients };
  const { urls } = await startInProcess({ realms: { acme: realm, globex: { ...realm, users: PEOPLE } } });
  api = (method, path, body) => admin(urls, method, `/realms/acme/users${path}`, body);
  for (const person of PEOPLE) ids[person.username] = (await api('POST', '', person)).json.id;
});

/** Follows the cursors a user at a time, and checks the count on each page. */
async function found(query: Record<string, string>): Promise<string[]> {
  const [usernames, counts] = [[], new Set()];
  for (let cursor: string | null = ''; cursor !== null; ) {
    const { json } = await api('GET', `?${new URLSearchParams({ ...query, limit: '1', count: 'true', cursor })}`);
    usernames.push(...json.items.map(({ username }) => username));
    counts.add(json.count);
    cursor = json.next;
  }
  expect([...counts]).toEqual([usernames.length]);
  return usernames;
}

test.each([
  [
    ['Ada Lovelace', 'ada  love', 'Lovelace, Ada', 'lovelace@acme', 'ada.lovelace@acme.example', 'e-47', 'data'],
    ['countess'],
  ],
  [['Berg', 'van der b', 'der berg', 'Jan Berg', 'willem', 'jan willem van der berg', 'jv'], ['jvdb']],
  [['zoe ann', 'ZOË', 'muller', 'O’Müller', '@globex'], ['zoe@globex.example']],
  [['Ada Lovelace <ada.lovelace@acme.example>', '"King, A." <Ada.Lovelace@acme.example>; '], ['countess']],
  [['ΟΔΥΣ', 'οδυσσευς'], ['odysseus']],
  [
    ['@acme.example', '@ac', 'web'],
    ['countess', 'jvdb'],
  ],
  [['erg', 'ada berg', 'example', '@acme.examples', 'service-account'], []],
])('a search for any of %j finds %j', async (searches, expected) => {
  for (const search of searches) expect(await found({ search }), search).toEqual(expected);
});

test.each([
  ['太郎', '山田', ['山田太郎', '山田 太郎', '山田　太', '太郎']],
  ['민수', '김', ['김민수', '김 민수', '민수']],
  ['Łukasz', 'Wałęsa', ['lukasz', 'walesa', 'ŁUKASZ WAŁ']],
  ['Søren', 'Groß', ['soren', 'gross', 'GROẞ']],
  ['Đức', 'Işık', ['duc', 'isik', 'IŞIK', 'İŞİK']],
  ['Pat', "O'Neil", ['oneil', 'O´Neil', 'neil', 'pat oneil', 'oneil, pat']],
])('%s %s is found by each of %j', (firstName, lastName, searches) => {
  const user = { username: 'u', email: undefined, attributes: {}, enabled: true, roles: [], groups: [] };
  const phrases = userPhrases({ ...user, firstName, lastName });
  expect(searches.filter((search) => !phrases.some((phrase) => phrase.startsWith(searchForm(search))))).toEqual([]);
});

test('a search finds a whole id, and no part of one', async () => {
  const id = ids.jvdb;
  for (const search of [id, ` ${id.toUpperCase()} `]) expect(await found({ search })).toEqual(['jvdb']);
  expect([await found({ search: id.slice(0, 13) }), await found({ search: id, enabled: 'true' })]).toEqual([[], []]);
});

test.each([
  [{}, ['countess', 'jvdb', 'odysseus', 'zoe@globex.example']],
  [{ role: 'staff' }, ['countess', 'jvdb']],
  [{ group: '/eng' }, ['countess', 'zoe@globex.example']],
  [{ enabled: 'false' }, ['jvdb']],
  [{ attribute: 'team', value: 'WEB' }, ['countess']],
  [{ search: '@acme', role: 'staff', group: 'eng', enabled: 'true', attribute: 'team', value: 'data' }, ['countess']],
  [{ search: 'berg', group: 'eng' }, []],
  [{ email: 'jan@acme.example', role: 'staff', search: 'berg' }, ['jvdb']],
  [{ username: 'jvdb', enabled: 'true' }, []],
  [{ role: 'unknown' }, []],
])('the filter %j finds %j', async (query, expected) => {
  expect(await found(query)).toEqual(expected);
});

test('an attribute needs a value, and a value an attribute', async () => {
  for (const query of ['attribute=team', 'value=web']) {
    expect((await api('GET', `?${query}`)).json).toMatchObject({ status: 400, code: 'invalid_input' });
  }
});

test('a user has a bounded number of terms, and a long list crowds out no other attribute', () => {
  const words = (start: string) => Array.from({ length: 40 }, (_, index) => `${start}${index}z`).join('.');
  const list = Array.from({ length: 1000 }, (_, index) => `value ${index}z`);
  const user = {
    username: `${words('u')}@one`,
    email: { address: `${words('e')}@two` },
    firstName: words('f'),
    lastName: words('l'),
    attributes: { list, long: ['x'.repeat(256)], badge: ['4711'] },
    enabled: true,
    roles: [],
    groups: [],
  };
  expect(userTerms(user).length + userPhrases(user).length).toBe(443);
  expect(userPhrases(user)).toContain('4711');
});
