import { type Algorithm, MAX_ACCESS_TTL, REALM_DEFAULTS, type StatedRealmSettings } from '../../config/realm.js';
import { DAY, formatDuration, HOUR, MINUTE, SECOND } from '../../config/values.js';
import type { ExportedRealm } from '../read/export-schema.js';
import { oneLine } from '../read/export-values.js';
import { hasPlaceholder } from '../read/placeholders.js';
import { planRealmLevels } from './acr-levels.js';
import type { Translation } from './translation.js';

const MAX_LIFETIME = 3650 * DAY;
const MAX_LOCKOUT = 12 * HOUR;

export function algorithmOf(realm: ExportedRealm): Algorithm {
  return realm.defaultSignatureAlgorithm === 'ES256' ? 'ES256' : 'RS256';
}

/** Keycloak counts in seconds, and writes 0 for "not set". */
function milliseconds(seconds: number | undefined): number | undefined {
  return seconds !== undefined && seconds > 0 ? seconds * SECOND : undefined;
}

export const LONG_TOKENS = `access tokens that last over ${formatDuration(MAX_ACCESS_TTL)}`;

/** An app may have been given such a token once, with no way to renew it. In Keycloak, none outlives its session. */
export function outlastsLimit(realm: ExportedRealm, accessTtl: number): boolean {
  return Math.min(accessTtl, milliseconds(realm.ssoSessionMaxLifespan) ?? 0) > MAX_ACCESS_TTL;
}

/** Where the export is silent, Keycloak's defaults apply rather than Ballast's, which are longer. */
export function planSettings(translation: Translation): StatedRealmSettings {
  const { realm, roles, notices, now } = translation;
  const enabled = realm.enabled === true && (realm.notBefore ?? 0) * SECOND <= now;
  if (!enabled) notices.add('realm_disabled', realm.realm);
  return {
    enabled,
    displayName: hasPlaceholder(realm.displayName ?? '') ? undefined : oneLine(realm.displayName),
    loginWithEmail: realm.loginWithEmailAllowed ?? true,
    defaultRoles: [roles.defaultRole],
    tokens: tokensOf(translation),
    sessions: sessionsOf(translation),
    lockout: lockoutOf(translation),
    acrLevels: planRealmLevels(translation),
  };
}

function tokensOf({ realm, notices }: Translation): StatedRealmSettings['tokens'] {
  const [algorithm, wanted] = [algorithmOf(realm), realm.defaultSignatureAlgorithm];
  if (wanted && wanted !== algorithm)
    notices.add('unsupported', `${wanted} signatures`, `tokens are signed with ${algorithm}`);
  const accessTtl = milliseconds(realm.accessTokenLifespan) ?? 5 * MINUTE;
  if (outlastsLimit(realm, accessTtl)) notices.add('unsupported', LONG_TOKENS);
  return { algorithm, accessTtl: Math.min(accessTtl, MAX_ACCESS_TTL) };
}

function sessionsOf({ realm, notices }: Translation): StatedRealmSettings['sessions'] {
  // Ballast has one lifetime for all of a realm's clients, so the shortest holds.
  const shortest = (key: string, attribute: string, ofRealm: number, ofClients: number | undefined): number => {
    const general = Math.min(ofRealm, milliseconds(ofClients) ?? ofRealm, MAX_LIFETIME);
    const [strictest] = realm.clients
      .filter(({ enabled }) => enabled !== false)
      .map(({ clientId, attributes }) => ({
        clientId,
        lifetime: milliseconds(Number.parseInt(attributes[attribute] ?? '', 10)) ?? general,
      }))
      .sort((first, second) => first.lifetime - second.lifetime);
    const lifetime = Math.min(general, strictest?.lifetime ?? general);
    if (lifetime < Math.min(ofRealm, MAX_LIFETIME)) {
      const cause = lifetime < general ? `the limit of ${strictest?.clientId}` : 'the limit on client sessions';
      notices.add('setting', `sessions.${key} is ${formatDuration(lifetime)} for the whole realm`, cause);
    }
    return lifetime;
  };
  const idle = milliseconds(realm.ssoSessionIdleTimeout) ?? 30 * MINUTE;
  const max = milliseconds(realm.ssoSessionMaxLifespan) ?? 10 * HOUR;
  const offlineIdle = milliseconds(realm.offlineSessionIdleTimeout) ?? 30 * DAY;
  const offlineMax = milliseconds(realm.offlineSessionMaxLifespan) ?? 60 * DAY;
  // Keycloak ignores a time for "Remember me" that is not the longer one.
  const remembered = (seconds: number | undefined, usual: number): number | undefined =>
    realm.rememberMe && (milliseconds(seconds) ?? 0) > usual ? milliseconds(seconds) : undefined;
  const longIdle = remembered(realm.ssoSessionIdleTimeoutRememberMe, idle);
  const longMax = remembered(realm.ssoSessionMaxLifespanRememberMe, max);
  return {
    // Without the checkbox, Keycloak's cookie always ends with the browser.
    rememberMe: realm.rememberMe ? 'ask' : 'never',
    rememberMeIdle:
      longIdle && shortest('rememberMeIdle', 'client.session.idle.timeout', longIdle, realm.clientSessionIdleTimeout),
    rememberMeMax:
      longMax && shortest('rememberMeMax', 'client.session.max.lifespan', longMax, realm.clientSessionMaxLifespan),
    idle: shortest('idle', 'client.session.idle.timeout', idle, realm.clientSessionIdleTimeout),
    max: shortest('max', 'client.session.max.lifespan', max, realm.clientSessionMaxLifespan),
    offlineIdle: shortest(
      'offlineIdle',
      'client.offline.session.idle.timeout',
      offlineIdle,
      realm.clientOfflineSessionIdleTimeout,
    ),
    offlineMax: realm.offlineSessionMaxLifespanEnabled
      ? shortest('offlineMax', 'client.offline.session.max.lifespan', offlineMax, realm.clientOfflineSessionMaxLifespan)
      : MAX_LIFETIME,
  };
}

/** The stricter of Keycloak's setting and Ballast's default. */
function lockoutOf({ realm, notices }: Translation): StatedRealmSettings['lockout'] {
  const usual = REALM_DEFAULTS.lockout;
  const longer = (seconds: number | undefined, least: number): number =>
    realm.permanentLockout ? MAX_LOCKOUT : Math.min(Math.max(milliseconds(seconds) ?? 0, least), MAX_LOCKOUT);
  const lockout = realm.bruteForceProtected
    ? {
        failures: Math.max(1, Math.min(realm.failureFactor ?? usual.failures, usual.failures)),
        wait: longer(realm.waitIncrementSeconds, usual.wait),
        maxWait: longer(realm.maxFailureWaitSeconds, usual.maxWait),
      }
    : undefined;
  const { failures, wait } = lockout ?? usual;
  const rule = `an account waits ${formatDuration(wait)} after ${failures} wrong passwords`;
  notices.add('setting', rule, lockout && realm.permanentLockout ? 'Ballast never locks one for good' : undefined);
  return lockout;
}
