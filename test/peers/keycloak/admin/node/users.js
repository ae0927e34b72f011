import { asUser, claims, inOrder, NOBODY, names, PASSWORD, realm, signIn, step } from './steps.js';

const person = (username, lastName, more) => ({
  username,
  email: `${username}@example.test`,
  firstName: 'Test',
  lastName,
  enabled: true,
  ...more,
});

const password = (value, temporary = false) => ({ type: 'password', value, temporary });
const useApp = (username, secret) => asUser(username, secret, 'app');
const who = claims('preferred_username');

async function idOf({ users }, username) {
  return (await step(`find ${username}`, () => users.find({ username, exact: true })))?.[0]?.id;
}

async function createAndSearch({ users }) {
  const attributes = { department: ['research'], floors: ['1', '2'] };
  const ada = await step('create a user', () => users.create(person('Ada', 'Lovelace', { attributes })));
  await step('read a user', () => users.findOne(ada));
  const credentials = [password(PASSWORD)];
  await step('create with a password', () => users.create(person('adam', 'Smith', { credentials })));
  await step('the first password works', () => useApp('adam'), who);
  const bare = await step('create with only a name', () => users.create({ username: 'bare' }));
  await step('read a bare user', () => users.findOne(bare));
  await step('refused: the same username', () => users.create({ username: 'ADA' }));
  await step('refused: the same email', () => users.create({ username: 'twin', email: 'ada@example.test' }));
  await step('refused: no username', () => users.create({ firstName: 'Nemo' }));
  await step('refused: a bad email', () => users.create({ username: 'typo', email: 'typo' }));
  await step('refused: read an unknown user', () => users.findOne({ id: NOBODY }));

  const queries = {
    everyone: {},
    'a page': { first: 1, max: 2 },
    'a prefix': { search: 'ad' },
    'an infix': { search: '*ovela*' },
    'a quoted name': { search: '"ada"' },
    'an id': { search: `id:${ada?.id}` },
    'part of a username': { username: 'da' },
    'an exact username': { username: 'ada', exact: true },
    'an email': { email: 'ADAM@example.test', exact: true },
    'a last name': { lastName: 'smi' },
    'an attribute': { q: 'department:research' },
    'two attributes': { q: 'department:research floors:3' },
    disabled: { enabled: false },
  };
  for (const [name, query] of Object.entries(queries)) await step(`search ${name}`, () => users.find(query), inOrder);
  await step('search briefly', () => users.find({ search: 'lovelace', briefRepresentation: true }));
  await step('count users', () => users.count());
  await step('count a search', () => users.count({ search: 'ad' }));
  await step('count by attribute', () => users.count({ q: 'department:research' }));
  return ada;
}

async function update({ users }, ada) {
  await step('edit a user', async () => {
    const user = await users.findOne(ada);
    await users.update(ada, { ...user, lastName: 'King', emailVerified: true, attributes: { department: ['maths'] } });
  });
  await step('disable a user', () => users.update(ada, { enabled: false }));
  await step('read the edited user', () => users.findOne(ada));
  await step('enable a user', () => users.update(ada, { enabled: true }));
  await step('refused: take an email', () => users.update(ada, { email: 'adam@example.test' }));
  await step('refused: edit an unknown user', () => users.update({ id: NOBODY }, { enabled: true }));
}

async function setCredentials(admin, ada) {
  const { users } = admin;
  const reset = (...value) => users.resetPassword({ ...ada, credential: password(...value) });
  await step('refused: a short password', () => reset('short'));
  await step('set a temporary password', () => reset(PASSWORD, true));
  await step(
    'a temporary password is to be changed',
    () => users.findOne(ada),
    (user) => user.requiredActions,
  );
  await step('refused: use a temporary password', () => useApp('ada'));
  await step('set a password', () => reset(`${PASSWORD} again`));
  await step('the new password works', () => useApp('ada', `${PASSWORD} again`), who);

  const careful = { id: await idOf(admin, 'careful') };
  const credentials = await step('list credentials', () => users.getCredentials(careful));
  const code = { ...careful, credentialId: credentials?.find(({ type }) => type === 'otp')?.id };
  await step('label a credential', () => users.updateCredentialLabel(code, 'old phone'));
  await step(
    'read the label',
    () => users.getCredentials(careful),
    (all) => all.flatMap((one) => one.userLabel ?? []),
  );
  await step('delete a credential', () => users.deleteCredential(code));
  await step('refused: delete a credential twice', () => users.deleteCredential(code));
  await step('the password alone works', () => useApp('careful'), who);
}

async function sendMail({ users }, ada) {
  const adam = { id: await idOf({ users }, 'adam') };
  const back = { clientId: 'app', redirectUri: 'https://app.example.test/welcome' };
  const actions = ['UPDATE_PASSWORD'];
  await step('mail actions', () => users.executeActionsEmail({ ...ada, ...back, actions, lifespan: 3600 }));
  await step('mail a verification', () => users.sendVerifyEmail(adam));
  // The client has no method for this one.
  const resetMail = users.makeRequest({ method: 'PUT', path: '/{id}/reset-password-email', urlParamKeys: ['id'] });
  await step('mail a reset', () => resetMail(ada));
  const elsewhere = { ...back, redirectUri: 'https://other.example.test/' };
  await step('refused: mail a foreign link', () => users.executeActionsEmail({ ...ada, ...elsewhere, actions }));
  const bare = { id: await idOf({ users }, 'bare') };
  await step('refused: mail without an address', () => users.executeActionsEmail({ ...bare, actions }));
}

async function linkIdentities({ users }, ada) {
  const link = { ...ada, federatedIdentityId: 'partner' };
  const federatedIdentity = { identityProvider: 'partner', userId: 'p-1815', userName: 'countess' };
  await step('link an identity', () => users.addToFederatedIdentity({ ...link, federatedIdentity }));
  await step('refused: link twice', () => users.addToFederatedIdentity({ ...link, federatedIdentity }));
  await step('list identities', () => users.listFederatedIdentities(ada));
  await step('search an identity', () => users.find({ idpAlias: 'partner', idpUserId: 'p-1815' }), inOrder);
  await step('unlink an identity', () => users.delFromFederatedIdentity(link));
  await step('sessions after unlinking', () => users.listSessions(ada), names);
  await step('refused: unlink twice', () => users.delFromFederatedIdentity(link));
}

async function revokeConsent(admin) {
  const user = { id: await idOf(admin, 'trusting') };
  await step('list consents', () => admin.users.listConsents(user));
  await step('revoke a consent', () => admin.users.revokeConsent({ ...user, clientId: 'third-party' }));
  await step('refused: revoke twice', () => admin.users.revokeConsent({ ...user, clientId: 'third-party' }));
  await step('no consent is left', () => admin.users.listConsents(user));
}

async function endSessions({ users, realms, clients }, ada) {
  await step('sign in', () => useApp('ada', `${PASSWORD} again`), who);
  await step('log a user out', () => users.logout(ada));
  await step('no session is left', () => users.listSessions(ada));
  await step('sign in again', () => useApp('ada', `${PASSWORD} again`), who);
  const sessions = await step('list sessions', () => users.listSessions(ada));
  const [app] = (await step('find the app', () => clients.find({ clientId: 'app' }))) ?? [];
  await step("list a client's sessions", () => clients.listSessions({ id: app.id }), names);
  await step("count a client's sessions", () => clients.getSessionCount({ id: app.id }));
  await step('end a session', () => realms.deleteSession({ realm, session: sessions[0].id, isOffline: false }));
  await step('the session is gone', () => users.listSessions(ada));

  const offline = { grantType: 'password', clientId: 'app', username: 'ada', offlineToken: true };
  await step('sign in offline', () => signIn({ ...offline, password: `${PASSWORD} again` }), who);
  await step('list offline sessions', () => users.listOfflineSessions({ ...ada, clientId: app.id }));
  await step('sessions after an offline login', () => users.listSessions(ada), names);
}

async function unlock(admin) {
  const { attackDetection } = admin;
  const user = { id: await idOf(admin, 'careless') };
  await step('brute force before', () => attackDetection.findOne(user));
  await step('refused: a wrong password', () => useApp('careless', 'not the password'));
  // Keycloak counts failures in the background.
  await step('brute force after', async () => {
    for (let tries = 0; tries < 5000; tries++) if ((await attackDetection.findOne(user)).numFailures > 0) return;
  });
  await step('clear failures', () => attackDetection.del(user));
  await step('brute force cleared', () => attackDetection.findOne(user));
  await step("clear everyone's failures", () => attackDetection.delAll());
}

export async function manageUsers(admin) {
  const ada = await createAndSearch(admin);
  for (const part of [update, setCredentials, sendMail, linkIdentities, revokeConsent, endSessions, unlock]) {
    await part(admin, ada);
  }
  await step('delete a user', () => admin.users.del(ada));
  await step('refused: delete a user twice', () => admin.users.del(ada));
}
