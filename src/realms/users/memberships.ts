/** Gives a user one role or group, or takes one, and leaves the others alone. */
import { definitionOf } from '../../config/resources/all.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { MAX_MEMBERSHIPS } from '../../config/user.js';
import { Failure } from '../../telemetry/errors.js';
import { userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { nameInKey } from '../resources/resource-keys.js';
import { existing, Resources } from '../resources/resources.js';
import type { HELD_KINDS } from '../resources/user-holders.js';

export function requireRoomForOneMore(holder: string, { kind, noun }: AnyDefinition, held: readonly string[]): void {
  if (held.length < MAX_MEMBERSHIPS) return;
  throw new Failure('conflict', `too_many_${kind}`, `A ${holder} has at most ${MAX_MEMBERSHIPS} ${noun}s.`);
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
    if (isWanted) requireRoomForOneMore('user', definition, held);
    await transaction.patch(userKind, userId, { [kind]: isWanted ? { add: [key] } : { remove } });
  });
}
