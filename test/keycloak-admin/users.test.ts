import { beforeAll, describe, expect, test } from 'vitest';
import { userKind } from '../../src/realms/kinds/users.js';
import { type Accounts, click, NEW_PASSWORD, setUpApp, startAccounts, titleOf } from '../accounts/fixture.js';
import { challengeOn, SoftPasskey } from '../accounts/soft-passkey.js';
import { CLIENTS, isLoginPage } from '../identity/acme.js';
import { codeOf, hashed, otp, PASSWORD, passkey, pbkdf2 } from '../keycloak/exports.js';
import { App, CALLBACK } from '../support/app.js';
import { onOtherSite } from '../support/chromium.js';
import { SECRETS } from '../support/command.js';
import { bearer, type Reply, send } from '../support/http.js';
import { skipAhead } from '../support/in-process.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { type AdminCall, adminAs, callerWith, createdId, robot, tokenOf } from './admin-api.js';
import { CORP } from './people.js';

let acme: Accounts;
let api: AdminCall;
let made = 0;

beforeAll(async () => {
  const partner = { redirectUris: [CALLBACK], consent: true };
  acme = await startAccounts({
    keycloakAdminApi: true,
    clients: { ...CLIENTS, partner, desk: robot('manage-users'), viewer: robot('view-users') },
    groups: ['staff', 'staff/ops'],
    identityProviders: { corp: CORP },
    lockout: { failures: 2 },
    accounts: { minAdminPasswordLength: 10 },
  });
  api = await adminAs(acme.ballast.urls, 'acme', 'desk');
});

async function newUser(rest: object = {}) {
  const username = `made${++made}`;
  const email = `${username}@acme.test`;
  const id = createdId(
    await api('POST', '/users', { username, email, enabled: true, credentials: [hashed()], ...rest }),
  );
  const path = `/users/${id}`;
  return { id, username, email, path, read: async (part = '') => (await api('GET', path + part)).json };
}

const refusal = (status: number, text: string) => ({ status, text: expect.stringContaining(text) });

describe('accounts', () => {
  test("a new user has Keycloak's defaults, and none of the roles that were sent", async () => {
    const sent = {
      username: 'Bare',
      email: 'Bare@acme.test',
      lastName: null,
      realmRoles: ['admin'],
      createdTimestamp: 5,
    };
    const id = createdId(await api('POST', '/users', sent));
    const names = { username: 'bare', email: 'bare@acme.test' };
    expect((await api('GET', `/users/${id}`)).json).toMatchObject({
      ...names,
      enabled: false,
      emailVerified: false,
      createdTimestamp: 5,
      access: { manage: true },
    });
    expect((await acme.api('GET', `/users/${id}`)).json.roles).toEqual([]);
  });

  test('a user comes whole: with a hash, a factor, a group and a link', async () => {
    const federatedIdentities = [{ identityProvider: 'corp', userId: 'c-1', userName: 'whole' }];
    const { username, read } = await newUser({
      credentials: [hashed(), otp()],
      groups: ['/staff/ops'],
      federatedIdentities,
    });
    expect(await read()).toMatchObject({ totp: true, federatedIdentities });
    expect(await read('/groups')).toMatchObject([{ name: 'ops', path: '/staff/ops' }]);
    const grant = { grant_type: 'password', username, password: PASSWORD };
    expect((await acme.shop.post('token', grant)).status).toBe(400);
    expect((await acme.shop.post('token', { ...grant, totp: codeOf() })).status).toBe(200);
  });

  test.each([
    ['User name is missing', { username: '' }],
    ['error-invalid-email', { email: 'no address' }],
    ['invalidPasswordMinLengthMessage', { credentials: [{ type: 'password', value: 'too short' }] }],
    ['missing', { groups: ['/missing'] }],
    ['requiredActions', { requiredActions: ['OUR_OWN_CHECK'] }],
    ['federationLink', { federationLink: 'ldap' }],
    ['hashed with md5', { credentials: [hashed({ ...pbkdf2(), algorithm: 'md5' })] }],
    ['not time-based', { credentials: [hashed(), otp({ subType: 'hotp' })] }],
    ['identity provider', { federatedIdentities: [{ identityProvider: 'missing', userId: '1' }] }],
    ['id at the provider', { federatedIdentities: [{ identityProvider: 'corp' }] }],
  ])('a fault in "%s" makes nobody', async (text, fields) => {
    expect(await api('POST', '/users', { username: 'refused', ...fields })).toMatchObject(refusal(400, text));
    expect((await api('GET', '/users/count?username=refused')).json).toBe(0);
  });

  test("names that are taken get Keycloak's words", async () => {
    const { username, email } = await newUser();
    expect(await api('POST', '/users', { username })).toMatchObject(refusal(409, 'User exists with same username'));
    expect(await api('POST', '/users', { username, email })).toMatchObject(refusal(409, 'User exists with same email'));
  });

  test('a PUT changes what it sends, and a reply that is sent back changes nothing', async () => {
    const { id, username, path, read } = await newUser({
      emailVerified: true,
      lastName: 'L',
      attributes: { a: '1', b: '2' },
    });
    const { refresh_token: token } = (await acme.shop.passwordGrant(username, PASSWORD)).json;
    const events = async () => (await acme.api('GET', `/events?userId=${id}`)).json.items.length;
    const [before, eventsBefore] = [await read(), await events()];
    expect((await api('PUT', path, { ...before, credentials: await read('/credentials') })).status).toBe(204);
    expect([await read(), await events()]).toEqual([before, eventsBefore]);

    await api('PUT', path, { email: 'moved@acme.test', lastName: '', firstName: null, attributes: { b: ['3'] } });
    const changed = { email: 'moved@acme.test', emailVerified: false, lastName: undefined, attributes: { b: ['3'] } };
    expect(await read()).toEqual({ ...before, ...changed });
    expect((await acme.shop.refresh(token)).status).toBe(200);
    await api('PUT', path, { enabled: false });
    expect((await acme.shop.refresh(token)).status).toBe(400);
  });

  test('a PUT does not lift the hold on a disputed account', async () => {
    const { id, path, read } = await newUser();
    await acme.ballast.writeBehind('acme', (transaction) =>
      transaction.patch(userKind, id, { requiredActions: { add: ['CHANGES_DISPUTED'] } }),
    );
    await api('PUT', path, { requiredActions: [] });
    expect((await read()).requiredActions).toEqual(['CHANGES_DISPUTED']);
  });

  test('a blank value clears an attribute', async () => {
    const { path, read } = await newUser({ attributes: { a: ['1', ''], b: '2', c: ' ' } });
    expect((await read()).attributes).toEqual({ a: ['1'], b: ['2'] });
    await api('PUT', path, { attributes: { a: ['1'], b: [''] } });
    expect((await read()).attributes).toEqual({ a: ['1'] });
  });

  test("of PUTs at the same time, one's attributes win whole", async () => {
    const { path, read } = await newUser();
    const credentials = [{ type: 'password', value: NEW_PASSWORD }];
    // Hashing holds each call up after it has first read the user.
    await Promise.all(['a', 'b'].map((name) => api('PUT', path, { attributes: { [name]: '1' }, credentials })));
    expect(Object.keys((await read()).attributes)).toHaveLength(1);
  });

  test('a new user joins a group by the path that the API shows', async () => {
    const group = `/groups/${createdId(await api('POST', '/groups', { name: 'https://acme.test' }))}`;
    const { path } = (await api('GET', group)).json;
    expect(await (await newUser({ groups: [path] })).read('/groups')).toMatchObject([{ path }]);
  });

  test('a viewer reads, and changes nothing', async () => {
    const [viewer, { path }] = [await adminAs(acme.ballast.urls, 'acme', 'viewer'), await newUser()];
    expect((await viewer('GET', path)).json.access).toMatchObject({ view: true, manage: false });
    for (const call of [
      `PUT ${path}/send-verify-email`,
      `POST ${path}/logout`,
      'DELETE /attack-detection/brute-force/users',
      'PUT /users/profile',
    ]) {
      expect((await viewer(...(call.split(' ') as [string, string]))).status, call).toBe(403);
    }
  });

  test('groups are joined and left by their ids', async () => {
    const [member, { path, read }] = [await newUser({ groups: ['staff', '/staff/ops'] }), await newUser()];
    const [ops, staff] = await member.read('/groups');
    for (const { id } of [staff, ops, ops]) expect((await api('PUT', `${path}/groups/${id}`)).status).toBe(204);
    expect(await read('/groups?first=1')).toEqual([staff]);
    expect(await read('/groups/count?search=OP')).toEqual({ count: 1 });
    await api('DELETE', `${path}/groups/${staff.id}`);
    expect(await read('/groups')).toEqual([ops]);
    expect(await api('PUT', `${path}/groups/missing`)).toMatchObject(refusal(404, 'Group not found'));
  });

  test('an identity is linked to one user, in either API', async () => {
    const [one, other] = [await newUser(), await newUser()];
    const link = (path: string) => api('POST', `${path}/federated-identity/corp`, { userId: 'c-2' });
    expect([await link(one.path), await link(one.path), await link(other.path)]).toMatchObject(
      [204, 409, 409].map((status) => ({ status })),
    );
    expect((await api('DELETE', `${one.path}/federated-identity/corp`)).status).toBe(204);
    expect((await acme.api('PUT', `${other.path}/identities/corp`, { subject: 'c-2' })).status).toBe(204);
    expect([await one.read('/federated-identity'), await other.read('/federated-identity')]).toEqual([
      [],
      [{ identityProvider: 'corp', userId: 'c-2' }],
    ]);
  });
});

describe('credentials', () => {
  test('a temporary password must be replaced, and a lasting one lifts that', async () => {
    const { username, path, read } = await newUser();
    await api('PUT', `${path}/reset-password`, { type: 'password', value: NEW_PASSWORD, temporary: true });
    expect((await read()).requiredActions).toEqual(['UPDATE_PASSWORD']);
    await api('PUT', `${path}/reset-password`, { value: NEW_PASSWORD, temporary: null });
    expect((await acme.shop.passwordGrant(username, NEW_PASSWORD)).status).toBe(200);
    const credentials = [{ type: 'password', value: '' }];
    expect(await api('PUT', path, { credentials })).toMatchObject(refusal(400, 'empty password'));
    expect(await api('PUT', `${path}/reset-password`, {})).toMatchObject(refusal(400, 'No password provided'));
    expect(await api('PUT', `${path}/reset-password`, { value: 'too short' })).toMatchObject(refusal(400, 'length 10'));
  });

  test('they are listed without secrets, labelled and removed', async () => {
    const hash = pbkdf2();
    const { username, email, path, read } = await newUser({ credentials: [hashed(hash), otp(), passkey().exported] });
    const listed = await read('/credentials');
    expect(listed.map(({ type }: Reply['json']) => type)).toEqual(['password', 'otp', 'webauthn']);
    expect(JSON.stringify(listed)).not.toMatch(/secretData|salt|sealed/);
    const headers = { ...bearer(await tokenOf(acme.ballast.urls, 'acme', 'desk')), 'content-type': 'text/plain' };
    const url = `${acme.ballast.urls.identity}/admin/realms/acme${path}/credentials/${listed[1].id}/userLabel`;
    expect((await send(url, { method: 'PUT', headers, body: 'Work phone' })).status).toBe(204);
    await acme.api('PATCH', `${path}/factors/${listed[2].id}`, { label: 'Key' });
    expect(await read('/credentials')).toMatchObject([{}, { userLabel: 'Work phone' }, { userLabel: 'Key' }]);
    const { items } = (await acme.api('GET', '/events?type=credential.factor_renamed')).json;
    expect(items).toContainEqual(
      expect.objectContaining({ name: listed[1].id, actor: expect.objectContaining({ name: 'desk' }) }),
    );

    for (const { id } of listed) expect((await api('DELETE', `${path}/credentials/${id}`)).status).toBe(204);
    for (const { id } of listed)
      expect(await api('DELETE', `${path}/credentials/${id}`)).toMatchObject(refusal(404, 'Credential not found'));
    expect((await acme.shop.passwordGrant(username, PASSWORD)).status).toBe(400);
    expect((await acme.mail.next(email)).subject).toContain('was removed');
  });

  test("a passkey cannot be given to a second user, nor a factor's id be used on one", async () => {
    const credentials = [passkey().exported];
    const [owner, other] = [await newUser({ credentials }), await newUser()];
    expect((await api('PUT', other.path, { credentials })).status).toBe(409);
    const [{ id }] = await owner.read('/credentials');
    expect((await api('DELETE', `${other.path}/credentials/${id}`)).status).toBe(404);
  });
});

describe('sessions', () => {
  test('a session lists its clients, and ends alone or with all others', async () => {
    const { username, path, read } = await newUser();
    const browser = acme.browser();
    const first = await acme.shop.signIn(username, PASSWORD, {}, browser);
    await acme.mobile.redeem(await browser.open(acme.mobile.authorizationUrl()));
    const [session] = await read('/sessions');
    expect(Object.values(session.clients).sort()).toEqual(['mobile', 'shop']);
    const second = (await acme.shop.passwordGrant(username, PASSWORD)).json;
    const alive = () =>
      Promise.all([first, second].map(async (tokens) => (await acme.shop.refresh(tokens.refresh_token)).status));

    expect((await api('DELETE', `/sessions/${session.id}`)).status).toBe(204);
    expect(await alive()).toEqual([400, 200]);
    expect((await api('DELETE', `/sessions/${session.id}`)).status).toBe(404);
    await api('POST', `${path}/logout`);
    expect([await alive(), await read('/sessions')]).toEqual([[400, 400], []]);
  });

  test("revoking a consent ends that app's tokens alone", async () => {
    const { username, path, read } = await newUser();
    const [browser, partner] = [acme.browser(), new App(acme.ballast.urls, 'acme', 'partner')];
    const page = await browser.signIn(partner.authorizationUrl(), username, PASSWORD);
    const allowed = (await partner.redeem(await click(browser, page, 'Allow'))).json;
    const offline = (await acme.shop.passwordGrant(username, PASSWORD, 'offline_access')).json;
    const consents = await read('/consents');
    expect(consents).toMatchObject([
      { clientId: 'partner', grantedClientScopes: ['profile', 'email', 'roles'], additionalGrants: [] },
      { clientId: 'shop', additionalGrants: [{ key: 'Offline Token' }] },
    ]);
    expect(await read(`/offline-sessions/${consents[1].additionalGrants[0].client}`)).toMatchObject([{ username }]);

    expect((await api('DELETE', `${path}/consents/partner`)).status).toBe(204);
    expect((await partner.refresh(allowed.refresh_token)).status).toBe(400);
    expect((await acme.api('GET', `${path}/consents`)).json.items).toEqual([
      { clientId: 'shop', scopes: [], givenAt: null, offlineSessions: 1 },
    ]);
    expect((await acme.api('DELETE', `${path}/consents/shop`)).status).toBe(204);
    expect((await acme.shop.refresh(offline.refresh_token)).status).toBe(400);
    expect((await api('DELETE', `${path}/consents/shop`)).status).toBe(404);
  });

  test.each(['one user', 'all'])('a lock-out shows, and is cleared for %s', async (whom) => {
    const { username, path } = await newUser();
    const status = async () => (await api('GET', `/attack-detection/brute-force${path}`)).json;
    for (const guess of ['wrong', 'worse']) await acme.shop.passwordGrant(username, guess);
    expect(await status()).toMatchObject({ disabled: true, numFailures: 2 });
    await api('DELETE', `/attack-detection/brute-force${whom === 'all' ? '/users' : path}`);
    expect(await status()).toMatchObject({ disabled: false, numFailures: 0 });
    expect((await acme.shop.passwordGrant(username, PASSWORD)).status).toBe(200);
  });
});

describe('mails', () => {
  const BACK = `client_id=shop&redirect_uri=${CALLBACK}`;

  /** Sends the mail, and opens its link in a new browser. */
  async function opened({ path, email }: { path: string; email: string }, call: string, actions?: string[]) {
    expect((await api('PUT', `${path}/${call}`, actions)).status).toBe(204);
    const [browser, { link }] = [acme.browser(), await acme.mail.next(email)];
    return { browser, link, page: await browser.open(link) };
  }

  test('a new user takes every action, cannot skip one, and ends at the app', async () => {
    const user = await newUser({ credentials: [] });
    const actions = ['VERIFY_EMAIL', 'UPDATE_PASSWORD', 'UPDATE_PROFILE', 'CONFIGURE_TOTP'];
    const { browser, link, page } = await opened(user, `execute-actions-email?${BACK}`, actions);
    expect((await user.read()).requiredActions).toEqual([]);
    const profile = await browser.submit(await click(browser, page, 'Continue'), { password: NEW_PASSWORD });
    expect(profile.text).not.toContain('Cancel');
    const { after } = await setUpApp(browser, await browser.submit(profile, { firstName: 'New', lastName: 'Comer' }));
    expect(after.headers.location).toBe(CALLBACK);
    expect(await user.read()).toMatchObject({ emailVerified: true, firstName: 'New', totp: true, requiredActions: [] });
    expect((await acme.browser().open(link)).status).toBe(410);
  });

  test("a link for a password still asks for the user's second factor", async () => {
    const user = await newUser({ credentials: [hashed(), otp()] });
    const { browser, page } = await opened(user, 'reset-password-email');
    const password = await browser.submit(await click(browser, page, 'Continue'), { code: codeOf() });
    expect((await browser.submit(password, { password: NEW_PASSWORD })).url).toBe(acme.account);
  });

  test('a link without a password among its actions signs nobody in', async () => {
    const user = await newUser();
    const { browser, page } = await opened(user, `execute-actions-email?${BACK}`, ['CONFIGURE_TOTP']);
    expect(isLoginPage(page)).toBe(true);
    expect(page.text).toContain('Sign in to update your account.');
    const { after } = await setUpApp(
      browser,
      await browser.submit(page, { username: user.username, password: PASSWORD }),
    );
    expect(after.text).toContain(`href="${CALLBACK}"`);
    expect(await user.read()).toMatchObject({ emailVerified: true, totp: true, requiredActions: [] });
  });

  test('a user who is to have only a passkey gets no password', async () => {
    const user = await newUser({ credentials: [] });
    // A passkey needs a host name.
    const origin = onOtherSite(acme.ballast.urls.identity);
    await acme.change({ publicUrl: origin });
    await acme.api('POST', `${user.path}/action-mails`, { actions: ['webauthn-register-passwordless'] });
    const browser = new PlainBrowser([origin]);
    const create = await click(browser, await browser.open((await acme.mail.next(user.email)).link), 'Continue');
    await browser.submit(create, { passkey: new SoftPasskey(origin).create(challengeOn(create)) });
    await acme.change({});
    expect((await user.read('/credentials'))[0].type).toBe('webauthn-passwordless');
    expect(await user.read()).toMatchObject({ emailVerified: true, requiredActions: [] });
  });

  test('confirming an address needs a login, unless nobody can sign in to the account', async () => {
    const [holder, newcomer] = [await newUser(), await newUser({ credentials: [] })];
    const first = await opened(holder, 'send-verify-email');
    expect((await holder.read()).emailVerified).toBe(false);
    await first.browser.submit(first.page, { username: holder.username, password: PASSWORD });
    const { browser, page } = await opened(newcomer, `send-verify-email?${BACK}`);
    expect(titleOf(await click(browser, page, 'Confirm'))).toBe('Your email address is confirmed');
    expect(isLoginPage(await browser.open(acme.account))).toBe(true);
    expect([await holder.read(), await newcomer.read()]).toMatchObject([
      { emailVerified: true },
      { emailVerified: true },
    ]);
  });

  test("a link lasts its lifespan, also from Ballast's own API", async () => {
    const { id, path, email } = await newUser();
    await acme.api('POST', `${path}/action-mails`, { actions: ['UPDATE_PASSWORD'], lifespan: '2m' });
    const { text, link } = await acme.mail.next(email);
    expect(text).toContain('2 minutes');
    expect((await acme.api('GET', `/events?userId=${id}&type=user.actions_mailed`)).json.items).toHaveLength(1);
    skipAhead(121_000);
    expect(titleOf(await acme.browser().open(link))).toBe('This link has expired');
  });

  test.each([
    [`redirect_uri=${CALLBACK}`, {}, 'Client id missing'],
    ['client_id=missing', {}, "Client doesn't exist"],
    ['client_id=shop&redirect_uri=https://elsewhere.test/', {}, 'Invalid redirect uri.'],
    ['lifespan=99999999', {}, 'lifespan'],
    ['', { email: '' }, 'User email missing'],
    ['', { enabled: false }, 'User is disabled'],
    ['', { credentials: [], federatedIdentities: [{ identityProvider: 'corp', userId: 'c-3' }] }, 'another system'],
  ])('?%s for a user with %j is refused', async (query, fields, text) => {
    const { path } = await newUser(fields);
    expect(await api('PUT', `${path}/reset-password-email?${query}`)).toMatchObject(refusal(400, text));
  });

  test('a user is not flooded', async () => {
    const { path } = await newUser();
    const statuses = [];
    while (statuses.length < 4) statuses.push((await api('PUT', `${path}/send-verify-email`)).status);
    expect(statuses).toEqual([204, 204, 204, 429]);
  });
});

test('the user profile takes attributes, but no rule that would go unenforced', async () => {
  const operator = callerWith(acme.ballast.urls.management, 'acme', SECRETS.BALLAST_ADMIN_TOKEN);
  const { json: profile } = await api('GET', '/users/profile');
  const adding = (attribute: object) =>
    operator('PUT', '/users/profile', { ...profile, attributes: [...profile.attributes, attribute] });
  expect((await adding({ name: 'team' })).status).toBe(200);
  expect(await adding({ name: 'team', required: { roles: ['user'] } })).toMatchObject(refusal(400, 'team'));
});

// This fills the realm's list of schemes, which makes each refused login slower. So it comes last.
test('a realm takes only so many hash settings', async () => {
  const statuses = [];
  for (let rounds = 11; rounds <= 18; rounds++) {
    statuses.push(
      (await api('POST', '/users', { username: `r${rounds}`, credentials: [hashed(pbkdf2('pbkdf2-sha256', rounds))] }))
        .status,
    );
  }
  expect(statuses).toEqual([...Array(7).fill(201), 409]);
});
