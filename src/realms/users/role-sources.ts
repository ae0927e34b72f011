/** Says why a user has each of their roles. `effectiveRoles` says which those are. */

import { z } from 'zod';
import { scimMemberEntryKind } from '../kinds/scim.js';
import type { Given, User } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { effectiveRoles } from './account.js';
import { federatedIdentitiesOf } from './federated-identities.js';

const MAX_SOURCES = 100;

const giver = z.object({
  type: z.enum(['delegate', 'provider', 'scim']),
  provider: z.string().optional(),
});
const givenBy = z
  .array(giver)
  .describe('The other systems that gave the role or the membership, and may take it back.');

export const roleSource = z.discriminatedUnion('type', [
  z.object({ type: z.literal('direct'), givenBy }),
  z.object({
    type: z.literal('group'),
    group: z.string().describe('The group that has the role.'),
    memberOf: z.string().describe('The group that the user is in: that one, or one below it.'),
    givenBy,
  }),
  z.object({ type: z.literal('role'), role: z.string().describe('Another of their roles, which includes this one.') }),
  z.object({ type: z.literal('client'), client: z.string().describe('Its `serviceAccountRoles` have the role.') }),
]);

type Source = z.output<typeof roleSource>;
type Giver = z.output<typeof giver>;
type GiversOf = (kind: 'roles' | 'groups', key: string) => Giver[];

async function readGivers({ store }: Realm, user: User): Promise<GiversOf> {
  const [links, memberships] = await Promise.all([
    federatedIdentitiesOf(store, user),
    store.find(scimMemberEntryKind, { where: { user_id: user.id } }),
  ]);
  const entryOf = (
    giver: Giver,
    given: Partial<Given> | undefined,
  ): { giver: Giver } & Record<'roles' | 'groups', Set<string>> => ({
    giver,
    roles: new Set(given?.roles),
    groups: new Set(given?.groups),
  });
  const all = [
    entryOf({ type: 'delegate' }, user.delegated),
    ...links.map(({ identity, given }) => entryOf({ type: 'provider', provider: identity.alias }, given)),
    entryOf({ type: 'scim' }, { groups: memberships.map(({ member }) => member.path) }),
  ];
  return (kind, key) => all.filter((entry) => entry[kind].has(key)).map(({ giver }) => giver);
}

/** @param roleIds Those to explain. The result has them in the same order. */
export async function sourcesOfRoles(realm: Realm, user: User, roleIds: string[]): Promise<Map<string, Source[]>> {
  const { roleGraph, clients } = realm;
  const giversOf = await readGivers(realm, user);
  const sources = new Map(roleIds.map((id): [string, Source[]] => [id, []]));
  const add = (roles: readonly string[], from: Source[]): void => {
    for (const list of roles.map((id) => sources.get(id))) list?.push(...from.slice(0, MAX_SOURCES - list.length));
  };

  for (const key of user.roles) {
    add(roleGraph.roles.namesOf([key]), [{ type: 'direct', givenBy: giversOf('roles', key) }]);
  }
  const client = await clients.get(user.serviceAccountOf);
  if (client) add([...new Set(client.serviceAccountRoles)], [{ type: 'client', client: client.id }]);

  // Thousands of the user's groups may lie below one, whose roles are then gone through only once.
  const byGroup = new Map<string, Source[]>();
  for (const key of user.groups) {
    const givenBy = giversOf('groups', key);
    // A directory's group may be known only by the path in its key.
    const [memberOf = ''] = roleGraph.groupsOf({
      groups: [key],
      delegated: roleGraph.groups.nameOf(key) ? undefined : user.delegated,
    });
    for (const { id: group } of roleGraph.lineOf(memberOf)) {
      if (!byGroup.has(group)) byGroup.set(group, []);
      byGroup.get(group)?.push({ type: 'group', group, memberOf, givenBy });
    }
  }
  for (const [group, from] of byGroup) add(roleGraph.groups.get(group)?.roles ?? [], from);

  for (const role of effectiveRoles(realm, user, client)) {
    add(roleGraph.roles.get(role)?.includes.filter((id) => id !== role) ?? [], [{ type: 'role', role }]);
  }
  return sources;
}
