/** What users may do for themselves. Keycloak's defaults apply, and they allow less than Ballast's. */
import { REALM_DEFAULTS, type StatedRealmSettings } from '../../config/realm.js';
import { firstSpoken } from '../../wording/languages.js';
import type { ExportedRealm } from '../read/export-schema.js';
import { Flow } from './flows.js';
import { groupIdOf, type PlannedGroup } from './groups.js';
import { hasDirectory } from './left-out.js';
import { ENROLLING_ACTIONS, type LoginRules } from './login-rules.js';
import { defaultActionsOf, isActionEnabled } from './required-actions.js';
import type { Translation } from './translation.js';

const MAX_MIN_LENGTH = 64;

/** A sign-up in Ballast does the work of these. */
const SIGN_UP_ACTIONS = ['VERIFY_EMAIL', 'UPDATE_PASSWORD', 'UPDATE_PROFILE', ...ENROLLING_ACTIONS];
const SIGN_UP_STEPS = ['registration-user-creation', 'registration-profile-action', 'registration-password-action'];
const RESET_STEPS = [
  'reset-credentials-choose-user',
  'reset-credential-email',
  'reset-password',
  'reset-otp',
  'conditional-user-configured',
];

export function planAccounts(translation: Translation, rules: LoginRules): StatedRealmSettings['accounts'] {
  const { realm, notices } = translation;
  const allow = (feature: string, isWanted: boolean | undefined, obstacles: string[]): boolean => {
    if (isWanted && obstacles.length > 0) notices.add('self_service_off', feature, obstacles.join(', '));
    return isWanted === true && obstacles.length === 0;
  };
  const registration = allow('registration', realm.registrationAllowed, signUpObstacles(translation, rules));
  const resetSteps = stepsBeyond(realm, realm.resetCredentialsFlow, 'reset credentials', RESET_STEPS);
  const deletion = isActionEnabled(realm, 'delete_account') === true;
  if (registration) notices.add('setting', "a new user's address is their username");
  if (deletion) notices.add('setting', 'users delete their account without the role account:delete-account');
  return {
    registration,
    passwordReset: allow('passwordReset', realm.resetPasswordAllowed, resetSteps),
    verifyEmail: realm.verifyEmail === true && isActionEnabled(realm, 'VERIFY_EMAIL') !== false,
    deletion,
    minPasswordLength: minPasswordLengthOf(translation),
    // An app with a password form of its own counts on Keycloak's policy, and tells its users that number.
    minAdminPasswordLength: Math.min(policyLength(realm), MAX_MIN_LENGTH) || undefined,
  };
}

/** The groups that each new user joins. */
export function planDefaultGroups(
  { realm, notices }: Translation,
  groups: Map<string, PlannedGroup>,
): string[] | undefined {
  const paths = realm.defaultGroups.map(groupIdOf);
  for (const path of paths)
    if (!groups.has(path)) notices.add('unsupported', `the default group /${path}`, 'not in the export');
  return paths.length > 0 ? paths.filter((path) => groups.has(path)) : undefined;
}

function signUpObstacles(translation: Translation, { unbound }: LoginRules): string[] {
  const { realm } = translation;
  return [
    // A stranger could take the name of someone in the directory who has not signed in yet.
    ...(hasDirectory(translation) ? ['the realm has a user federation'] : []),
    ...unbound.map((demand) => `the browser flow has ${demand}`),
    ...stepsBeyond(realm, realm.registrationFlow, 'registration', SIGN_UP_STEPS),
    ...defaultActionsOf(realm)
      .filter((action) => !SIGN_UP_ACTIONS.includes(action))
      .map((action) => `new users get ${action}`),
  ];
}

function stepsBeyond(realm: ExportedRealm, bound: string | undefined, stock: string, known: string[]): string[] {
  const alias = bound || stock;
  if (alias === stock && !realm.authenticationFlows.some((flow) => flow.alias === stock)) return [];
  return new Flow(realm, alias).authenticators
    .filter((name) => !known.includes(name))
    .map((name) => `its flow has ${name}`);
}

function policyLength({ passwordPolicy = '' }: ExportedRealm): number {
  return Number(/\blength\((\d+)\)/.exec(passwordPolicy)?.[1] ?? 0);
}

function minPasswordLengthOf({ realm, notices }: Translation): number {
  const wanted = policyLength(realm);
  const length = Math.min(Math.max(wanted, REALM_DEFAULTS.accounts.minPasswordLength), MAX_MIN_LENGTH);
  if (wanted > 0 && wanted !== length) notices.add('setting', `new passwords need ${length} characters, not ${wanted}`);
  return length;
}

export function planLook({ realm, notices }: Translation): StatedRealmSettings['look'] {
  if (!realm.defaultLocale || realm.internationalizationEnabled === false) return undefined;
  const language = firstSpoken([realm.defaultLocale]);
  if (!language) notices.add('realm_feature', `the language ${realm.defaultLocale}`);
  return language && { language };
}
