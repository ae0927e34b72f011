import { ENROLLING_ACTIONS } from './login-rules.js';
import { defaultActionsOf, isStockAction } from './required-actions.js';
import { storagesOf } from './sources/directory.js';
import type { Translation } from './translation.js';

/** The rules of a password policy that carry over, or that only say how Keycloak hashed. */
const KNOWN_PASSWORD_RULES = ['length', 'hashAlgorithm', 'hashIterations'];

export function hasDirectory({ realm, census }: Translation): boolean {
  const providers = [...realm.userFederationProviders, ...storagesOf(realm)];
  return providers.length > 0 || census.hasFederationLinks;
}

/** Reports the values that have no counterpart in Ballast. `unhonoured-keys.ts` reports the keys. */
export function noteLeftOut({ realm, census, notices }: Translation): void {
  for (const { displayName = 'unnamed' } of realm.userFederationProviders) {
    notices.add('directory_left_out', displayName, 'in the format of Keycloak 2');
  }
  if (census.unnamedUsers > 0) {
    notices.add('directory_left_out', 'the records of users who are only in such a store', String(census.unnamedUsers));
  }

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
  for (const { alias = 'unnamed', enabled } of realm.requiredActions) {
    if (enabled && !isStockAction(alias)) notices.add('realm_feature', `the required action ${alias}`);
  }
}
