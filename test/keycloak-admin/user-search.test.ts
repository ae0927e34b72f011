import { beforeAll, describe, expect, test } from 'vitest';
import { userKind } from '../../src/realms/kinds/users.js';
import type { Realm } from '../../src/realms/realm.js';
import { countScanned } from '../../src/realms/users/user-scan.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { type AdminCall, adminAs, createdId, robot } from './admin-api.js';
import { CORP, PEOPLE, SEARCHES } from './people.js';

let ballast: InProcess;
let api: AdminCall;
const ids: string[] = [];

async function found(call: AdminCall, query: string): Promise<string> {
  const { json: users } = await call('GET', `/users?${encodeURI(query)}`);
  return users.map(({ username }: { username: string }) => username).join(' ');
}

beforeAll(async () => {
  const realm = { keycloakAdminApi: true, clients: { boss: robot('realm-admin') }, identityProviders: { corp: CORP } };
  ballast = await startInProcess({ realms: { acme: realm, large: realm } }, 'identity');
  api = await adminAs(ballast.urls, 'acme', 'boss');
  for (const person of PEOPLE) ids.push(createdId(await api('POST', '/users', person)));
});

test.each(SEARCHES)('?%s finds and counts "%s"', async (query, usernames) => {
  expect(await found(api, query)).toBe(usernames);
  if (/first=|max=/.test(query)) return;
  expect((await api('GET', `/users/count?${encodeURI(query)}`)).json).toBe(usernames.match(/\S+/g)?.length ?? 0);
});

test('id: finds users by their ids, and a plain search does not', async () => {
  expect(await found(api, `search=id:${ids[1]} ${ids[0]} ${ids[0]}`)).toBe('ada adam');
  expect(await found(api, `search=${ids[0]}`)).toBe('');
});

test('an exact search for nothing finds nobody', async () => {
  expect(await found(api, 'email=&exact=true')).toBe('');
});

test('a scan past its limit is refused, and gives no answer from what it has read', async () => {
  const among = Array(100_001).fill({ id: 'ada', username: 'ada' });
  await expect(countScanned({} as Realm, { among })).rejects.toMatchObject({ code: 'too_many_to_scan' });
});

describe('among more users than one read, or one stretch, holds', () => {
  const COUNT = 5200;
  const nameOf = (number: number): string => `user${String(number).padStart(4, '0')}`;
  let large: AdminCall;

  beforeAll(async () => {
    large = await adminAs(ballast.urls, 'large', 'boss');
    await ballast.writeBehind('large', async (transaction) => {
      for (let number = 0; number < COUNT; number++) {
        // Two sites have given out the name on which the first read ends.
        const username = nameOf(number === 500 ? 499 : number);
        await transaction.patch(userKind, `id${number}`, { username, enabled: true, createdAt: 1 });
      }
    });
  });

  test.each([
    ['first=5198', 'user5198 user5199'],
    ['search=*0499', 'user0499 user0499'],
    ['search=user&first=1499&max=2', 'user1499 user1500'],
    ['username=500&max=3', 'user1500 user2500 user3500'],
    ['username=r5199', 'user5199'],
    ['username=user&first=4999&max=3', 'user4999 user5000 user5001'],
  ])('?%s finds %s', async (query, usernames) => {
    expect(await found(large, query)).toBe(usernames);
  });

  test('a list has 100 users unless max says otherwise', async () => {
    expect((await large('GET', '/users')).json).toHaveLength(100);
    expect((await large('GET', '/users?max=1000000&briefRepresentation=true')).json).toHaveLength(COUNT);
    expect((await large('GET', '/users/count?username=ser')).json).toBe(COUNT + 1);
  });

  test('a list that would be too large is refused, and not cut short', async () => {
    const attributes = { notes: Array.from({ length: 120 }, () => 'x'.repeat(8000)) };
    await ballast.writeBehind('large', async (transaction) => {
      for (let number = 0; number < 18; number++) await transaction.patch(userKind, `id${number}`, { attributes });
    });
    expect((await large('GET', '/users?max=6&briefRepresentation=true')).json).toHaveLength(6);
    expect(await large('GET', '/users')).toMatchObject({
      status: 400,
      json: { errorMessage: expect.stringContaining('first and max') },
    });
  });
});
