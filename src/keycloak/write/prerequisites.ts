/** Reports what was imported and needs a setting that the realm lacks. */

import { tokenMigrationEnd } from '../../config/token-migration.js';
import { ACTIONS, type Prerequisite, prerequisiteOf } from '../../config/user.js';
import { timestamp } from '../../config/values.js';
import { realmSettings } from '../../realms/resources/realm-settings.js';
import type { Notices } from '../notices.js';
import type { RealmPlan } from '../plan/plan.js';
import type { PlannedUser } from '../plan/users/planned-user.js';
import type { RealmResource, Writing } from './writing.js';

/** Which of these the top level of the file has. They serve the realms that lack their own. */
export type SharedSettings = Record<'mail' | 'publicUrl', boolean>;

/** Of each required action, the setting that it needs and the realm lacks. */
export function lackingSettings(realm: RealmResource, shared: SharedSettings): Map<string, string | undefined> {
  const { accounts, passkeys, publicUrl, mail } = realmSettings(realm);
  const host = publicUrl || shared.publicUrl ? undefined : 'a publicUrl with a host name';
  const lacking: Record<Prerequisite, string | undefined> = {
    terms: accounts.termsUrl ? undefined : 'accounts.termsUrl',
    mail: mail || shared.mail ? undefined : 'mail',
    passkeys: passkeys.enabled ? host : 'passkeys.enabled',
  };
  return new Map(
    ACTIONS.map((action) => {
      const needed = prerequisiteOf(action);
      return [action, needed && lacking[needed]];
    }),
  );
}

export function noteUnmetActions(
  notices: Notices,
  lacking: ReadonlyMap<string, string | undefined>,
  { fields }: PlannedUser,
): void {
  const { username, requiredActions, delegated } = fields;
  // A directory's user is never asked for a new address.
  const asked = requiredActions.filter((action) => !(delegated && action === 'UPDATE_EMAIL'));
  for (const action of asked.filter((name) => lacking.get(name))) {
    notices.add('action_needs_setting', username, `${action} needs ${lacking.get(action)}`, { needs: action });
  }
}

export function noteTokenMigration({ transaction, notices }: Writing, realm: RealmResource): void {
  const end = tokenMigrationEnd(realmSettings(realm));
  if (end > transaction.now) notices.add('sessions_kept', `until ${timestamp(end)}`);
  else notices.add('sessions');
}

/** Only sign-up worked in Keycloak without mail. A mail server that was left out is a blocker of its own. */
export function noteMissingMail(plan: RealmPlan, realm: RealmResource): void {
  const { accounts } = realmSettings(realm);
  for (const key of ['registration', 'passwordReset', 'verifyEmail'] as const) {
    const code = key === 'registration' ? 'needs_mail' : 'waits_for_mail';
    if (accounts[key] && plan.settings.accounts?.[key]) plan.log.add([{ code, subject: key }]);
  }
}
