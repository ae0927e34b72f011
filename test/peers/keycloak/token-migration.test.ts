/** What docs/keycloak-sessions.md says of Keycloak's answers, and that the ordinary tests' mock gives the same. */
import { decodeJwt, decodeProtectedHeader, exportSPKI, generateKeyPair, SignJWT } from 'jose';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { DAY } from '../../../src/config/values.js';
import { startMockTokenEndpoint } from '../../federation/mock-token-endpoint.js';
import { client, PASSWORD, realm, SECRET, user } from '../../keycloak/exports.js';
import { App, browserFor, CALLBACK, callbackFields } from '../../support/app.js';
import { onOtherSite } from '../../support/chromium.js';
import { type Reply, send } from '../../support/http.js';
import { type InProcess, logLineOf, startInProcess } from '../../support/in-process.js';
import { until } from '../../support/processes.js';
import { loadIntoBoth } from './both.js';
import { keycloak } from './server.js';

const REALM = 'hand-over';
const ADMIN = `/realms/${REALM}`;
const OFFLINE = { scope: 'openid offline_access' };
const clientKeys = await generateKeyPair('RS256');
let ballast: InProcess;

/** An app before the switch, and the same app after it. */
function appNamed(id: string): [App, App] {
  const secret = ['spa', 'signer'].includes(id) ? undefined : SECRET;
  const before = new App(keycloak.urls, REALM, id, secret);
  return [before, Object.assign(new App(ballast.urls, REALM, id, secret), { verifier: before.verifier })];
}

const loginAt = (app: App, name = 'ada', fields = {}) =>
  browserFor(app.urls).signIn(app.authorizationUrl(fields), name, PASSWORD);

async function changeRealm(change: object, undo: object): Promise<() => Promise<unknown>> {
  await keycloak.admin('PUT', ADMIN, change);
  const restore = () => keycloak.admin('PUT', ADMIN, undo);
  onTestFinished(async () => void (await restore()));
  return restore;
}

const revokeRefreshTokens = () => changeRealm({ revokeRefreshToken: true }, { revokeRefreshToken: false });
const changeIssuer = (frontendUrl: string) =>
  changeRealm({ attributes: { frontendUrl } }, { attributes: { frontendUrl: '' } });

const takeAllRoles = (name: string) => keycloak.admin('DELETE', `${ADMIN}/users/${REALM}-${name}/role-mappings/realm`);

beforeAll(async () => {
  // This Keycloak's hostname is fixed, and Ballast calls it under another name.
  const old = { url: onOtherSite(keycloak.url), until: new Date(Date.now() + DAY).toISOString() };
  ballast = await startInProcess({ realms: { [REALM]: { publicUrl: keycloak.url, keycloak: old } } });
  const publicKey = (await exportSPKI(clientKeys.publicKey)).replace(/-----.*-----|\n/g, '');
  const users = ['ada', 'bob', 'cat', 'dan'].map((name) => {
    const profile = { email: `${name}@acme.test`, firstName: name, lastName: 'Tester' };
    return user(name, { id: `${REALM}-${name}`, ...profile, realmRoles: ['offline_access'] });
  });
  const clients = [
    client('app'),
    client('spa', { publicClient: true }),
    client('rekeyed', { id: `${REALM}-rekeyed` }),
    client('brief', { attributes: { 'use.refresh.tokens': 'false' } }),
    client('light', { attributes: { 'client.use.lightweight.access.token.enabled': 'true' } }),
    client('signer', { clientAuthenticatorType: 'client-jwt', attributes: { 'jwt.credential.public.key': publicKey } }),
  ];
  await loadIntoBoth(
    ballast,
    realm(REALM, { users, clients, passwordPolicy: 'hashAlgorithm(pbkdf2-sha256) and hashIterations(10)' }),
  );
  await until(
    'the realm is loaded',
    async () => (await appNamed('app')[1].passwordGrant('ada', PASSWORD)).status === 200,
  );
});

describe('a token', () => {
  test.each(['app', 'spa', 'light'])('of %s is handed over by a Keycloak whose hostname is fixed', async (id) => {
    const [before, after] = appNamed(id);
    const old = await before.signIn('ada', PASSWORD);
    const { iss, sub, sid, auth_time } = decodeJwt(old.id_token);
    const { json } = await after.refresh(old.refresh_token);
    expect(decodeJwt(json.id_token)).toMatchObject({ iss, sub, sid, auth_time });
    expect(json.scope.split(' ').sort()).toEqual(old.scope.split(' ').sort());
  });

  test("comes with the client's Basic credentials, or its signed assertion", async () => {
    const [before, after] = appNamed('app');
    const { refresh_token } = await before.signIn('ada', PASSWORD);
    const basic = { authorization: `Basic ${btoa(`app:${SECRET}`)}` };
    const form = { grant_type: 'refresh_token', refresh_token };
    expect((await send(after.endpoint('token'), { form, headers: basic })).status).toBe(200);

    const [signer, movedSigner] = appNamed('signer');
    const assertion = async () => ({
      client_assertion_type: 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
      client_assertion: await new SignJWT({
        iss: 'signer',
        sub: 'signer',
        aud: signer.issuer,
        jti: crypto.randomUUID(),
      })
        .setProtectedHeader({ alg: 'RS256' })
        .setIssuedAt()
        .setExpirationTime('1m')
        .sign(clientKeys.privateKey),
    });
    const old = await signer.redeem(await loginAt(signer), await assertion());
    expect((await movedSigner.refresh(old.json.refresh_token, await assertion())).status).toBe(200);
  });

  test('is spent at Keycloak only while "Revoke refresh token" is on', async () => {
    const [before, after] = appNamed('app');
    const afterHandOver = async () => {
      const { refresh_token } = await before.signIn('ada', PASSWORD);
      const statusAt = async (app: App) => (await app.refresh(refresh_token)).status;
      return [await statusAt(after), await statusAt(before), await statusAt(after)];
    };
    expect(await afterHandOver()).toEqual([200, 200, 200]);
    await revokeRefreshTokens();
    expect(await afterHandOver()).toEqual([200, 400, 200]);
  });

  test('is ended by a logout in Keycloak only if it has not been redeemed', async () => {
    const [before, after] = appNamed('app');
    const [redeemed, waiting] = [await before.signIn('ada', PASSWORD), await before.signIn('ada', PASSWORD)];
    await after.refresh(redeemed.refresh_token);
    for (const { refresh_token } of [redeemed, waiting]) await before.post('logout', { refresh_token });
    expect((await after.refresh(redeemed.refresh_token)).status).toBe(200);
    expect((await after.refresh(waiting.refresh_token)).json.error).toBe('invalid_grant');
  });

  test.each([
    ['is disabled', 'bob', () => keycloak.admin('PUT', `${ADMIN}/users/${REALM}-bob`, { enabled: false })],
    ['has lost the role offline_access', 'cat', () => takeAllRoles('cat')],
  ])('is refused if in Keycloak its user %s', async (_, name, change) => {
    const [before, after] = appNamed('app');
    const old = await before.signIn(name, PASSWORD, OFFLINE);
    await change();
    expect((await after.refresh(old.refresh_token)).json.error).toBe('invalid_grant');
  });

  const changeSecret = async () => {
    const setSecret = (secret: string) => keycloak.admin('PUT', `${ADMIN}/clients/${REALM}-rekeyed`, { secret });
    await setSecret('another-secret');
    return () => setSecret(SECRET);
  };

  test.each([
    ['set its hostname', () => changeIssuer('https://old-login.test')],
    ["the client's credentials", changeSecret],
  ])('is kept through a fault in the setup, whose log line says "%s"', async (cause, misconfigure) => {
    const [before, after] = appNamed('rekeyed');
    const old = await before.signIn('ada', PASSWORD);
    const undo = await misconfigure();
    const reply = await after.refresh(old.refresh_token);
    expect(reply.status).toBe(503);
    const line = JSON.stringify(await until('the log line', () => logLineOf(ballast, reply)));
    expect(line).toContain('keycloak_unavailable');
    expect(line).toContain(cause);
    await undo();
    await until('the token works', async () => (await after.refresh(old.refresh_token)).status === 200);
  });
});

describe('a code', () => {
  test.each([
    ['app', 'openid offline_access'],
    ['spa', 'openid'],
    ['brief', 'openid'],
    ['light', 'openid'],
  ])("of %s for '%s' is redeemed once", async (id, scope) => {
    const [before, after] = appNamed(id);
    const callback = await loginAt(before, 'ada', { scope, nonce: 'n-1' });
    const { json } = await after.redeem(callback);
    expect(decodeJwt(json.id_token)).toMatchObject({ iss: before.issuer, sub: `${REALM}-ada`, nonce: 'n-1' });
    expect(json.scope.split(' ').sort()).toEqual([...scope.split(' '), 'email', 'profile'].sort());
    expect((await after.userinfo(json.access_token)).status).toBe(200);
    expect((await after.redeem(callback)).json.error).toBe('invalid_grant');
    expect((await after.userinfo(json.access_token)).status).toBe(401);
  });

  test.each([
    ['another verifier', 'app', {}, { code_verifier: 'v'.repeat(43) }],
    ['a malformed verifier', 'app', {}, { code_verifier: 'v' }],
    ['no verifier', 'app', {}, { code_verifier: undefined }],
    ['a verifier, but no challenge', 'app', { code_challenge: undefined, code_challenge_method: undefined }, {}],
    ['another redirect_uri', 'app', {}, { redirect_uri: `${CALLBACK}/other` }],
    ['another client', 'spa', {}, { client_id: 'app', client_secret: SECRET }],
  ])('with %s is refused', async (_, id, asked, sent) => {
    const [before, after] = appNamed(id);
    expect((await after.redeem(await loginAt(before, 'ada', asked), sent)).json.error).toBe('invalid_grant');
  });
});

describe('the mock answers as Keycloak does', async () => {
  const mock = await startMockTokenEndpoint({ app: SECRET });

  /** What a case may do to a server. */
  interface Server {
    app: App;
    signIn(offline?: boolean): Promise<Reply['json']>;
    issueCode(name?: string, offline?: boolean): Promise<string>;
    logOut(tokens: Reply['json']): unknown;
    forbidOffline(name: string): unknown;
    takeAnotherIssuer(): unknown;
  }

  const real = (app = appNamed('app')[0]): Server => ({
    app,
    signIn: (offline = false) => app.signIn('ada', PASSWORD, offline ? OFFLINE : {}),
    issueCode: async (name = 'ada', offline = false) =>
      callbackFields(await loginAt(app, name, offline ? OFFLINE : {})).code,
    logOut: ({ refresh_token }) => app.post('logout', { refresh_token }),
    forbidOffline: takeAllRoles,
    takeAnotherIssuer: () => changeIssuer('https://old-login.test'),
  });

  function mocked(): Server {
    const app = new App({ ...keycloak.urls, identity: mock.url }, REALM, 'app', SECRET);
    Object.assign(mock, { readsProxyHeaders: false, refusesOffline: false });
    return {
      app,
      signIn: (offline = false) => mock.signIn(app, 'ada', { offline }),
      issueCode: (name = 'ada', offline = false) => mock.issueCode(app, name, { offline }),
      logOut: ({ session_state }) => mock.logOut(session_state),
      forbidOffline: () => Object.assign(mock, { refusesOffline: true }),
      takeAnotherIssuer: () => Object.assign(mock, { readsProxyHeaders: true }),
    };
  }

  const refreshAfter =
    (act: (server: Server, tokens: Reply['json']) => unknown, offline?: boolean) => async (server: Server) => {
      const tokens = await server.signIn(offline);
      await act(server, tokens);
      return server.app.refresh(tokens.refresh_token);
    };
  const refreshWith = (fields: Record<string, string>) => async (server: Server) =>
    server.app.refresh((await server.signIn()).refresh_token, fields);
  const redeem = ({ app }: Server, code: string, fields = {}) =>
    app.post('token', {
      grant_type: 'authorization_code',
      code,
      redirect_uri: CALLBACK,
      code_verifier: app.verifier,
      ...fields,
    });
  const AS_SPA = { client_id: 'spa', client_secret: undefined };

  const CASES: Record<string, (server: Server) => Promise<Reply>> = {
    'a good token': refreshWith({}),
    'a good offline token': refreshAfter(() => {}, true),
    'a damaged token': refreshWith({ refresh_token: 'a.b.c' }),
    'a wrong secret': refreshWith({ client_secret: 'wrong' }),
    "another client's token": refreshWith(AS_SPA),
    'a used token': refreshAfter(({ app }, tokens) => app.refresh(tokens.refresh_token)),
    'an ended session': refreshAfter((server, tokens) => server.logOut(tokens)),
    'another issuer': refreshAfter((server) => server.takeAnotherIssuer()),
    'a good code': async (server) => redeem(server, await server.issueCode()),
    "another client's code": async (server) => redeem(server, await server.issueCode(), AS_SPA),
    async 'a code for offline access that is not allowed'(server) {
      await server.forbidOffline('dan');
      return redeem(server, await server.issueCode('dan', true));
    },
    async 'a used code'(server) {
      const code = await server.issueCode();
      await redeem(server, code);
      return redeem(server, code);
    },
  };

  /** All that Ballast reads of a reply, without the values that differ from one login to the next. */
  function shapeOf({ status, json }: Reply) {
    if (status !== 200) return { status, ...json, error_description: json.error_description.replace(/'\S+'$/, 'URL') };
    return ['access_token', 'id_token', 'refresh_token'].map((name) => {
      const { typ, azp, sid, exp, iss, sub, jti, scope } = decodeJwt(json[name]);
      const types = [exp, iss, sub, jti, scope].map((claim) => typeof claim);
      return { alg: decodeProtectedHeader(json[name]).alg, typ, azp, types, isOfSession: sid === json.session_state };
    });
  }

  test.each(Object.keys(CASES))('to %s', async (name) => {
    await revokeRefreshTokens();
    expect(shapeOf(await CASES[name](mocked()))).toEqual(shapeOf(await CASES[name](real())));
  });
});
