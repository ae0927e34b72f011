/** A realm's settings as Keycloak's `RealmRepresentation`. Its users and its other resources are not in it. */

import { DEFAULT_RETENTION } from '../../config/audit-retention.js';
import { type MailSettings, smtpAddress } from '../../config/mail.js';
import { REALM_DEFAULTS } from '../../config/realm.js';
import { type Settings, settingsResource } from '../../config/resources/settings.js';
import { DAY, SECOND } from '../../config/values.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import { type RealmSettings, realmSettings } from '../../realms/resources/realm-settings.js';
import type { Resources } from '../../realms/resources/resources.js';
import { DEVICE_CODE_LIFE, POLL_INTERVAL } from '../../realms/sessions/device-logins.js';
import { LANGUAGES } from '../../wording/languages.js';
import { MASK } from '../read/placeholders.js';
import { showLevels } from './client-settings.js';
import { showDefaultRole } from './role.js';

/** The release of Keycloak whose representations Ballast follows. */
export const KEYCLOAK_VERSION = '26.7.3';

export type RealmRepresentation = Record<string, unknown>;

/** What holds in every realm, since Ballast has no setting for it. Each is Keycloak's default too. */
export const FIXED_SETTINGS = {
  notBefore: 0,
  revokeRefreshToken: false,
  permanentLockout: false,
  duplicateEmailsAllowed: false,
  organizationsEnabled: false,
  adminPermissionsEnabled: false,
  otpPolicyType: 'totp',
  otpPolicyAlgorithm: 'HmacSHA1',
  otpPolicyDigits: 6,
  otpPolicyPeriod: 30,
  browserFlow: 'browser',
  registrationFlow: 'registration',
  directGrantFlow: 'direct grant',
  resetCredentialsFlow: 'reset credentials',
  clientAuthenticationFlow: 'clients',
  firstBrokerLoginFlow: 'first broker login',
};

function seconds(milliseconds: number): number {
  return Math.round(milliseconds / SECOND);
}

/** A user in the URL is as secret as that URL. Some mail services take their API key as the user. */
export function showMail(mail: MailSettings | undefined): Record<string, string | undefined> {
  if (!mail) return {};
  const { host, port, encryption, login } = smtpAddress(mail);
  return {
    host,
    port: String(port),
    ssl: String(encryption === 'tls'),
    starttls: String(encryption === 'startTls'),
    auth: String(login !== undefined),
    user: login && (mail.user ?? MASK),
    password: login && MASK,
    from: mail.from,
    fromDisplayName: mail.fromName,
    replyTo: mail.replyTo,
  };
}

function showLifetimes({ tokens, sessions }: RealmSettings): RealmRepresentation {
  const hasOfflineMax = sessions.offlineMax < REALM_DEFAULTS.sessions.offlineMax;
  return {
    accessTokenLifespan: seconds(tokens.accessTtl),
    ssoSessionIdleTimeout: seconds(sessions.idle),
    ssoSessionMaxLifespan: seconds(sessions.max),
    rememberMe: sessions.rememberMe === 'ask',
    ssoSessionIdleTimeoutRememberMe: seconds(sessions.rememberMeIdle ?? 0),
    ssoSessionMaxLifespanRememberMe: seconds(sessions.rememberMeMax ?? 0),
    offlineSessionIdleTimeout: seconds(sessions.offlineIdle),
    offlineSessionMaxLifespanEnabled: hasOfflineMax,
    offlineSessionMaxLifespan: seconds(hasOfflineMax ? sessions.offlineMax : 60 * DAY),
    oauth2DeviceCodeLifespan: seconds(DEVICE_CODE_LIFE),
    oauth2DevicePollingInterval: seconds(POLL_INTERVAL),
    clientSessionIdleTimeout: 0,
    clientSessionMaxLifespan: 0,
    clientOfflineSessionIdleTimeout: 0,
    clientOfflineSessionMaxLifespan: 0,
  };
}

/** The audit log is always on. */
export function showEventsConfig({ audit }: Pick<Settings, 'audit'>): RealmRepresentation {
  return {
    eventsEnabled: true,
    eventsExpiration: seconds(audit?.retention ?? DEFAULT_RETENTION),
    eventsListeners: [],
    // Keycloak takes an empty list for all.
    enabledEventTypes: [],
    adminEventsEnabled: true,
    adminEventsDetailsEnabled: false,
  };
}

/** What Keycloak calls the brief representation. */
export function showRealmBriefly(realm: Resource<Settings>): RealmRepresentation {
  const { displayName, enabled } = realmSettings(realm);
  return { id: realm.record.uid, realm: realm.name, displayName, enabled };
}

export async function showRealm(resources: Resources): Promise<RealmRepresentation> {
  const realm = await resources.get(settingsResource);
  const settings = realmSettings(realm);
  const { accounts, defaultGroups, lockout, passkeys } = settings;
  return {
    ...showRealmBriefly(realm),
    ...FIXED_SETTINGS,
    ...showLifetimes(settings),
    ...showEventsConfig(settings),
    defaultSignatureAlgorithm: settings.tokens.algorithm,
    defaultRole: await showDefaultRole(resources, realm),
    defaultGroups: defaultGroups.length > 0 ? defaultGroups.map((path) => `/${path}`) : undefined,
    registrationAllowed: accounts.registration,
    verifyEmail: accounts.verifyEmail,
    resetPasswordAllowed: accounts.passwordReset,
    loginWithEmailAllowed: settings.loginWithEmail,
    registrationEmailAsUsername: false,
    editUsernameAllowed: false,
    requiredCredentials: ['password'],
    refreshTokenMaxReuse: 0,
    userManagedAccessAllowed: false,
    passwordPolicy: `length(${accounts.minPasswordLength})`,
    bruteForceProtected: true,
    failureFactor: lockout.failures,
    waitIncrementSeconds: seconds(lockout.wait),
    maxFailureWaitSeconds: seconds(lockout.maxWait),
    webAuthnPolicyRpId: passkeys.rpId ?? '',
    webAuthnPolicyPasswordlessRpId: passkeys.rpId ?? '',
    internationalizationEnabled: true,
    supportedLocales: LANGUAGES,
    defaultLocale: settings.look.language,
    smtpServer: showMail(settings.mail),
    attributes: { frontendUrl: settings.publicUrl, 'acr.loa.map': showLevels(settings.acrLevels) },
  };
}
