/** The actions that an admin can require of a user. The list is Ballast's own, so it can only be read. */
import { ACTIONS, type Action, type Prerequisite, prerequisiteOf } from '../../config/user.js';
import type { Route } from '../../management/route.js';
import type { Realm } from '../../realms/realm.js';
import { KeycloakError } from '../errors.js';
import { adminRoute, REALM } from '../route.js';

const PATH = `${REALM}/authentication/required-actions` as const;

/** As Keycloak's console calls them. */
const NAMES: Record<Action, string> = {
  TERMS_AND_CONDITIONS: 'Terms and Conditions',
  VERIFY_EMAIL: 'Verify Email',
  UPDATE_PASSWORD: 'Update Password',
  UPDATE_PROFILE: 'Update Profile',
  UPDATE_EMAIL: 'Update Email',
  CONFIGURE_TOTP: 'Configure OTP',
  'webauthn-register': 'Webauthn Register',
  'webauthn-register-passwordless': 'Webauthn Register Passwordless',
  CONFIGURE_RECOVERY_AUTHN_CODES: 'Recovery Authentication Codes',
};

function showAction({ settings: { accounts, passkeys }, mail }: Realm, alias: Action): object {
  const has: Record<Prerequisite, unknown> = { terms: accounts.termsUrl, mail, passkeys: passkeys.enabled };
  const needed = prerequisiteOf(alias);
  return {
    alias,
    name: NAMES[alias],
    providerId: alias,
    enabled: needed === undefined || Boolean(has[needed]),
    defaultAction: false,
    priority: 10 * (ACTIONS.indexOf(alias) + 1),
    config: {},
  };
}

export const requiredActionRoutes: Route[] = [
  adminRoute({
    method: 'GET',
    path: PATH,
    needs: 'outline:read',
    handle: async ({ realm }) => ACTIONS.map((alias) => showAction(realm, alias)),
  }),
  adminRoute({
    method: 'GET',
    path: `${PATH}/:alias`,
    needs: 'realm:read',
    async handle({ realm, params }) {
      const alias = ACTIONS.find((known) => known === params.alias);
      if (alias) return showAction(realm, alias);
      const wording = { error: 'Failed to find required action' };
      throw new KeycloakError(404, 'unknown_action', 'Ballast has no such required action.', wording);
    },
  }),
];
