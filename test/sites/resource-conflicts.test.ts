/** How a conflict in a resource is listed, and which of its values can still be chosen. */
import { beforeAll, expect, test } from 'vitest';
import { identityProviderSchema } from '../../src/config/identity-provider.js';
import { definitionOf } from '../../src/config/resources/all.js';
import { userKind } from '../../src/realms/kinds/users.js';
import { listConflicts } from '../../src/realms/merging/conflicts.js';
import { resolveAllConflicts, resolveConflict } from '../../src/realms/merging/resolve-conflicts.js';
import { deleteByApi } from '../../src/realms/resources/delete.js';
import type { Resources } from '../../src/realms/resources/resources.js';
import { writeResource } from '../../src/realms/resources/write.js';
import type { LocalSite } from './local-site.js';
import { openSites, Split } from './split-realm.js';

type Edit = (resources: Resources) => Promise<unknown>;

let sites: LocalSite[];

beforeAll(async () => {
  sites = await openSites();
});

const set =
  (kind: string, name: string, settings: object = {}): Edit =>
  (resources) =>
    writeResource(resources, definitionOf(kind), name, { by: 'api', settings });
const rename =
  (kind: string, from: string, name: string): Edit =>
  (resources) =>
    writeResource(resources, definitionOf(kind), from, { by: 'api', name });
const remove =
  (kind: string, name: string): Edit =>
  async (resources) =>
    deleteByApi(resources, definitionOf(kind), await resources.get(definitionOf(kind), name));
const inTurn =
  (...edits: Edit[]): Edit =>
  async (resources) => {
    for (const edit of edits) await edit(resources);
  };
const provider = (rest: object) =>
  identityProviderSchema.parse({ type: 'github', clientId: 'ballast', clientSecret: 'hush', ...rest });

/** Each list of edits is made at a site of its own. The first site then lists and resolves. */
async function conflictAfter(setUp: Edit, ...apart: Edit[][]) {
  const [{ realms }] = sites;
  const split = await Split.after(sites, setUp);
  for (const [index, edits] of apart.entries()) for (const edit of edits) await split.edit(sites[index], edit);
  await split.settle();
  const list = async () =>
    (await listConflicts(realms, { realm: split.realm, limit: 10 })).items.map(({ conflict }) => conflict);
  const conflicts = await list();
  const loser = conflicts[0].values.find(({ value }) => JSON.stringify(value) !== JSON.stringify(conflicts[0].holds));
  return {
    conflicts,
    list,
    lost: loser.value,
    takeLost: () => resolveConflict(realms, conflicts[0].id, loser.site),
    takeAllLost: () => resolveAllConflicts(realms, { realm: split.realm, site: loser.site }),
    edit: (edit: Edit) => split.edit(sites[0], edit),
    realm: () => realms.get(split.realm),
  };
}

test("settings are listed in the file's words, and a role that is deleted since does not come back with them", async () => {
  const { conflicts, edit, takeLost, realm } = await conflictAfter(
    inTurn(set('roles', 'staff'), set('roles', 'guest'), set('clients', 'shop', { secret: 'hush' })),
    [set('clients', 'shop', { allowedRoles: ['staff', 'guest'], accessTtl: 90_000 })],
    [set('clients', 'shop', { enabled: false })],
  );
  expect(conflicts).toMatchObject([
    {
      kind: 'clients',
      record: 'shop',
      name: 'shop',
      field: 'edited',
      holds: { enabled: false },
      decidedBy: 'safe-side',
    },
  ]);
  expect(conflicts[0].values.map(({ value }) => value)).toContainEqual(
    expect.objectContaining({ allowedRoles: ['staff', 'guest'], accessTtl: '90s', secretDigest: '(hidden)' }),
  );
  await edit(inTurn(remove('roles', 'guest'), set('roles', 'guest')));
  await takeLost();
  expect(await (await realm()).clients.get('shop')).toMatchObject({ enabled: true, allowedRoles: ['staff'] });
});

test('sealed settings are shown without their secrets, and a domain that is taken since cannot be chosen', async () => {
  const { conflicts, edit, takeLost } = await conflictAfter(
    set('identityProviders', 'corp', provider({})),
    [set('identityProviders', 'corp', provider({ domains: ['corp.test'] }))],
    [set('identityProviders', 'corp', provider({ enabled: false }))],
  );
  expect(conflicts).toMatchObject([
    { kind: 'identityProviders', name: 'corp', holds: { clientId: 'ballast', clientSecret: '(hidden)' } },
  ]);
  expect(JSON.stringify(conflicts)).not.toMatch(/hush|sealed/);
  await edit(set('identityProviders', 'other', provider({ domains: ['corp.test'] })));
  await expect(takeLost()).rejects.toMatchObject({ kind: 'conflict', message: expect.stringContaining('corp.test') });
});

test("a role's and a user's members are listed by name, and a deleted one cannot be chosen", async () => {
  const give =
    (isHeld: boolean): Edit =>
    async (resources) => {
      await set('roles', 'admin', { includes: isHeld ? ['staff'] : [] })(resources);
      const roles = { [isHeld ? 'add' : 'remove']: [await resources.keyFor('roles', 'staff')] };
      await resources.transaction.patch(userKind, 'ada-id', { username: 'ada', roles });
    };
  const { conflicts, edit, takeLost, list } = await conflictAfter(
    set('roles', 'staff'),
    [give(true)],
    [give(true), give(false), rename('roles', 'staff', 'crew')],
  );
  expect(conflicts).toMatchObject([
    { kind: 'roles', name: 'admin', field: 'includes', member: 'crew', holds: false },
    { kind: 'users', name: 'ada', field: 'roles', member: 'crew', holds: false },
  ]);
  await edit(remove('roles', 'crew'));
  await expect(takeLost()).rejects.toThrow('That role has been deleted since.');
  expect(await list()).toHaveLength(2);
});

test('a name that lost comes back with what lies below it, once it is free', async () => {
  const { conflicts, lost, edit, takeAllLost, list, realm } = await conflictAfter(
    set('groups', 'eng/web'),
    [rename('groups', 'eng', 'dev')],
    [rename('groups', 'eng', 'tech')],
  );
  expect(conflicts).toMatchObject([{ kind: 'groups', name: conflicts[0].holds, field: 'name' }]);
  await edit(set('groups', `${lost}`));
  expect((await takeAllLost()).left).toMatchObject([{ reason: 'The realm has a group of that name.' }]);
  await edit(remove('groups', `${lost}`));
  expect(await takeAllLost()).toEqual({ resolved: 1, left: [] });
  expect([...(await realm()).roleGraph.groups.keys()].sort()).toEqual([lost, `${lost}/web`]);
  expect(await list()).toEqual([]);
});
