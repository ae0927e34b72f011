import { expect, test } from 'vitest';
import { groupResource } from '../../src/config/resources/group.js';
import { syncAccount } from '../../src/realms/federation/delegated-users.js';
import { userKind } from '../../src/realms/kinds/users.js';
import { firstKey } from '../../src/realms/resources/resource-keys.js';
import { writeResource } from '../../src/realms/resources/write.js';
import type { Transaction } from '../../src/store/transaction.js';
import type { LocalSite } from '../sites/local-site.js';
import { openSites, Split } from '../sites/split-realm.js';
import { admin } from '../support/app.js';
import { startInProcess } from '../support/in-process.js';

const sites = await openSites();

/** @param groups Keys that name no record. */
function addAda(transaction: Transaction, groups: string[]) {
  const delegated = { subject: '1', roles: [], groups, attributes: [] };
  return transaction.patch(userKind, 'ada', { username: 'ada', enabled: true, delegated, groups: { add: groups } });
}

test("a group that the file adds lists the directory's users who held its name already", async () => {
  const acme = { tokens: { algorithm: 'ES256' }, delegate: { type: 'http', endpoints: ['http://127.0.0.1:9/'] } };
  const ballast = await startInProcess({ realms: { acme } });
  // As format 2 stored a group without a record.
  await ballast.writeBehind('acme', (transaction) => addAda(transaction, ['ext']));
  await ballast.reconfigure({ realms: { acme: { ...acme, groups: [{ name: 'ext' }] } } });
  const members = async () => (await admin(ballast.urls, 'GET', '/realms/acme/groups/ext/members')).json.items;
  await expect.poll(members).toMatchObject([{ username: 'ada' }]);
});

async function withoutDirectory(groups: string[]) {
  const ballast = await startInProcess({ realms: { acme: { tokens: { algorithm: 'ES256' } } } });
  await ballast.writeBehind('acme', (transaction) => addAda(transaction, groups));
  const api = async (method: string, path: string, body?: object) =>
    (await admin(ballast.urls, method, `/realms/acme${path}`, body)).json;
  return { api, groupsOfAda: async () => (await api('GET', '/users/ada')).groups };
}

test('a user whose directory is gone is listed in the new group, and loses it for good with its deletion', async () => {
  const { api, groupsOfAda } = await withoutDirectory(['ext']);
  await api('POST', '/groups', { name: 'ext' });
  expect((await api('GET', '/groups/ext/members')).items).toMatchObject([{ username: 'ada' }]);
  await api('DELETE', '/groups/ext');
  await api('POST', '/groups', { name: 'ext' });
  expect(await groupsOfAda()).toEqual([]);
});

test('a user who becomes local keeps the groups that exist, and waits for no other', async () => {
  const { api, groupsOfAda } = await withoutDirectory([firstKey('admins'), firstKey('lab')]);
  await api('POST', '/groups', { name: 'lab' });
  expect((await api('PATCH', '/users/ada', { password: 'a password of her own' })).groups).toEqual(['lab']);
  await api('POST', '/groups', { name: 'admins' });
  expect(await groupsOfAda()).toEqual(['lab']);
});

test("a group stays the directory's to take back if the user signs in at another site meanwhile", async () => {
  const [a, b] = sites;
  const split = await Split.after(sites, ({ transaction }) => addAda(transaction, ['ext']));
  const login = (site: LocalSite, groups: string[]) =>
    split.write(site, async (transaction) => {
      const identity = { subject: '1', username: 'ada', roles: [], groups, attributes: {} };
      await syncAccount(await site.realms.get(split.realm), transaction, identity, 'ada');
    });
  await split.edit(a, (resources) => writeResource(resources, groupResource, 'ext', { by: 'api', settings: {} }));
  await login(b, []);
  await split.settle();
  await login(a, []);
  expect((await a.shard.realm(split.realm).get(userKind, 'ada'))?.groups).toEqual([]);
});
