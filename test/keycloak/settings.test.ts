import { expect, test } from 'vitest';
import { hashed, PASSWORD, passkey, planOf, user } from './exports.js';

const SMTP = { host: 'mail.test', from: 'login@acme.test' };
const SIGNS_IN = { starttls: 'true', auth: 'true', user: 'me@acme.test', password: 'p@ss/word' };

test.each([
  [{ ssl: 'true' }, { url: 'smtps://mail.test:465', allowPlaintext: false }],
  [
    { ...SIGNS_IN, port: 587 },
    { url: 'smtp://me%40acme.test:p%40ss%2Fword@mail.test:587', allowPlaintext: false },
  ],
  [{ ...SIGNS_IN, auth: 'false', password: '**********' }, { url: 'smtp://mail.test:25' }],
  [
    { host: '::1', fromDisplayName: 'Acme', replyTo: 'help@acme.test' },
    { url: 'smtp://[::1]:25', fromName: 'Acme', replyTo: 'help@acme.test' },
  ],
])('the mail server %j', (fields, expected) => {
  const { mail, items } = planOf({ smtpServer: { ...SMTP, ...fields } });
  expect(mail).toMatchObject({ from: SMTP.from, ...expected });
  expect(items.mail_plaintext).toBeUndefined();
});

test('a mail server that Keycloak used without TLS must now have it', () => {
  const { mail, items } = planOf({ smtpServer: SMTP });
  expect(mail).toMatchObject({ url: 'smtp://mail.test:25', allowPlaintext: false });
  expect(items.mail_plaintext).toEqual(['mail.test']);
});

test.each([
  [{ password: '**********' }, 'the password is masked in the export'],
  [{ password: '${vault.smtp}' }, '${vault.smtp} is not set'],
  [{ password: '' }, 'the export has no user or no password for it'],
  [{ authType: 'token' }, 'it signs in with an OAuth token'],
  [{ host: 'mail.test/?x=' }, 'the host is not a name or an address'],
  [{ port: '70000' }, 'the port is not valid'],
  [{ from: 'nobody' }, '"from" would not be valid'],
])('the mail server with %j is left out', (fields, cause) => {
  const { mail, items } = planOf({ smtpServer: { ...SMTP, ...SIGNS_IN, ...fields } });
  expect([mail, items.mail_left_out]).toEqual([undefined, [cause]]);
});

test("self-service follows the export, and Keycloak's defaults where it is silent", () => {
  const off = { registration: false, passwordReset: false, verifyEmail: false, deletion: false };
  expect(planOf({}).settings).toMatchObject({ accounts: { ...off, minPasswordLength: 15 }, look: undefined });
  const { settings, items } = planOf({
    registrationAllowed: true,
    resetPasswordAllowed: true,
    verifyEmail: true,
    requiredActions: [{ alias: 'delete_account', enabled: true }],
    passwordPolicy: 'maxLength(90) and length(20)',
    defaultLocale: 'pt-BR',
  });
  expect(settings).toMatchObject({
    accounts: { registration: true, passwordReset: true, verifyEmail: true, deletion: true, minPasswordLength: 20 },
    look: { language: 'pt' },
  });
  expect(items.realm_feature).toEqual(['the password rule maxLength']);
  expect([8, 100].map((length) => planOf({ passwordPolicy: `length(${length})` }).settings.accounts)).toMatchObject([
    { minPasswordLength: 15, minAdminPasswordLength: 8 },
    { minPasswordLength: 64, minAdminPasswordLength: 64 },
  ]);
});

test.each([
  [
    { components: { 'org.keycloak.storage.UserStorageProvider': [{ providerId: 'ldap' }] } },
    'the realm has a user federation',
  ],
  [
    { requiredActions: [{ alias: 'terms_and_conditions', enabled: true, defaultAction: true }] },
    'new users get TERMS_AND_CONDITIONS',
  ],
  [
    { authenticationFlows: [{ alias: 'registration', authenticationExecutions: [{ authenticator: 'invitation' }] }] },
    'its flow has invitation',
  ],
])('registration stays off with %j', (fields, cause) => {
  const { settings, items } = planOf({ registrationAllowed: true, ...fields });
  expect([settings.accounts.registration, items.self_service_off]).toEqual([false, [`registration (${cause})`]]);
});

test('the policy with more passkeys gives the rpId, and a clash is reported', () => {
  const policies = { webAuthnPolicyRpId: 'Login.acme.test', webAuthnPolicyPasswordlessRpId: 'acme.test' };
  const users = [user('ada', { credentials: [passkey('webauthn-passwordless').exported] })];
  expect(planOf({ ...policies, users })).toMatchObject({
    settings: { passkeys: { rpId: 'acme.test' } },
    items: { passkey_host: ['acme.test'], passkey_clash: ['webauthn is for login.acme.test (Ballast uses acme.test)'] },
  });
  const { settings, items } = planOf({ webAuthnPolicyPasswordlessRpId: 'acme.test', webAuthnPolicyRpId: '' });
  expect([settings.passkeys, items.passkey_clash]).toEqual([{ rpId: 'acme.test' }, undefined]);
});

test.each<[object, string[]]>([
  [{ requiredActions: ['CONFIGURE_TOTP', 'terms_and_conditions'] }, ['CONFIGURE_TOTP', 'TERMS_AND_CONDITIONS']],
  [{ requiredActions: ['VERIFY_PROFILE', 'update_user_locale', 'delete_account', 'UPDATE_PROFILE'] }, []],
  [{ requiredActions: ['VERIFY_EMAIL'] }, []],
  [{ requiredActions: ['VERIFY_EMAIL'], email: 'ada@acme.test', emailVerified: true }, []],
  [{ email: 'ada@acme.test' }, ['VERIFY_EMAIL']],
  [{ credentials: [{ value: PASSWORD, temporary: true }] }, ['UPDATE_PASSWORD']],
  [{ credentials: [{ ...hashed(), createdDate: 1 }] }, ['UPDATE_PASSWORD']],
])('the required actions of user %#', (fields, actions) => {
  const { users, items } = planOf({
    users: [user('ada', { credentials: [{ value: PASSWORD }], ...fields })],
    requiredActions: [{ alias: 'UPDATE_PROFILE', enabled: false }],
    passwordPolicy: 'forceExpiredPasswordChange(30)',
    verifyEmail: true,
  });
  expect([users[0].fields.requiredActions, items.required_action]).toEqual([actions, undefined]);
});
