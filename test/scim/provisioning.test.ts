import { randomUUID } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { decodeJwt } from 'jose';
import { describe, expect, test } from 'vitest';
import { CLIENT, startMock } from '../federation/outside-provider.js';
import { appsOf, CLIENTS, PASSWORD, SHOP_SECRET } from '../identity/acme.js';
import { App, CALLBACK } from '../support/app.js';
import { bearer, send, serve, serveEcho } from '../support/http.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { adding, Directory, ENTERPRISE, GROUP, OFF, ON, person, refusal, removing, USER } from './directory.js';

const provider = await startMock();
const loggedOut: unknown[] = [];
const backchannelLogoutUrl = await serve(async (request, response) => {
  loggedOut.push(decodeJwt(new URLSearchParams(await text(request)).get('logout_token')).sub);
  response.end();
});
const passwordServer = await serve(async (request, response) => {
  const { username, password } = JSON.parse(await text(request));
  response.end(JSON.stringify({ authenticated: password === PASSWORD, id: `id-${username}`, email: 'boss@corp.test' }));
});

const corp = { type: 'oidc', issuer: provider.url, ...CLIENT };
const plain = { tokens: { algorithm: 'ES256' }, roles: ['provisioner'], clients: CLIENTS };
const tenant = { ...plain, scim: { role: 'provisioner' } };
const { urls, logLines } = await startInProcess({
  realms: {
    acme: {
      ...tenant,
      scim: { role: 'provisioner', provider: 'corp' },
      roles: ['provisioner', 'admin', 'builder'],
      groups: [
        { name: 'Admins', roles: ['admin'] },
        { name: 'scim/Builders', roles: ['builder'] },
      ],
      clients: {
        shop: { ...CLIENTS.shop, backchannelLogoutUrl },
        sync: { secret: SHOP_SECRET, grants: ['client_credentials'], serviceAccountRoles: ['provisioner'] },
      },
      identityProviders: { corp, other: corp },
    },
    globex: { ...tenant, delegate: { type: 'http', endpoints: [passwordServer] } },
    open: {
      ...tenant,
      scim: { role: 'provisioner', provider: 'corp' },
      identityProviders: { corp: { type: 'entra', tenant: 'common', authority: provider.url, ...CLIENT } },
    },
    paged: tenant,
    off: plain,
  },
  gateway: {
    defaults: { realm: 'acme', upstream: await serveEcho(), clients: ['shop'] },
    routes: [{ path: '/' }, { path: '/build', roles: ['builder'] }],
  },
});
const { shop } = appsOf(urls);
const directory = await Directory.connect(urls, 'acme');

/** Gives the tokens, or nothing if the login ends at a page. */
async function signIn(claims: object, alias = 'corp', app = shop) {
  provider.reset({ claims: { sub: `pairwise-${randomUUID()}`, ...claims } });
  const reply = await new PlainBrowser([urls.identity, provider.url]).open(
    app.authorizationUrl({ kc_idp_hint: alias }),
  );
  return reply.headers.location?.startsWith(`${CALLBACK}?code=`) ? (await app.redeem(reply)).json : undefined;
}

const idIn = (tokens) => tokens && (decodeJwt(tokens.access_token).sub as string);
const atGateway = async ({ access_token }, path = '/') =>
  (await send(urls.gateway + path, { headers: bearer(access_token) })).status;

async function addLocalUser(more: object = {}) {
  const username = `local-${randomUUID()}`;
  const { json } = await directory.api('POST', '/users', { username, email: `${username}@corp.test`, ...more });
  return { ...json, path: `/Users/${json.id}` };
}

describe('callers', () => {
  const statusWith = async (token: string, realm = 'acme') =>
    (await new Directory(urls, realm, token).get('/Users', { count: '0' })).status;

  test('a key works only in its own realm, with the role, while it is live and its consumer is enabled', async () => {
    const own = await Directory.connect(urls, 'acme', 'second');
    expect(await statusWith(own.token)).toBe(200);
    expect(await statusWith(own.token, 'paged')).toBe(401);
    expect(await statusWith(`${own.token}x`)).toBe(401);
    await directory.api('PATCH', '/consumers/second', { roles: ['admin'] });
    expect(await own.get('/Users')).toMatchObject(refusal(403));
    await directory.api('PATCH', '/consumers/second', { roles: ['provisioner'], enabled: false });
    expect(await statusWith(own.token)).toBe(401);
    await directory.api('PATCH', '/consumers/second', { enabled: true });
    const { key } = (await directory.api('POST', '/consumers/second/keys', { overlap: '1m' })).json;
    expect(await statusWith(own.token)).toBe(200);
    skipAhead(61_000);
    expect([await statusWith(own.token), await statusWith(key)]).toEqual([401, 200]);
  });

  test("a service account's token works, and a person's does not, even with the role", async () => {
    const tokenOf = async (app: App) =>
      (await app.post('token', { grant_type: 'client_credentials' })).json.access_token;
    const token = await tokenOf(new App(urls, 'acme', 'sync', SHOP_SECRET));
    expect([await statusWith(token), await statusWith(await tokenOf(shop))]).toEqual([200, 403]);
    const { username } = await addLocalUser({ password: PASSWORD, roles: ['provisioner'] });
    expect(await statusWith((await shop.passwordGrant(username, PASSWORD)).json.access_token)).toBe(401);

    const serviceAccount = { id: decodeJwt(token).sub as string };
    expect(await directory.patch(`/Users/${serviceAccount.id}`, OFF)).toMatchObject(refusal(404));
    expect(await directory.patch((await directory.addGroup()).path, adding(serviceAccount))).toMatchObject(
      refusal(400),
    );
  });

  test('with no token it is a challenge, and with no setting there is nothing', async () => {
    const reply = await send(`${directory.base}/Users`, { json: person() });
    expect(reply).toMatchObject({ ...refusal(401), headers: { 'www-authenticate': 'Bearer' } });
    expect(await (await Directory.connect(urls, 'off')).get('/Users')).toMatchObject(refusal(404));
    expect(await statusWith(directory.token, 'ballast')).toBe(404);
  });
});

test('discovery describes what is there, and the rest is refused in its own format', async () => {
  const config = await directory.get('/ServiceProviderConfig');
  expect(config.headers['content-type']).toBe('application/scim+json; charset=utf-8');
  expect(config.json).toMatchObject({ patch: { supported: true }, bulk: { supported: false } });
  const { Resources: types } = (await directory.get('/ResourceTypes')).json;
  const { Resources: schemas } = (await directory.get('/Schemas')).json;
  expect(types.map(({ endpoint }) => endpoint)).toEqual(['/Users', '/Groups']);
  expect(schemas.map(({ id }) => id)).toEqual([USER, ENTERPRISE, GROUP]);
  for (const one of [...types, ...schemas]) {
    expect((await send(one.meta.location, { headers: bearer(directory.token) })).json).toEqual(one);
  }
  expect(await directory.call('POST', '/Bulk', {})).toMatchObject(refusal(501));
  expect(await directory.get('/Devices')).toMatchObject(refusal(404));
  expect(await directory.call('PUT', '/Schemas', {})).toMatchObject({
    ...refusal(405),
    headers: { allow: 'GET, HEAD' },
  });
  expect(await directory.call('DELETE', '/Users')).toMatchObject(refusal(405));
  expect(await send(`${directory.base}/Devices`)).toMatchObject(refusal(401));
});

test('the address of a list may end with a slash', async () => {
  const made = await directory.call('POST', '/Users/', person());
  expect(await directory.idsWhere(`userName eq "${made.json.userName}"`, '/Users/')).toEqual([made.json.id]);
  for (const path of ['/Groups/', '/Schemas/', '/ResourceTypes/', '/ServiceProviderConfig/']) {
    expect((await directory.get(path)).status, path).toBe(200);
  }
});

describe('users', () => {
  test('as Entra tests the connection, makes a user and finds them', async () => {
    const probe = await directory.get('/Users', { filter: `userName eq "${randomUUID()}"`, aadOptscim062020: '' });
    expect(probe.json).toMatchObject({ totalResults: 0, startIndex: 1, Resources: [] });

    const { roles: _, ...sent } = person({
      title: 'Welder',
      [ENTERPRISE]: { department: 'Hull', manager: { value: 'M1' } },
    });
    const made = await directory.call('POST', '/Users', { ...sent, roles: [{ value: 'admin' }] });
    const { id } = made.json;
    expect(made).toMatchObject({ status: 201, json: sent, headers: { location: `${directory.base}/Users/${id}` } });
    const name = sent.userName.toLowerCase();
    expect(await directory.account({ id })).toMatchObject({
      username: name,
      email: name,
      firstName: 'Zoë',
      roles: [],
      attributes: { title: ['Welder'], department: ['Hull'] },
    });
    for (const filter of [
      `USERNAME Eq "${name.toUpperCase()}"`,
      `externalId eq "${sent.externalId}"`,
      `emails[type eq "work"].value eq "${name}"`,
      `emails[type eq "work" and value eq "${name}"]`,
      `id eq "${id}" and manager eq "M1"`,
      `${USER}:userName eq "${name}" or userName eq "nobody"`,
    ]) {
      expect(await directory.idsWhere(filter), filter).toEqual([id]);
    }
    expect(await directory.idsWhere(`id eq "${id}" and manager eq "M2"`)).toEqual([]);
    expect(await directory.call('POST', '/Users', person({ userName: name }))).toMatchObject(
      refusal(409, 'uniqueness'),
    );
  });

  test("Entra's changes, in its older form and its newer", async () => {
    const user = await directory.addUser({ title: 'Welder' });
    const older = await directory.patch(
      user.path,
      { op: 'Replace', path: 'userName', value: 'CORP\\Zoe' },
      { op: 'Add', path: 'emails[type eq "work"].value', value: 'zoe@corp.test' },
      { op: 'Add', path: 'phoneNumbers[type eq "mobile"].value', value: '555 0100' },
      { op: 'Add', path: `${ENTERPRISE}:manager`, value: 'M1' },
      { op: 'Add', path: 'urn:example:custom:2.0:User:badge', value: '7' },
      { op: 'Add', path: 'roles[primary eq "True"].value', value: 'admin' },
      { op: 'Remove', path: 'title' },
    );
    expect(older.json).toMatchObject({
      emails: [{ type: 'work', primary: true, value: 'zoe@corp.test' }],
      phoneNumbers: [{ type: 'mobile', value: '555 0100' }],
      [ENTERPRISE]: { manager: { value: 'M1' } },
    });
    expect(await directory.idsWhere('userName eq "corp\\\\zoe"')).toEqual([user.id]);

    const newer = await directory.patch(
      user.path,
      { op: 'replace', value: { 'name.familyName': 'Bell', [`${ENTERPRISE}:employeeNumber`]: '42' } },
      { op: 'remove', path: 'phoneNumbers[type eq "mobile"].value' },
    );
    expect(newer.json.name).toMatchObject({ givenName: 'Zoë', familyName: 'Bell' });
    expect(newer.json).not.toHaveProperty('phoneNumbers');
    const account = await directory.account(user);
    expect(account).toMatchObject({ username: 'corp\\zoe', email: 'zoe@corp.test', lastName: 'Bell', roles: [] });
    expect(account.attributes).toEqual({ employeeNumber: ['42'] });
    for (const path of ['employeeNumber', `${ENTERPRISE}:employeeNumber`]) {
      expect([await directory.idsWhere(`${path} eq "42"`), await directory.idsWhere(`${path} eq "4"`)]).toEqual([
        [user.id],
        [],
      ]);
    }
  });

  test('the work address takes the place of an untyped primary one, and a private one does not', async () => {
    const user = await directory.addUser({ emails: [{ value: 'before@corp.test', primary: true }] });
    const setting = (type: string) => ({
      op: 'Add',
      path: `emails[type eq "${type}"].value`,
      value: `${type}@corp.test`,
    });
    expect((await directory.patch(user.path, setting('home'), setting('work'))).json.emails).toEqual([
      { value: 'work@corp.test', type: 'work', primary: true },
      { value: 'home@corp.test', type: 'home' },
    ]);
    expect((await directory.account(user)).email).toBe('work@corp.test');
  });

  test.each([true, false])('removing active: %s leaves the account as it is, until it is set again', async (active) => {
    const user = await directory.addUser({ active });
    await directory.patch(user.path, { op: 'remove', path: 'active' });
    expect((await directory.patch(user.path, { op: 'add', path: 'title', value: 'Cook' })).json.active).toBeUndefined();
    expect((await directory.account(user)).enabled).toBe(active);
    expect((await directory.patch(user.path, active ? OFF : ON)).json.active).toBe(!active);
  });

  test("Okta's PUT replaces the user, and its password is neither kept nor logged", async () => {
    const password = 'placeholder-of-okta';
    const { path, ...user } = await directory.addUser({ password, groups: [], locale: 'en-US' });
    const changed = { ...user, locale: undefined, password, name: { givenName: 'Zo', middleName: '' }, active: false };
    const { json } = await directory.call('PUT', path, changed);
    expect(json).toEqual({ ...changed, password: undefined, name: { givenName: 'Zo' }, meta: expect.anything() });
    const account = { firstName: 'Zo', lastName: null, enabled: false, passwordAlgorithm: null };
    expect(await directory.account(user)).toMatchObject(account);
    expect((await directory.patch(path, { op: 'replace', value: { active: true, password } })).json.active).toBe(true);
    expect(JSON.stringify(logLines)).not.toMatch(new RegExp(`${password}|${directory.token}`));
  });

  test('a reply has the attributes that were asked for', async () => {
    const { id, path, schemas, userName } = await directory.addUser();
    const only = await directory.get(path, { attributes: 'userName, name.givenName' });
    expect(only.json).toEqual({ schemas, id, userName, name: { givenName: 'Zoë' } });
    const without = await directory.get(path, { excludedAttributes: 'id,name,meta,externalId,emails.value' });
    expect(without.json).toEqual({ schemas, id, userName, active: true, emails: [{ type: 'work', primary: true }] });
  });

  test('pages by position list everyone once', async () => {
    const paged = await Directory.connect(urls, 'paged');
    const [gone, ...made] = await Promise.all([...'abcdef'].map((userName) => paged.addUser({ userName })));
    await paged.call('DELETE', gone.path);
    const page = async (startIndex: number, count: number) =>
      (await paged.get('/Users', { startIndex: String(startIndex), count: String(count) })).json;
    const pages = [await page(-4, 2), await page(3, 2), await page(5, 2), await page(7, 2), await page(1, -1)];
    expect(pages.flatMap(({ Resources }) => Resources.map(({ id }) => id))).toEqual(made.map(({ id }) => id));
    expect(pages.map(({ totalResults }) => totalResults)).toEqual([5, 5, 5, 5, 5]);
    expect(pages[2]).toMatchObject({ startIndex: 5, itemsPerPage: 1 });
    expect(await directory.get(made[0].path)).toMatchObject(refusal(404));
  });

  test('of requests that race, one makes the user, and no change is lost', async () => {
    const sent = person();
    const replies = await Promise.all([1, 2, 3, 4].map(() => directory.call('POST', '/Users', sent)));
    expect(replies.map(({ status }) => status).sort()).toEqual([201, 409, 409, 409]);
    const path = `/Users/${replies.find(({ status }) => status === 201).json.id}`;
    const changes = { title: 'a', nickName: 'b', locale: 'c', active: false };
    await Promise.all(
      Object.entries(changes).map(([name, value]) => directory.patch(path, { op: 'add', path: name, value })),
    );
    expect((await directory.get(path)).json).toMatchObject(changes);
  });

  test('bad input is refused by its type, and changes nothing', async () => {
    const { path, ...user } = await directory.addUser();
    const retitle = { op: 'add', path: 'title', value: 'Captain' };
    for (const [operation, scimType] of [
      [{ op: 'move', path: 'title' }, 'invalidSyntax'],
      [{ op: 'remove' }, 'noTarget'],
      [{ op: 'remove', path: 'userName' }, 'mutability'],
      [{ op: 'add', path: 'userName', value: 'a\u0000b' }, 'invalidValue'],
      [{ op: 'add', path: 'externalId', value: 'a\u0000b' }, 'invalidValue'],
      [{ op: 'add', path: 'active', value: 'no' }, 'invalidValue'],
      [{ op: 'add', path: 'title', value: 'x'.repeat(513) }, 'invalidValue'],
      [{ op: 'add', path: 'emails[type eq "work"', value: 'x' }, 'invalidPath'],
      [{ op: 'add', path: 'emails[type co "zz"].value', value: 'x' }, 'noTarget'],
    ] as const) {
      expect(await directory.patch(path, retitle, operation), JSON.stringify(operation)).toMatchObject(
        refusal(400, scimType),
      );
    }
    expect((await directory.get(path)).json).toEqual(user);

    const deep = `${'('.repeat(9)}id eq "a"${')'.repeat(9)}`;
    for (const filter of ['', 'title eq "a"', 'userName co "a"', 'shoe eq 1', deep, `id eq "${'a'.repeat(2048)}"`]) {
      expect(await directory.get('/Users', { filter }), filter).toMatchObject(refusal(400, 'invalidFilter'));
    }
    expect(await directory.get('/Users', { count: 'all' })).toMatchObject(refusal(400, 'invalidValue'));
    const post = (body: string, type = 'application/json') =>
      send(`${directory.base}/Users`, { body, headers: { ...bearer(directory.token), 'content-type': type } });
    for (const body of ['{', '[]', '']) expect(await post(body)).toMatchObject(refusal(400, 'invalidSyntax'));
    expect(await post('userName=a', 'application/x-www-form-urlencoded')).toMatchObject(refusal(415));
    expect(await post(`"${'a'.repeat(256 * 1024)}"`)).toMatchObject(refusal(413));
  });
});

describe('a leaver', () => {
  test.each([
    ['deactivated', (path: string) => directory.patch(path, OFF)],
    ['deleted', (path: string) => directory.call('DELETE', path)],
  ])('who is %s loses their session, at the gateway and in the apps', async (_, dismiss) => {
    const user = await directory.addUser();
    const tokens = await signIn({ sub: user.externalId });
    await expect.poll(() => atGateway(tokens)).toBe(200);
    expect((await dismiss(user.path)).status).toBeLessThan(300);
    expect((await shop.refresh(tokens.refresh_token)).json.error).toBe('invalid_grant');
    await expect.poll(() => atGateway(tokens)).toBe(401);
    await expect.poll(() => loggedOut).toContain(user.id);
  });

  test('is in the audit log, with the caller that sent them away', async () => {
    const user = await directory.addUser();
    await directory.patch((await directory.addGroup()).path, adding(user));
    await directory.patch(user.path, OFF);
    const { items } = (await directory.api('GET', `/events?userId=${user.id}`)).json;
    const types = ['user.created', 'user.signed_out', 'user.updated', 'user.updated'];
    expect(items.map(({ type }) => type).sort()).toEqual(types);
    for (const { actor } of items) expect(actor).toMatchObject({ type: 'scim', name: 'directory' });
  });

  test('goes even if the rest of the request is refused', async () => {
    const [first, second, third, successor] = await Promise.all([1, 2, 3, 4].map(() => directory.addUser()));
    const rename = { op: 'Replace', path: 'userName', value: successor.userName };
    expect(await directory.patch(first.path, rename, OFF)).toMatchObject(refusal(409, 'uniqueness'));
    expect(await directory.call('PUT', second.path, { active: false })).toMatchObject(refusal(400));
    expect(await directory.patch(third.path, OFF, { op: 'replace', path: 'title' })).toMatchObject(refusal(400));
    for (const { path, userName } of [first, second, third]) {
      expect((await directory.get(path)).json).toMatchObject({ userName, active: false });
    }
  });

  test('comes back on the word of the directory, unless an operator has disabled them', async () => {
    const user = await directory.addUser({ active: false });
    const activeAfter = async (operation: object) => (await directory.patch(user.path, operation)).json.active;
    expect(await signIn({ sub: user.externalId })).toBeUndefined();
    expect([await activeAfter(OFF), await activeAfter(ON)]).toEqual([false, true]);
    expect(idIn(await signIn({ sub: user.externalId }))).toBe(user.id);

    await activeAfter(OFF);
    await directory.api('PATCH', `/users/${user.id}`, { enabled: false });
    expect([await activeAfter(ON), await activeAfter(OFF), await activeAfter(ON)]).toEqual([false, false, false]);
  });
});

describe('one person has one account', () => {
  test.each([
    ['their id', ({ externalId }) => ({ sub: externalId })],
    ['their name as the id', ({ userName }) => ({ sub: userName })],
    ['their name', ({ userName }) => ({ preferred_username: userName })],
    ['a verified address', ({ emails }) => ({ email: emails[0].value, email_verified: true })],
  ])('a provisioned user is known by %s', async (_, claimsOf) => {
    const user = await directory.addUser({ userName: randomUUID() });
    expect(idIn(await signIn(claimsOf(user)))).toBe(user.id);
  });

  test('but not by an unverified address, at another provider, or once someone has the account', async () => {
    const user = await directory.addUser();
    const claims = { preferred_username: user.userName, email: user.userName, email_verified: true };
    expect(await signIn({ email: user.userName })).toBeUndefined();
    expect(await signIn({ ...claims, sub: user.externalId }, 'other')).toBeUndefined();
    expect(idIn(await signIn(claims))).toBe(user.id);
    expect(await signIn(claims)).toBeUndefined();
  });

  test('at a provider that is open to anyone, only a verified address counts', async () => {
    const user = await (await Directory.connect(urls, 'open')).addUser();
    const comeWith = (claims: object) => signIn({ tid: randomUUID(), ...claims }, 'corp', appsOf(urls, 'open').shop);
    expect(await comeWith({ oid: user.externalId, preferred_username: user.userName })).toBeUndefined();
    expect(await comeWith({ oid: randomUUID(), email: user.userName, xms_edov: true })).toBeUndefined();
    expect(idIn(await comeWith({ oid: user.externalId, email: user.userName, xms_edov: true }))).toBe(user.id);
  });

  test('an account that SCIM did not make is never linked, nor renamed, and can be deactivated', async () => {
    const local = await addLocalUser({ password: PASSWORD, roles: ['admin'] });
    expect(await directory.idsWhere(`userName eq "${local.username}"`)).toEqual([local.id]);
    const sent = person();
    expect((await directory.call('PUT', local.path, sent)).json).toMatchObject({ userName: sent.userName });
    expect(await directory.account(local)).toMatchObject({ username: local.username, email: local.email });
    expect(await signIn({ sub: sent.externalId, email: local.email, email_verified: true })).toBeUndefined();
    await directory.patch(local.path, OFF);
    expect((await shop.passwordGrant(local.username, PASSWORD)).status).toBe(400);
  });

  test('someone who signed in before is found by the name that the provider gave', async () => {
    const { userName } = person();
    const tokens = await signIn({ preferred_username: userName, email: userName });
    expect((await directory.account({ id: idIn(tokens) })).username).toMatch(/^corp\./);
    expect(await directory.idsWhere(`userName eq "${userName}"`)).toEqual([idIn(tokens)]);
    await directory.patch(`/Users/${idIn(tokens)}`, OFF);
    expect((await shop.refresh(tokens.refresh_token)).status).toBe(400);
  });

  test('or is taken on when the directory sends them under another', async () => {
    const externalId = randomUUID();
    const id = idIn(await signIn({ sub: externalId, preferred_username: 'nickname' }));
    const user = await directory.addUser({ externalId });
    expect(await directory.account(user)).toMatchObject({ id, username: user.userName.toLowerCase() });
    const local = await addLocalUser();
    expect((await directory.addUser({ userName: local.email })).id).toBe(local.id);
  });

  test("a user of the realm's own server is known by name, and never by address", async () => {
    const [globex, app] = [await Directory.connect(urls, 'globex'), appsOf(urls, 'globex').shop];
    const boss = await globex.addUser({ userName: 'boss@corp.test', emails: [{ value: 'boss@corp.test' }] });
    const dana = await globex.addUser({ userName: 'Dana' });
    expect(idIn((await app.passwordGrant('dana', PASSWORD)).json)).toBe(dana.id);
    const early = idIn((await app.passwordGrant('early', PASSWORD)).json);
    expect(early).not.toBe(boss.id);
    expect(await globex.idsWhere('userName eq "early"')).toEqual([early]);
    for (const id of [dana.id, early, boss.id]) await globex.patch(`/Users/${id}`, OFF);
    for (const name of ['dana', 'early', 'boss@corp.test']) {
      expect((await app.passwordGrant(name, PASSWORD)).status).toBe(400);
    }
  });
});

describe('groups', () => {
  const groupsOf = async (user) => (await directory.account(user)).groups;

  test('members come and go in every form that Entra and Okta use', async () => {
    const [ada, bob, cy] = await Promise.all([1, 2, 3].map(() => directory.addUser()));
    const group = await directory.addGroup('R&D / Hull', { externalId: 'G1', members: [] });
    const expectAfter = async (operations: object[], ...members) => {
      expect(await directory.patch(group.path, ...operations)).toMatchObject({ status: 204, text: '' });
      expect(await directory.membersOf(group)).toEqual(members.map(({ id }) => id).sort());
      for (const user of [ada, bob, cy]) {
        expect(await groupsOf(user)).toEqual(members.includes(user) ? ['scim/R&D %2F Hull'] : []);
      }
    };
    await expectAfter([adding(ada, bob), adding(cy), adding(ada)], ada, bob, cy);
    await expectAfter([removing(ada), removing()], bob, cy);
    await expectAfter([{ op: 'remove', path: `members[value eq "${bob.id}"]` }, adding(ada)], ada, cy);
    await expectAfter([{ op: 'replace', value: { id: group.id, displayName: 'Hull' } }], ada, cy);
    await expectAfter([{ op: 'replace', path: 'members', value: [{ value: bob.id, display: 'Bob' }] }], bob);

    const found = await directory.get('/Groups', { filter: 'displayName eq "hull"', excludedAttributes: 'members' });
    const shown = { schemas: [GROUP], id: group.id, externalId: 'G1', displayName: 'Hull', meta: expect.anything() };
    expect(found.json.Resources).toEqual([shown]);
    const holding = ({ id }) => directory.idsWhere(`id eq "${group.id}" and members[value eq "${id}"]`, '/Groups');
    expect([await holding(bob), await holding(ada)]).toEqual([[group.id], []]);

    const put = await directory.call('PUT', group.path, { displayName: 'Hull', members: [{ value: cy.id }] });
    expect(put.json.members).toEqual([{ value: cy.id }]);
    const located = await directory.get(group.path, { attributes: 'members.$ref' });
    expect(located.json.members).toEqual([{ $ref: cy.meta.location }]);
    expect(await directory.patch(group.path, removing(cy), adding({ id: 'nobody' }))).toMatchObject(refusal(400));
    await expectAfter([adding(ada)], ada, cy);
    await expectAfter([{ op: 'remove', path: 'members' }]);
  });

  test('a group has only the roles that an operator gave to its path under scim/', async () => {
    const user = await directory.addUser();
    const members = [{ value: user.id }];
    const decoy = await directory.addGroup('Admins', { members });
    await directory.patch(decoy.path, { op: 'Replace', path: 'displayName', value: 'Builders' });
    const tokens = await signIn({ sub: user.externalId });
    expect(decodeJwt(tokens.access_token).realm_access?.roles ?? []).toEqual([]);
    await directory.addGroup('Admins', { members });
    expect(await groupsOf(user)).toEqual(['scim/Admins', 'scim/Admins (2)']);
    await directory.call('DELETE', decoy.path);
    expect((await directory.api('GET', '/groups/scim%2FAdmins')).status).toBe(404);

    const builders = await directory.addGroup('Builders', { members });
    const withRole = await signIn({ sub: user.externalId });
    await expect.poll(() => atGateway(withRole, '/build')).toBe(200);
    expect((await directory.call('DELETE', builders.path)).status).toBe(204);
    await expect.poll(() => atGateway(withRole, '/build')).toBe(403);
    expect(await directory.get(builders.path)).toMatchObject(refusal(404));
    expect((await directory.api('GET', '/groups/scim%2FBuilders')).json.roles).toEqual(['builder']);
  });

  test("a stranger who took a colleague's name gets none of their groups", async () => {
    const stranger = { id: idIn(await signIn({ preferred_username: 'captain' }, 'other')) };
    expect(await directory.idsWhere('userName eq "captain"')).toEqual([stranger.id]);
    const group = await directory.addGroup();
    expect((await directory.patch(group.path, adding(stranger))).status).toBe(204);
    expect([await directory.membersOf(group), await groupsOf(stranger)]).toEqual([[stranger.id], []]);
  });

  test('a user or a group that an operator deletes is gone here too', async () => {
    const [ada, bob] = [await directory.addUser(), await directory.addUser()];
    const group = await directory.addGroup('Doomed', { members: [{ value: ada.id }, { value: bob.id }] });
    await directory.api('DELETE', `/users/${ada.id}`);
    expect((await directory.patch(group.path, adding(ada))).status).toBe(204);
    await expect.poll(() => directory.membersOf(group)).toEqual([bob.id]);
    expect((await directory.addUser({ userName: ada.userName, externalId: ada.externalId })).id).not.toBe(ada.id);
    await directory.api('DELETE', '/groups/scim%2FDoomed');
    expect(await directory.get(group.path)).toMatchObject(refusal(404));
    expect(await groupsOf(bob)).toEqual([]);
  });

  test('of requests that race, one gets the name, and nobody stays in a deleted group', async () => {
    const replies = await Promise.all([1, 2, 3].map(() => directory.call('POST', '/Groups', { displayName: 'Raced' })));
    expect(replies.map(({ status }) => status).sort()).toEqual([201, 409, 409]);
    const path = `/Groups/${replies.find(({ status }) => status === 201).json.id}`;
    const people = await Promise.all([1, 2, 3, 4, 5, 6].map(() => directory.addUser()));
    const join = (user) => directory.patch(path, adding(user));
    await Promise.all(people.slice(0, 3).map(join));
    expect(await directory.membersOf({ path })).toHaveLength(3);
    await Promise.all([directory.call('DELETE', path), ...people.slice(3).map(join)]);
    expect((await Promise.all(people.map(groupsOf))).flat()).toEqual([]);
  });

  test('a change of more members than one commit takes is made in full', async () => {
    const people = [];
    while (people.length < 520) people.push(...(await Promise.all(Array.from({ length: 40 }, () => addLocalUser()))));
    const group = await directory.addGroup('Everyone', { members: people.map(({ id }) => ({ value: id })) });
    expect(group.members).toHaveLength(520);
    await directory.call('DELETE', group.path);
    const last = { id: group.members.at(-1).value };
    expect([await groupsOf(people[0]), await groupsOf(last)]).toEqual([[], []]);
  });
});
