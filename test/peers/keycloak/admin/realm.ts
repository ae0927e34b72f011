/** The realm that the admin scripts start from. It is made in Keycloak, and moved to Ballast as a team would move it. */
import { client, exportFile, hashed, otp, PASSWORD, runImport, SECRET, SEED, user } from '../../../keycloak/exports.js';
import type { InProcess } from '../../../support/in-process.js';
import type { MailServer } from '../../../support/mail-server.js';
import { onBoth, type Side, sidesOf } from '../both.js';
import { decide } from '../protocol/realm.js';
import { keycloak } from '../server.js';

function person(username: string, rest: object = {}) {
  const profile = { email: `${username}@example.test`, emailVerified: true, firstName: 'A', lastName: 'B' };
  return user(username, { ...profile, createdTimestamp: Date.now(), ...rest });
}

function people() {
  const code = otp({ subType: 'totp', digits: 6, period: 30, counter: 0, algorithm: 'HmacSHA1' }, SEED, {
    userLabel: 'phone',
    createdDate: Date.now(),
  });
  return [
    person('boss', { clientRoles: { 'realm-management': ['realm-admin'] } }),
    person('viewer', { clientRoles: { 'realm-management': ['view-users'] } }),
    person('careful', { credentials: [{ ...hashed(), createdDate: Date.now() }, code] }),
    person('careless'),
    person('trusting'),
  ];
}

function serviceAccount(clientId: string, roles: object) {
  return { username: `service-account-${clientId}`, enabled: true, serviceAccountClientId: clientId, ...roles };
}

function representation(realm: string, mail: MailServer, provider: string) {
  const endpoints = { authorizationUrl: `${provider}/authorize`, tokenUrl: `${provider}/token` };
  const keys = { issuer: provider, jwksUrl: `${provider}/keys`, useJwksUrl: 'true', validateSignature: 'true' };
  const credentials = { clientId: 'acme', clientSecret: SECRET, clientAuthMethod: 'client_secret_post' };
  return {
    realm,
    enabled: true,
    // The default, Argon2, would only make each login slower.
    passwordPolicy: 'length(10) and hashAlgorithm(pbkdf2-sha256) and hashIterations(10)',
    bruteForceProtected: true,
    eventsEnabled: true,
    adminEventsEnabled: true,
    smtpServer: { host: '127.0.0.1', port: String(mail.port), from: 'login@example.test' },
    identityProviders: [{ alias: 'partner', providerId: 'oidc', config: { ...endpoints, ...keys, ...credentials } }],
    clients: [
      client('app', { publicClient: true, secret: undefined, redirectUris: ['https://app.example.test/*'] }),
      client('third-party', { consentRequired: true }),
      client('provisioner', { serviceAccountsEnabled: true }),
    ],
    users: [...people(), serviceAccount('provisioner', { clientRoles: { 'realm-management': ['realm-admin'] } })],
  };
}

/** An import brings no consents, and only a browser can give one. */
async function giveConsent(side: Side): Promise<void> {
  const browser = side.browser();
  const login = await browser.open(side.app('third-party', SECRET).authorizationUrl());
  const reply = await browser.submit(login, { username: 'trusting', password: PASSWORD });
  await decide(browser, reply, true);
}

/** @param provider The address of an identity provider, which no step calls. */
export async function moveRealm(realm: string, ballast: InProcess, mail: MailServer, provider: string) {
  const path = `/realms/${realm}`;
  await keycloak.loadRealm(representation(realm, mail, provider));
  // Otherwise Keycloak drops the attributes that its user profile does not declare.
  const profile = (await keycloak.admin('GET', `${path}/users/profile`)).json;
  await keycloak.admin('PUT', `${path}/users/profile`, { ...profile, unmanagedAttributePolicy: 'ENABLED' });

  // This export masks the secrets, and has no users but service accounts.
  const { text } = await keycloak.admin('POST', `${path}/partial-export?exportClients=true&exportGroupsAndRoles=true`);
  const exported = JSON.parse(text.replaceAll('**********', SECRET));
  const users = [...exported.users, ...people()];
  await runImport(ballast.installation, exportFile({ ...exported, users }));
  await onBoth(sidesOf(ballast.urls, realm), giveConsent);
}
