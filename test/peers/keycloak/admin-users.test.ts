/** The admin API's calls for users, made on both servers. Each test's script gives what the two must agree on. */
import { beforeAll, expect, test } from 'vitest';
import { client, codeOf, hashed, otp, PASSWORD, SECRET } from '../../keycloak/exports.js';
import { SECRET as ADMIN_SECRET, type AdminCall, adminAs, createdId, tokenOf } from '../../keycloak-admin/admin-api.js';
import { PEOPLE, SEARCHES } from '../../keycloak-admin/people.js';
import { CALLBACK } from '../../support/app.js';
import { bearer, type Reply, send } from '../../support/http.js';
import { startInProcess } from '../../support/in-process.js';
import { MailServer } from '../../support/mail-server.js';
import { loadIntoBoth, onBoth, type Pair, type Side, sidesOf } from './both.js';

const REALM = 'users-admin';
const NOWHERE = 'http://127.0.0.1:9';
const IDS = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g;
const TIMES = ['createdTimestamp', 'createdDate', 'lastUpdatedDate', 'start', 'lastAccess', 'lastFailure'];

let sides: Pair<Side>;
let mail: MailServer;

/** Without what differs by nature: ids, times, and Ballast's own reason for an error. */
function outline({ status, json }: Reply): unknown {
  const text = JSON.stringify(json ?? null, (key, value) => {
    if (key === 'error_description') return undefined;
    return TIMES.includes(key) && value > 0 ? 'a time' : value;
  });
  return { status, body: JSON.parse(text.replace(IDS, 'an id')) };
}

async function expectAlike(script: (api: AdminCall, side: Side) => Promise<unknown>): Promise<void> {
  const { keycloak, ballast } = await onBoth(sides, async (side) =>
    script(await adminAs(side.urls, REALM, 'boss'), side),
  );
  expect(ballast).toEqual(keycloak);
}

async function newUser(api: AdminCall, username: string, rest: object = {}): Promise<string> {
  const person = { username, email: `${username}@later.test`, firstName: 'Z', lastName: 'Z', enabled: true };
  return `/users/${createdId(await api('POST', '/users', { ...person, credentials: [hashed()], ...rest }))}`;
}

beforeAll(async () => {
  mail = await MailServer.start();
  const config = { mail: { url: mail.url, from: 'login@acme.test' }, realms: { [REALM]: { keycloakAdminApi: true } } };
  const ballast = await startInProcess(config, 'identity');
  const endpoints = { authorizationUrl: `${NOWHERE}/auth`, tokenUrl: `${NOWHERE}/token`, issuer: NOWHERE };
  const roles = { 'realm-management': ['realm-admin'] };
  await loadIntoBoth(ballast, {
    realm: REALM,
    enabled: true,
    defaultSignatureAlgorithm: 'ES256',
    bruteForceProtected: true,
    failureFactor: 3,
    passwordPolicy: 'length(7) and hashAlgorithm(pbkdf2-sha256) and hashIterations(10)',
    quickLoginCheckMilliSeconds: 0,
    smtpServer: { host: '127.0.0.1', port: String(mail.port), from: 'login@acme.test' },
    clients: [client('app'), client('boss', { secret: ADMIN_SECRET, serviceAccountsEnabled: true })],
    users: [{ username: 'service-account-boss', enabled: true, serviceAccountClientId: 'boss', clientRoles: roles }],
    groups: [{ id: 'g-staff', name: 'staff', subGroups: [{ id: 'g-ops', name: 'Ops' }] }],
    identityProviders: [
      { alias: 'corp', providerId: 'oidc', config: { ...endpoints, clientId: 'acme', clientSecret: SECRET } },
    ],
  } as { realm: string });
  sides = sidesOf(ballast.urls, REALM);
  await onBoth(sides, async ({ urls }) => {
    const api = await adminAs(urls, REALM, 'boss');
    const profile = { ...(await api('GET', '/users/profile')).json, unmanagedAttributePolicy: 'ENABLED' };
    expect((await api('PUT', '/users/profile', profile)).status).toBe(200);
    for (const person of PEOPLE) createdId(await api('POST', '/users', person));
  });
});

test('searches find the same users', async () => {
  const found = await onBoth(sides, async ({ urls }) => {
    const api = await adminAs(urls, REALM, 'boss');
    const results = [];
    for (const [query] of SEARCHES) {
      const { json: users } = await api('GET', `/users?${encodeURI(query)}`);
      results.push([query, users.map(({ username }: { username: string }) => username).join(' ')]);
    }
    return results;
  });
  expect(found).toEqual({ keycloak: SEARCHES, ballast: SEARCHES });
});

test('counts', () =>
  expectAlike(async (api) => {
    const counts: Record<string, unknown> = {};
    for (const [query] of SEARCHES) counts[query] = (await api('GET', `/users/count?${encodeURI(query)}`)).json;
    return counts;
  }));

test('making, reading, changing and deleting a user', () =>
  expectAlike(async (api) => {
    const seen: Record<string, unknown> = {};
    const note = async (name: string, ...call: Parameters<AdminCall>) => {
      seen[name] = outline(await api(...call));
    };
    const sent = { id: 'my-own', username: 'Zed', realmRoles: ['offline_access'], email: null, attributes: { a: [] } };
    const path = `/users/${createdId(await api('POST', '/users', sent))}`;
    const { access: _, ...bare } = (await api('GET', path)).json;
    seen.bare = outline({ status: 200, json: bare } as Reply);
    await note('same name', 'POST', '/users', { username: 'zed' });
    await note('same address', 'POST', '/users', { username: 'other', email: 'ADA@acme.test' });
    await note('no name', 'POST', '/users', { email: 'nameless@acme.test' });
    await note('bad address', 'POST', '/users', { username: 'typo', email: 'typo' });
    await note('short password', 'POST', '/users', {
      username: 'terse',
      credentials: [{ type: 'password', value: 'short' }],
    });
    await note('taken address', 'PUT', path, { email: 'ada@acme.test' });
    const full = { email: 'Zed@Later.test', firstName: 'Zed', lastName: 'Shaw', attributes: { a: ['1'], b: ['2'] } };
    for (const [index, body] of [
      { ...full, enabled: true, emailVerified: true, requiredActions: ['UPDATE_PROFILE'] },
      { firstName: 'Z.' },
      { ...full, attributes: { b: ['3'] }, groups: ['/staff'], requiredActions: [] },
      { lastName: '', credentials: [{ type: 'password', value: PASSWORD, temporary: true }] },
    ].entries()) {
      await note(`change ${index}`, 'PUT', path, body);
      await note(`after ${index}`, 'GET', '/users?username=zed&exact=true');
    }
    await note('brief', 'GET', '/users?username=zed&briefRepresentation=true');
    for (const part of ['unmanagedAttributes', 'groups', 'configured-user-storage-credential-types']) {
      await note(part, 'GET', `${path}/${part}`);
    }
    await note('delete', 'DELETE', path);
    for (const method of ['GET', 'DELETE']) await note(`${method} deleted`, method, path);
    return seen;
  }));

test('credentials', () =>
  expectAlike(async (api, side) => {
    const app = side.app('app', SECRET);
    const factor = otp({ subType: 'totp', digits: 6, period: 30, algorithm: 'HmacSHA1', counter: 0 });
    const path = await newUser(api, 'zoe', { credentials: [hashed(), factor] });
    const signIn = async (password: string, totp?: string) =>
      (await app.post('token', { grant_type: 'password', username: 'zoe', password, totp })).status;
    const list = async (): Promise<Reply['json'][]> => (await api('GET', `${path}/credentials`)).json;
    const kinds = async () => (await list()).map(({ type, userLabel }) => [type, userLabel]);
    const [password, code] = await list();
    const label = (id: string) =>
      tokenOf(side.urls, REALM, 'boss').then((token) =>
        send(`${side.urls.identity}/admin/realms/${REALM}${path}/credentials/${id}/userLabel`, {
          method: 'PUT',
          body: 'Work phone',
          headers: { ...bearer(token), 'content-type': 'text/plain' },
        }),
      );
    return [
      [JSON.parse(password.credentialData), JSON.parse(code.credentialData), (await api('GET', path)).json.totp],
      await signIn(PASSWORD, codeOf()),
      [outline(await label(code.id)), outline(await label('missing'))],
      outline(await api('PUT', `${path}/disable-credential-types`, ['otp', 'password'])),
      await kinds(),
      outline(await api('DELETE', `${path}/credentials/${code.id}`)),
      outline(await api('DELETE', `${path}/credentials/${code.id}`)),
      outline(await api('PUT', `${path}/reset-password`, {})),
      outline(await api('PUT', `${path}/reset-password`, { value: ' ' })),
      (await api('PUT', `${path}/reset-password`, { value: 'short' })).json,
      outline(await api('PUT', `${path}/reset-password`, { value: 'for now', temporary: true })),
      (await api('GET', path)).json.requiredActions,
      outline(await api('PUT', `${path}/reset-password`, { type: 'password', value: 'for good' })),
      await signIn('for good'),
      outline(await api('DELETE', `${path}/credentials/${(await list())[0].id}`)),
      [await kinds(), (await signIn('for good')) === 200],
    ];
  }));

test('links and groups', () =>
  expectAlike(async (api) => {
    const path = await newUser(api, 'zak', { groups: ['/staff/Ops'] });
    const link = { userId: 'z-1', userName: 'zak' };
    const calls: Parameters<AdminCall>[] = [
      ['POST', `${path}/federated-identity/corp`, link],
      ['POST', `${path}/federated-identity/corp`, link],
      ['GET', `${path}/federated-identity`],
      ['DELETE', `${path}/federated-identity/corp`],
      ['DELETE', `${path}/federated-identity/corp`],
      ['PUT', `${path}/groups/g-staff`],
      ['PUT', `${path}/groups/missing`],
      ['GET', `${path}/groups`],
      ['GET', `${path}/groups?search=STA&briefRepresentation=false`],
      ['GET', `${path}/groups?first=1&max=1`],
      ['GET', `${path}/groups/count?search=op`],
      ['DELETE', `${path}/groups/g-ops`],
      ['DELETE', `${path}/groups/g-ops`],
      ['GET', `${path}/groups/count`],
    ];
    const seen = [];
    for (const call of calls) seen.push([call[0], call[1].slice(path.length), outline(await api(...call))]);
    return seen;
  }));

test('sessions and offline tokens', () =>
  expectAlike(async (api, side) => {
    const [app, path] = [side.app('app', SECRET), await newUser(api, 'zia')];
    const signIn = async (scope?: string) => (await app.passwordGrant('zia', PASSWORD, scope)).json.refresh_token;
    const first = await signIn();
    const [session] = (await api('GET', `${path}/sessions`)).json;
    const [appUid] = Object.keys(session.clients);
    const seen = [
      outline({ status: 200, json: { ...session, id: 'its own' } } as Reply),
      outline(await api('DELETE', `/sessions/${session.id}`)),
      outline(await api('DELETE', `/sessions/${session.id}`)),
      (await app.refresh(first)).status,
    ];
    const second = await signIn();
    seen.push(outline(await api('POST', `${path}/logout`)), (await app.refresh(second)).status);
    seen.push(outline(await api('GET', `${path}/sessions`)));

    const other = await newUser(api, 'zev');
    const offline = (await app.passwordGrant('zev', PASSWORD, 'offline_access')).json.refresh_token;
    return [
      ...seen,
      (await api('GET', `${other}/offline-sessions/${appUid}`)).json.length,
      outline(await api('GET', `${other}/offline-sessions/missing`)),
      outline(await api('GET', `${other}/consents`)),
      outline(await api('DELETE', `${other}/consents/app`)),
      outline(await api('DELETE', `${other}/consents/app`)),
      outline(await api('DELETE', `${other}/consents/missing`)),
      (await app.refresh(offline)).status,
    ];
  }));

test('brute-force status', () =>
  expectAlike(async (api, side) => {
    const [app, path] = [side.app('app', SECRET), await newUser(api, 'zul')];
    const status = async () => (await api('GET', `/attack-detection/brute-force${path}`)).json;
    const seen = [await status()];
    for (const clearing of [path, '/users']) {
      for (let count = 1; count <= 3; count++) {
        await app.passwordGrant('zul', 'wrong');
        // Keycloak counts a failure after it has answered.
        await expect.poll(async () => (await status()).numFailures).toBe(count);
      }
      const { disabled, numTemporaryLockouts } = await status();
      seen.push(
        disabled,
        numTemporaryLockouts,
        outline(await api('DELETE', `/attack-detection/brute-force${clearing}`)),
      );
      seen.push(await status(), (await app.passwordGrant('zul', PASSWORD)).status);
    }
    return seen;
  }));

test('mails', () =>
  expectAlike(async (api, { server }) => {
    const email = `${server}@later.test`;
    const path = await newUser(api, 'zara', { email });
    const ask = async (user: string, query: string, actions = ['UPDATE_PASSWORD']) =>
      outline(await api('PUT', `${user}/execute-actions-email?${query}`, actions));
    const expiry = async () => /\d+ (minutes|hours)/.exec((await mail.next(email)).text)?.[0];
    return [
      await ask(path, `redirect_uri=${CALLBACK}`),
      await ask(path, 'client_id=missing'),
      await ask(path, 'client_id=app&redirect_uri=https://elsewhere.test/'),
      await ask(path, '', ['DANCE']),
      await ask(await newUser(api, 'zilch', { email: undefined }), ''),
      await ask(await newUser(api, 'zombie', { enabled: false }), ''),
      [await ask(path, `client_id=app&redirect_uri=${CALLBACK}&lifespan=600`), await expiry()],
      [outline(await api('PUT', `${path}/send-verify-email`)), await expiry()],
      [outline(await api('PUT', `${path}/reset-password-email`)), await expiry()],
    ];
  }));
