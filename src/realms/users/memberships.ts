/** Gives a user roles or groups, or takes some, and leaves the others alone. */
import { definitionOf } from '../../config/resources/all.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { roleResource } from '../../config/resources/role.js';
import { MAX_MEMBERSHIPS } from '../../config/user.js';
import { mapInSlices } from '../../queues/time-slice.js';
import { changeTo } from '../../store/records/fields.js';
import { Failure } from '../../telemetry/errors.js';
import { type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { nameInKey } from '../resources/resource-keys.js';
import { existing, Resources } from '../resources/resources.js';
import type { HELD_KINDS } from '../resources/user-holders.js';

/** An import may have brought more, and such a list can still be shortened. */
export function requireFewEnough(
  holder: string,
  { kind, noun }: Pick<AnyDefinition, 'kind' | 'noun'>,
  held: readonly string[],
  wanted: readonly string[],
): void {
  if (wanted.length <= Math.max(held.length, MAX_MEMBERSHIPS)) return;
  throw new Failure('conflict', `too_many_${kind}`, `A ${holder} has at most ${MAX_MEMBERSHIPS} ${noun}s.`);
}

/** Gives and takes several roles in one write. @param given Full names of roles that exist, as are those in `taken`. */
export async function changeRoles(
  resources: Resources,
  user: User,
  given: readonly string[],
  taken: readonly string[],
): Promise<void> {
  const keysOf = (names: readonly string[]): Promise<string[]> =>
    mapInSlices([...names], (name) => resources.keyFor(roleResource.kind, name));
  const wanted = new Set([...user.roles, ...(await keysOf(given))]);
  for (const key of await keysOf(taken)) wanted.delete(key);
  requireFewEnough('user', roleResource, user.roles, [...wanted]);
  await resources.transaction.patch(userKind, user.id, { roles: changeTo([...wanted], user.roles) });
}

/** Doing it again writes nothing. */
export function setMembership(
  realm: Realm,
  userId: string,
  kind: (typeof HELD_KINDS)[number],
  name: string,
  isWanted: boolean,
): Promise<void> {
  const definition = definitionOf(kind);
  return realm.store.transact(async (transaction) => {
    const user = existing({ noun: 'user' }, await transaction.get(userKind, userId));
    const held = user[kind];
    const { key } = await Resources.of(transaction, realm.masterKey).get(definition, name);
    // A member from a directory may not have the group's own key yet. See `setup/awaited-groups.ts`.
    const standsForIt = (other: string): boolean =>
      kind === 'groups' &&
      nameInKey(other) === name &&
      realm.roleGraph.groupsOf({ ...user, groups: [other] }).includes(name);
    const remove = held.filter((other) => other === key || standsForIt(other));
    if (isWanted ? held.includes(key) : remove.length === 0) return;
    if (isWanted) requireFewEnough('user', definition, held, [...held, key]);
    await transaction.patch(userKind, userId, { [kind]: isWanted ? { add: [key] } : { remove } });
  });
}
