/**
 * A mock of the server that a realm has moved from, for tests that need only Node, or a fault or a clock that a real server
 * does not offer. test/peers/keycloak/token-migration.test.ts checks that it answers as Keycloak does.
 */
import { generateKeyPairSync, randomBytes, randomUUID } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { jwtVerify, SignJWT } from 'jose';
import { serve } from '../support/http.js';

const seconds = () => Math.floor(Date.now() / 1000);
const BAD_CLIENT = { error: 'unauthorized_client', error_description: 'Invalid client or Invalid client credentials' };

type Answer = [status: number, body: object];
type Holder = { issuer: string; clientId: string };

const refuse = (error_description: string, error = 'invalid_grant'): Answer => [400, { error, error_description }];

export async function startMockTokenEndpoint(secrets: Record<string, string | undefined>) {
  const hmac = randomBytes(64);
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const sessions = new Map<string, { sub: string; shown: object }>();
  const used = new Set<string>();
  const codes = new Map<string, { azp: string; tokens: { scope: string } }>();

  const sign = (claims: object, alg: string, key) =>
    new SignJWT({ jti: randomUUID(), iat: seconds(), ...claims })
      .setProtectedHeader({ alg, typ: 'JWT', kid: 'old' })
      .sign(key);

  async function tokensFor({ iss, azp, sid, scope, typ }, more: object = {}) {
    const { sub, shown } = sessions.get(sid);
    const common = { iss, sub, azp, sid };
    const exp = typ === 'Offline' ? undefined : seconds() + 1800;
    const signed = { ...common, exp: seconds() + 300, acr: '1', ...shown };
    return {
      access_token: await sign({ ...signed, typ: 'Bearer', scope }, 'RS256', privateKey),
      id_token: await sign({ ...signed, typ: 'ID', aud: azp }, 'RS256', privateKey),
      refresh_token: await sign({ ...common, typ, aud: iss, exp, scope, ...more }, 'HS512', hmac),
      scope,
      session_state: sid,
    };
  }

  async function answer({ url, headers }, form: URLSearchParams): Promise<Answer> {
    const realm = /^(\/realms\/[^/]+)\/protocol\/openid-connect\/token$/.exec(url)?.[1];
    if (!realm) return [404, { error: 'Unable to find matching target resource method' }];
    const basic = Buffer.from(headers.authorization?.slice('Basic '.length) ?? '', 'base64').toString();
    const [id, secret] = basic ? basic.split(':') : [form.get('client_id'), form.get('client_secret')];
    if (mock.refusesClients || (secrets[id] ?? secret) !== secret) return [401, BAD_CLIENT];
    if (form.get('grant_type') === 'authorization_code') return redeemCode(id, form.get('code'));

    const token = (await jwtVerify(form.get('refresh_token'), hmac).catch(() => undefined))?.payload;
    if (!token) return refuse('Invalid refresh token');
    const base = mock.readsProxyHeaders ? `${headers['x-forwarded-proto']}://${headers['x-forwarded-host']}` : mock.url;
    if (token.iss !== base + realm) return refuse(`Invalid token issuer. Expected '${base}${realm}'`);
    if (token.azp !== id) return refuse("Invalid refresh token. Token client and authorized client don't match");
    const sid = (token.sid ?? token.session_state) as string;
    if (!sessions.has(sid)) return refuse('Session not active');
    if (mock.revokesTokens && used.has(token.jti)) return refuse('Maximum allowed refresh token reuse exceeded');
    used.add(token.jti);
    return [200, await tokensFor({ ...token, sid } as never)];
  }

  function redeemCode(clientId: string, code: string): Answer {
    const issued = codes.get(code);
    codes.delete(code);
    if (!issued) return refuse('Code not valid');
    if (mock.refusesOffline && issued.tokens.scope.includes('offline_access')) {
      return refuse('Offline tokens not allowed for the user or client', 'not_allowed');
    }
    return issued.azp === clientId
      ? [200, issued.tokens]
      : refuse('Auth error: Found different client_id in clientSession');
  }

  const mock = {
    calls: 0,
    isDown: false,
    refusesClients: false,
    refusesOffline: false,
    readsProxyHeaders: true,
    revokesTokens: true,
    keyProvider: {
      providerId: 'rsa-generated',
      config: { kid: ['old'], privateKey: [privateKey.export({ type: 'pkcs1', format: 'der' }).toString('base64')] },
    },
    url: await serve(async (request, response) => {
      mock.calls++;
      const form = new URLSearchParams(await text(request));
      const [status, body] = mock.isDown ? [502, {}] : await answer(request as never, form);
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    }),

    /** The tokens that an app got before the switch. `shown` goes in the access and ID tokens, `more` in the other. */
    signIn(app: Holder, sub: string, { sid = randomUUID() as string, offline = false, shown = {}, more = {} } = {}) {
      sessions.set(sid, { sub, shown });
      const [typ, scope] = offline ? ['Offline', 'openid email offline_access'] : ['Refresh', 'openid email profile'];
      return tokensFor({ iss: app.issuer, azp: app.clientId, sid, scope, typ }, more);
    },

    /** The code that a browser got just before the switch. */
    async issueCode(app: Holder, sub: string, options = {}) {
      const tokens = await mock.signIn(app, sub, options);
      const code = [randomUUID(), tokens.session_state, randomUUID()].join('.');
      codes.set(code, { azp: app.clientId, tokens });
      return code;
    },

    logOut: (sid: string) => sessions.delete(sid),
  };
  return mock;
}
