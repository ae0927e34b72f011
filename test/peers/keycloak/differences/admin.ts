/** The rows that admin-scripts.test.ts shows. A path is the client, the name of a step, and the part of its answer. */
import type { Difference } from '../differences.js';
import { anyOf, at, type Explains } from './matching.js';

const present = (value: unknown): boolean => value !== undefined;

/** Fields under `parent` that only Keycloak gives. */
function lacks(parent: string, ...fields: string[]): Explains {
  return anyOf(...fields.map((field) => at(`${parent}.${field}`, present, undefined)));
}

/** Fields under `parent` that only Ballast gives, with their values. */
function adds(parent: string, fields: object): Explains {
  return anyOf(...Object.entries(fields).map(([field, value]) => at(`${parent}.${field}`, undefined, value)));
}

/** A step that Keycloak carries out with this status, and that Ballast refuses. The bodies have nothing in common. */
function refused(step: string, keycloak: number, ballast: number): Explains {
  return anyOf(at(`.${step}.status`, keycloak, ballast), ({ path }) => path.startsWith(`node.${step}.body`));
}

const REALM = 'read the realm.body';

const PASSKEY_POLICY = [
  ...['RpEntityName', 'SignatureAlgorithms', 'AttestationConveyancePreference', 'AuthenticatorAttachment'],
  ...['RequireResidentKey', 'ResidentKey', 'UserVerificationRequirement', 'CreateTimeout'],
  ...['AvoidSameAuthenticatorRegister', 'AcceptableAaguids', 'ExtraOrigins'],
].flatMap((field) => [`webAuthnPolicy${field}`, `webAuthnPolicyPasswordless${field}`]);

const OTHER_SETTINGS = [
  ...['accessTokenLifespanForImplicitFlow', 'accessCodeLifespan', 'accessCodeLifespanUserAction'],
  ...['accessCodeLifespanLogin', 'actionTokenGeneratedByAdminLifespan', 'actionTokenGeneratedByUserLifespan'],
  ...['maxTemporaryLockouts', 'bruteForceStrategy', 'minimumQuickLoginWaitSeconds', 'quickLoginCheckMilliSeconds'],
  ...['maxDeltaTimeSeconds', 'maxSecondaryAuthFailures', 'otpPolicyInitialCounter', 'otpPolicyLookAheadWindow'],
  ...['otpPolicyCodeReusable', 'otpSupportedApplications', 'sslRequired', 'browserSecurityHeaders'],
  ...['dockerAuthenticationFlow', 'verifiableCredentialsEnabled', 'scimApiEnabled', 'clientProfiles', 'clientPolicies'],
];

const REALM_ATTRIBUTES = [
  ...['cibaBackchannelTokenDeliveryMode', 'cibaExpiresIn', 'cibaAuthRequestedUserHint', 'cibaInterval'],
  ...['oauth2DeviceCodeLifespan', 'oauth2DevicePollingInterval', 'parRequestUriLifespan', 'realmReusableOtpCode'],
];

const DELETED = ['users/{id of ada}', 'users/{id of ada}/federated-identity/partner'];

const ROWS: Omit<Difference, 'topic'>[] = [
  {
    subject: '`admin-cli`, for a user who has no admin role',
    keycloak: 'Gives a token',
    ballast: '400 `invalid_grant`',
    reason: 'Turning the API on must not open a password grant to all users.',
    explains: refused('use admin-cli without rights', 200, 400),
  },
  {
    subject: "A user's `access.impersonate`",
    keycloak: 'True for an admin who has the role',
    ballast: 'False',
    reason: 'Ballast has no impersonation.',
    explains: at('.access.impersonate', true, false),
  },
  {
    subject: "A new password's `credentialData`",
    keycloak: "The algorithm of the realm's password policy",
    ballast: 'Argon2id',
    reason: 'Ballast makes one kind of hash, and only checks the others.',
    explains: anyOf(
      at('.credentialData.algorithm', 'pbkdf2-sha256', 'argon2'),
      at('java.list credentials.body.password.credentialData.hashIterations', 10, 2),
      adds('.credentialData.additionalParameters', {
        type: ['id'],
        version: ['1.3'],
        memory: ['19456'],
        parallelism: ['1'],
        hashLength: ['32'],
      }),
    ),
  },
  {
    subject: "A user's sessions, once an admin has removed a link to a provider",
    keycloak: 'They go on.',
    ballast: 'They end.',
    reason: 'Whoever signed in through that link must not stay signed in.',
    explains: at('.sessions after unlinking.body', 'ada', ''),
  },
  {
    subject: "A user's sessions, after a login that asks for `offline_access`",
    keycloak: 'Only the offline session is left.',
    ballast: 'Also the session of the login, with no client',
    reason: 'The offline token has a session of its own, beside that of the login.',
    explains: at('.sessions after an offline login.body', '', 'ada'),
  },
  {
    subject: '`lastIPFailure` in the brute-force status',
    keycloak: 'The address',
    ballast: '`n/a`',
    reason: 'The count of failures holds no address. The [audit log](audit.md) does.',
    explains: at('.lastIPFailure', '127.0.0.1', 'n/a'),
  },
  {
    subject: "Listing or counting a client's sessions",
    keycloak: 'Answered',
    ballast: '501',
    reason: 'Sessions are indexed by user, so the call would read them all.',
    explains: anyOf(refused("list a client's sessions", 200, 501), refused("count a client's sessions", 200, 501)),
  },
  {
    subject: "A client's attribute `client.secret.creation.time`",
    keycloak: 'Set when it makes a secret',
    ballast: 'Left out',
    reason: "It serves Keycloak's policy for rotating secrets, which Ballast lacks.",
    explains: lacks('.attributes', 'client.secret.creation.time'),
  },
  {
    subject: "A realm's fields that Ballast has no setting for",
    keycloak:
      'Lifetimes of codes and links, details of the lock-out, OTP and passkey policies, `sslRequired`, security headers, CIBA, client policies and more',
    ballast: 'Left out',
    reason: 'A value there would look like a setting that holds.',
    explains: anyOf(
      lacks(REALM, ...PASSKEY_POLICY, ...OTHER_SETTINGS),
      lacks(`${REALM}.attributes`, ...REALM_ATTRIBUTES),
    ),
  },
  {
    subject: 'The `failureFactor` and `passwordPolicy` of an imported realm',
    keycloak: 'As they were set',
    ballast: 'At most 10 failures, and only `length`, of at least 15',
    reason: "[The import](keycloak-import.md) is never laxer than Ballast's defaults. A `PUT` can change both.",
    explains: anyOf(at(`${REALM}.failureFactor`, 30, 10), at(`${REALM}.passwordPolicy`, present, 'length(15)')),
  },
  {
    subject: "A realm's languages, and where its events go",
    keycloak: 'By default one language, a listener that logs, and no expiry',
    ballast: "All of Ballast's languages, no listeners, and the audit log's retention",
    reason: 'The translations and the audit log are always on.',
    explains: anyOf(
      at(`${REALM}.internationalizationEnabled`, false, true),
      at(`${REALM}.eventsListeners`, ['jboss-logging'], []),
      adds(REALM, { supportedLocales: present, defaultLocale: 'en', eventsExpiration: 90 * 24 * 3600 }),
    ),
  },
  {
    subject: 'The switches of a mail server or an identity provider that were never set',
    keycloak: 'Left out. A provider also has `types`.',
    ballast: 'False. There is no `types`.',
    reason: "Ballast shows what holds. `types` lists the uses of a provider in Keycloak's own code.",
    explains: anyOf(
      adds(`${REALM}.smtpServer`, { ssl: 'false', starttls: 'false', auth: 'false' }),
      adds('read a provider.body', {
        trustEmail: false,
        storeToken: false,
        addReadTokenRoleOnCreate: false,
        linkOnly: false,
        hideOnLogin: false,
      }),
      lacks('read a provider.body', 'types'),
    ),
  },
  {
    subject: '`validTo` of a key that Ballast made',
    keycloak: 'In ten years',
    ballast: 'The end of the year 9999',
    reason: 'A key lasts until it is rotated, and that date is how a certificate says so (RFC 5280).',
    explains: at('.validTo', '{milliseconds}', Date.UTC(9999, 11, 31, 23, 59, 59)),
  },
  {
    subject: "An event's `details`",
    keycloak: "A login has its tokens' ids, type and scope, and how the client authenticated.",
    ballast: 'Not those. An admin event names its actor and its subject.',
    reason: 'Events are views of the [audit log](audit.md), which records decisions and not tokens.',
    explains: anyOf(
      lacks('.details', 'token_id', 'refresh_token_id', 'refresh_token_type', 'scope', 'client_auth_method'),
      adds('list admin events.body.0', {
        details: { actorType: 'service-account', actorName: 'provisioner', name: 'careless' },
      }),
    ),
  },
  {
    subject: 'The admin events for deleting a client that has a service account',
    keycloak: 'One, for the client',
    ballast: 'Also one for the account',
    reason: 'Events are read off what changed, and not off the call.',
    explains: at('.list what was deleted.body', DELETED, [...DELETED, 'users/{id of service-account-billing}']),
  },
  {
    subject: 'Deleting the events',
    keycloak: 'Done',
    ballast: '403',
    reason: 'The log holds admins to account.',
    explains: refused('clear events', 204, 403),
  },
  {
    subject: 'A partial import',
    keycloak: 'A user gets only the roles that are sent. An overwritten realm role counts as added too.',
    ballast: 'A user gets the default roles too. Each thing counts once.',
    reason: 'Each thing is made or changed as its own call would do it.',
    explains: anyOf(
      at('.import and overwrite.body.added', 1, 0),
      at(
        '.the imported user has the role.body',
        'auditor',
        'auditor,default-roles-proof-node,offline_access,uma_authorization',
      ),
    ),
  },
  {
    subject: 'A call that Ballast lacks, such as those for authentication flows',
    keycloak: 'Answered',
    ballast: '501, with a JSON error',
    reason: 'A 404 would tell a program that the thing has been deleted.',
    explains: refused('list flows', 200, 501),
  },
];

export const ADMIN: Difference[] = ROWS.map((row) => ({ topic: 'Admin API', ...row }));
