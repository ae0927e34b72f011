import { DAY } from '../../config/values.js';
import { isAction } from '../../realms/users/actions.js';
import type { ExportedPassword, ExportedRealm, ExportedUser } from '../read/export-schema.js';

/** The first asks nothing of a complete profile, the second shows no page, and only an app starts the others. */
const HARMLESS = ['VERIFY_PROFILE', 'update_user_locale', 'delete_credential', 'idp_link'];

/** Keycloak wrote this one name in lower case before version 21. */
function currentName(alias: string): string {
  return alias === 'terms_and_conditions' ? 'TERMS_AND_CONDITIONS' : alias;
}

/** Those of Keycloak's actions that ask something of a user, each once and under today's name. */
export function carriedActions(aliases: readonly string[]): string[] {
  return [...new Set(aliases.map(currentName))].filter((action) => !HARMLESS.includes(action));
}

export function isStockAction(alias: string): boolean {
  return isAction(currentName(alias)) || [...HARMLESS, 'delete_account'].includes(alias);
}

/** Whether the realm has the action switched on. Nothing if the export does not say. */
export function isActionEnabled({ requiredActions }: ExportedRealm, action: string): boolean | undefined {
  return requiredActions.find(({ alias = '' }) => currentName(alias) === action)?.enabled;
}

/** What Keycloak asks of each new user. */
export function defaultActionsOf({ requiredActions }: ExportedRealm): string[] {
  return requiredActions
    .filter(({ enabled, defaultAction }) => enabled && defaultAction)
    .flatMap(({ alias }) => (alias ? currentName(alias) : []))
    .filter((action) => !HARMLESS.includes(action));
}

/** The actions that Keycloak would stop this user's next login for. */
export function requiredActionsOf(
  realm: ExportedRealm,
  user: ExportedUser,
  password: ExportedPassword | undefined,
  now: number,
): string[] {
  const actions = new Set(user.requiredActions.map(currentName));
  const [, maxDays] = /forceExpiredPasswordChange\((\d+)\)/.exec(realm.passwordPolicy ?? '') ?? [];
  // Keycloak dates a plain password at the import, and counts a hash with no date as expired.
  const isExpired = maxDays && password && !password.value && now - (password.createdDate ?? 0) > Number(maxDays) * DAY;
  if (password?.temporary || isExpired) actions.add('UPDATE_PASSWORD');
  if (!user.email || user.emailVerified) actions.delete('VERIFY_EMAIL');
  else if (realm.verifyEmail) actions.add('VERIFY_EMAIL');

  // Deletion is off unless a realm turns it on. Then its page is all that such a user can reach, so they stay out.
  const isEnabled = (action: string): boolean => isActionEnabled(realm, action) ?? action !== 'delete_account';
  return carriedActions([...actions]).filter(isEnabled);
}
