/** A `PUT` of a realm. It writes the settings in which the realm as it was sent differs from the realm as it is shown. */

import { isDeepStrictEqual } from 'node:util';
import { asWritten, isMap, type Written } from '../../config/as-written.js';
import { MAX_ACCESS_TTL, REALM_DEFAULTS, REALM_SECTIONS } from '../../config/realm.js';
import { type Settings, settingsResource } from '../../config/resources/settings.js';
import { SECOND } from '../../config/values.js';
import { planAccounts, planLook } from '../../keycloak/plan/accounts.js';
import { groupIdOf } from '../../keycloak/plan/groups.js';
import { planLoginRules } from '../../keycloak/plan/login-rules.js';
import { planSettings } from '../../keycloak/plan/settings.js';
import { planPasskeySettings } from '../../keycloak/plan/users/webauthn.js';
import type { ExportedRealm } from '../../keycloak/read/export-schema.js';
import { integer } from '../../keycloak/read/export-values.js';
import { FIXED_SETTINGS, showEventsConfig, showRealm } from '../../keycloak/show/realm.js';
import type { RealmCall } from '../../management/resources/exposure.js';
import { inForce, settingsAsEntered } from '../../management/resources/settings.js';
import type { Route } from '../../management/route.js';
import type { Realm } from '../../realms/realm.js';
import { writeResource } from '../../realms/resources/write.js';
import { editResources } from '../../realms/setup/edit.js';
import type { FieldFault } from '../../telemetry/errors.js';
import { adminRoute, REALM } from '../route.js';
import { differences, objectionsIn, objectionsToKeys, refuseIfAny, sentBody, translationOf } from '../translation.js';
import { mailChanges } from './mail-server.js';
import { PASSWORD_RULES } from './server-info.js';

/** Keycloak too ignores these in a `PUT`, so a whole export can be sent. */
const OTHER_RESOURCES = `
  users federatedUsers roles defaultRole groups clients clientScopes scopeMappings clientScopeMappings components
  identityProviders identityProviderMappers authenticationFlows authenticatorConfig requiredActions`.split(/\s+/);

/** These only say how Keycloak hashed. */
const HASHING_RULES = ['hashAlgorithm', 'hashIterations'];

function withSecondsAsMilliseconds(seconds: number | undefined): number | undefined {
  return seconds === undefined ? undefined : seconds * SECOND;
}

/** An import takes the stricter of Keycloak's number and Ballast's default. An admin who sends a number means that one. */
function exactLimits(realm: ExportedRealm): { lockout: Settings['lockout']; minPasswordLength: number } {
  const length = /\blength\((\d+)\)/.exec(realm.passwordPolicy ?? '')?.[1];
  return {
    lockout: {
      failures: realm.failureFactor,
      wait: withSecondsAsMilliseconds(realm.waitIncrementSeconds),
      maxWait: withSecondsAsMilliseconds(realm.maxFailureWaitSeconds),
    },
    minPasswordLength: Number(length ?? REALM_DEFAULTS.accounts.minPasswordLength),
  };
}

/** For the values that the import would replace with others. */
function objectionsToValues(realm: ExportedRealm, { tokens }: Settings): FieldFault[] {
  const { accessTokenLifespan = 0, defaultSignatureAlgorithm: algorithm, passwordPolicy = '' } = realm;
  const objections: FieldFault[] = [];
  if (accessTokenLifespan < 0 || accessTokenLifespan * SECOND > MAX_ACCESS_TTL) {
    objections.push({ field: 'accessTokenLifespan', detail: `must be between 1 and ${MAX_ACCESS_TTL / SECOND}` });
  }
  if (algorithm && algorithm !== tokens?.algorithm) {
    objections.push({ field: 'defaultSignatureAlgorithm', detail: 'must be RS256 or ES256' });
  }
  for (const rule of passwordPolicy.split(' and ').flatMap((text) => /\w+/.exec(text)?.[0] ?? [])) {
    if (Object.hasOwn(PASSWORD_RULES, rule) || HASHING_RULES.includes(rule)) continue;
    objections.push({ field: 'passwordPolicy', detail: `Ballast does not support the rule ${rule.slice(0, 100)}` });
  }
  if (realm.clientPolicies.policies.some(({ enabled }) => enabled)) {
    objections.push({ field: 'clientPolicies', detail: 'Ballast does not support client policies' });
  }
  return objections;
}

function translate(realm: Realm, representation: Written): { settings: Written; objections: FieldFault[] } {
  const translation = translationOf(realm, representation);
  const { lockout, minPasswordLength } = exactLimits(translation.realm);
  const retention = integer.safeParse(representation.eventsExpiration).data;
  const settings: Settings = {
    ...planSettings(translation),
    defaultGroups: translation.realm.defaultGroups.map(groupIdOf),
    lockout,
    accounts: { ...planAccounts(translation, planLoginRules(translation, new Map())), minPasswordLength },
    passkeys: planPasskeySettings(translation),
    look: { ...REALM_DEFAULTS.look, ...planLook(translation) },
    publicUrl: translation.realm.attributes.frontendUrl,
    audit: retention ? { retention: retention * SECOND } : undefined,
  };
  // An import leaves these two to the operator, and here they are set.
  const blockers = objectionsIn(translation.notices.entries, 'realm_disabled', 'frontend_url');
  return {
    settings: asWritten(settingsResource, settings),
    objections: [...objectionsToValues(translation.realm, settings), ...blockers],
  };
}

function objectionsToFixed({ name }: Realm, sent: Written): FieldFault[] {
  const fixed = Object.entries({ realm: name, ...FIXED_SETTINGS });
  // Terraform sends an empty text or a zero for what its user left out.
  const changed = fixed.filter(([key, value]) => sent[key] && String(sent[key]) !== String(value));
  return changed.map(([field, value]) => ({
    field,
    detail: field === 'notBefore' ? 'cannot be set; logout-all ends every token' : `can only be ${value} in Ballast`,
  }));
}

/** The realm as it is shown, with what the caller states over it. */
function overlaid(shown: Written, sent: Written): Written {
  const { failureFactor, waitIncrementSeconds, maxFailureWaitSeconds, eventsExpiration } = shown;
  return {
    ...shown,
    ...sent,
    attributes: { ...(shown.attributes as Written), ...(isMap(sent.attributes) && sent.attributes) },
    // Ballast's lock-out and log cannot be turned off, and Keycloak gives these no meaning while its own are.
    ...(String(sent.bruteForceProtected) === 'false' && { failureFactor, waitIncrementSeconds, maxFailureWaitSeconds }),
    ...(!Number(sent.eventsExpiration) && { eventsExpiration }),
  };
}

/** As a merge patch. */
function changesBetween(before: Written, after: Written): Written {
  const ofSections = [...REALM_SECTIONS, 'acrLevels'].map((key) => [
    key,
    differences(before[key] as Written, after[key] as Written),
  ]);
  const changes = Object.entries<unknown>({ ...differences(before, after), ...Object.fromEntries(ofSections) });
  return Object.fromEntries(changes.filter(([, change]) => !isDeepStrictEqual(change, {})));
}

/** The sections with every key stated. Otherwise `registrationAllowed` would also let users delete their accounts. */
function withUnchangedKeys(current: Written, changes: Written): Written {
  return Object.fromEntries(
    REALM_SECTIONS.map((key) => [key, { ...(current[key] as Written), ...(changes[key] as Written) }]),
  );
}

function updateRealm(call: RealmCall, body: Written): Promise<void> {
  const { realm } = call;
  const sent = Object.fromEntries(Object.entries(body).filter(([key]) => !OTHER_RESOURCES.includes(key)));
  refuseIfAny([...objectionsToFixed(realm, sent), ...objectionsToKeys('realm', sent)]);
  return editResources(realm, async (resources) => {
    const before = await resources.get(settingsResource);
    const shown = JSON.parse(JSON.stringify(await showRealm(resources)));
    const [was, wanted] = [translate(realm, shown), translate(realm, overlaid(shown, sent))];
    refuseIfAny(wanted.objections, was.objections);
    const changes = {
      ...changesBetween(was.settings, wanted.settings),
      ...mailChanges(call, before.settings.mail, sent.smtpServer),
    };
    if (Object.keys(changes).length === 0) return;
    const stated = withUnchangedKeys(inForce(before), changes);
    const edit = await settingsAsEntered({ ...call, body: changes }, before, resources, stated);
    await writeResource(resources, settingsResource, undefined, { by: 'api', ...edit });
  });
}

export const updateRealmRoutes: Route[] = [
  adminRoute({
    method: 'PUT',
    path: REALM,
    needs: 'realm:write',
    body: sentBody,
    handle: (call) => updateRealm(call, call.body),
  }),
  adminRoute({
    method: 'GET',
    path: `${REALM}/events/config`,
    handle: async ({ realm }) => showEventsConfig(realm.settings),
  }),
  adminRoute({
    method: 'PUT',
    path: `${REALM}/events/config`,
    body: sentBody,
    handle(call) {
      // This call needs another role than the realm's `PUT`, so it must reach no other setting.
      const own = Object.keys(showEventsConfig({}));
      return updateRealm(call, Object.fromEntries(Object.entries(call.body).filter(([key]) => own.includes(key))));
    },
  }),
];
