import { ENROLLING_ACTIONS } from './login-rules.js';
import { defaultActionsOf } from './required-actions.js';
import { storagesOf } from './sources/directory.js';
import type { Translation } from './translation.js';

/** The rules of a password policy that carry over, or that only say how Keycloak hashed. */
const KNOWN_PASSWORD_RULES = ['length', 'hashAlgorithm', 'hashIterations'];

export function hasDirectory({ realm, census }: Translation): boolean {
  const providers = [...realm.userFederationProviders, ...storagesOf(realm)];
  return providers.length > 0 || census.hasFederationLinks;
}

/** Reports the parts of a realm that have no counterpart in Ballast. */
export function noteLeftOut({ realm, census, notices }: Translation): void {
  for (const { displayName = 'unnamed' } of realm.userFederationProviders) {
    notices.add('directory_left_out', displayName, 'in the format of Keycloak 2');
  }
  if (census.unnamedUsers > 0) {
    notices.add('directory_left_out', 'the records of users who are only in such a store', String(census.unnamedUsers));
  }

  const features = {
    'remember me': realm.rememberMe,
    'single-use refresh tokens for clients with a secret': realm.revokeRefreshToken,
    'default groups': realm.defaultGroups.length,
    organizations: realm.organizations.length,
    'the list of accepted passkey models':
      realm.webAuthnPolicyAcceptableAaguids.length + realm.webAuthnPolicyPasswordlessAcceptableAaguids.length,
    'extra origins for passkeys':
      realm.webAuthnPolicyExtraOrigins.length + realm.webAuthnPolicyPasswordlessExtraOrigins.length,
    'a required PIN for security keys': realm.webAuthnPolicyUserVerificationRequirement === 'required',
    'the login theme': realm.loginTheme,
    'stored events': realm.eventsEnabled,
  };
  for (const [feature, isUsed] of Object.entries(features)) if (isUsed) notices.add('realm_feature', feature);
  for (const rule of realm.passwordPolicy?.split(' and ') ?? []) {
    const name = /\w+/.exec(rule)?.[0];
    if (name && !KNOWN_PASSWORD_RULES.includes(name)) notices.add('realm_feature', `the password rule ${name}`);
  }
  for (const action of defaultActionsOf(realm).filter((name) => !ENROLLING_ACTIONS.includes(name))) {
    notices.add('realm_feature', `the default action ${action}`);
  }
  for (const { alias, topLevel, builtIn } of realm.authenticationFlows) {
    if (topLevel && !builtIn) notices.add('realm_feature', `the custom flow ${alias}`);
  }
}
