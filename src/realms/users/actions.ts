import { ACTIONS, type Action, type Prerequisite, prerequisiteOf } from '../../config/user.js';
import { BadFields } from '../../telemetry/errors.js';
import { relyingPartyId } from '../credentials/passkeys.js';
import type { Realm } from '../realm.js';

export { ACTIONS, type Action };

const PREREQUISITES: Record<Prerequisite, { isMet(realm: Realm): boolean; setting: string }> = {
  terms: { isMet: ({ settings }) => Boolean(settings.accounts.termsUrl), setting: 'accounts.termsUrl' },
  mail: { isMet: ({ mail }) => Boolean(mail), setting: 'mail' },
  passkeys: {
    isMet: (realm) => relyingPartyId(realm) !== undefined,
    setting: 'passkeys, and for those a publicUrl with a host name',
  },
};

export function isAction(name: string): name is Action {
  return ACTIONS.includes(name as Action);
}

/** Why no user of the realm could take this action, if that is so. */
export function obstacleToAction(realm: Realm, action: string): string | undefined {
  if (!isAction(action)) return `is unknown. Choose from ${ACTIONS.join(', ')}`;
  const needed = prerequisiteOf(action);
  return needed && !PREREQUISITES[needed].isMet(realm) ? `needs ${PREREQUISITES[needed].setting}` : undefined;
}

/** An action that cannot be taken would keep its user out. */
export function requirePossible(realm: Realm, actions: readonly string[] = []): void {
  for (const action of actions) {
    const obstacle = obstacleToAction(realm, action);
    if (obstacle === undefined) continue;
    const detail = `The action "${action}" ${obstacle}.`;
    throw new BadFields('impossible_action', [{ field: 'requiredActions', detail }], detail);
  }
}
