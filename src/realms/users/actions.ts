import { ACTIONS, type Action } from '../../config/user.js';
import { BadFields } from '../../telemetry/errors.js';
import { relyingPartyId } from '../credentials/passkeys.js';
import type { Realm } from '../realm.js';

export { ACTIONS, type Action };

export function isAction(name: string): name is Action {
  return ACTIONS.includes(name as Action);
}

/** Why no user of the realm could take this action, if that is so. */
export function obstacleToAction(realm: Realm, action: string): string | undefined {
  if (!isAction(action)) return `is unknown. Choose from ${ACTIONS.join(', ')}`;
  if (action === 'TERMS_AND_CONDITIONS' && !realm.settings.accounts.termsUrl) return 'needs accounts.termsUrl';
  if (action.endsWith('_EMAIL') && !realm.mail) return 'needs mail';
  if (action.startsWith('webauthn-') && !relyingPartyId(realm)) {
    return 'needs passkeys, and for those a publicUrl with a host name';
  }
  return undefined;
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
