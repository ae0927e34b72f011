import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';
import Provider from 'oidc-provider';
import { serve } from '../support/http.js';

export const CLIENT = { clientId: 'ballast', clientSecret: 'a secret+with%41:signs' };

function newKey() {
  const { privateKey, publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const kid = randomUUID();
  const jwk = (key) => ({ ...key.export({ format: 'jwk' }), kid });
  return { kid, privateKey, privateJwk: jwk(privateKey), publicJwk: jwk(publicKey) };
}

async function grantEverything({ oidc }) {
  const grant = new oidc.provider.Grant({ clientId: oidc.client.clientId, accountId: oidc.session.accountId });
  grant.addOIDCScope('openid profile email');
  await grant.save();
  return grant;
}

/** The certified `oidc-provider`, as a company's own. Its page signs in whoever is named. */
export async function startCompany({ givesRefreshTokens = false } = {}) {
  const people = new Map<string, object>();
  const leavers = new Set<string>();
  const state = { isDown: false };
  let provider: Provider;
  const url = await serve(async (request, response) => {
    if (state.isDown) return void response.writeHead(503).end();
    if (!request.url.startsWith('/interaction/')) return provider.callback()(request, response);
    if (request.method === 'POST') {
      const accountId = new URLSearchParams(await text(request)).get('person');
      const result = accountId ? { login: { accountId } } : { error: 'access_denied' };
      return provider.interactionFinished(request, response, result);
    }
    response.setHeader('content-type', 'text/html');
    response.end(`<h1>Company</h1><form method="post" action="${request.url}"><input name="person"></form>`);
  });
  /** Each call gives it a new signing key. */
  const configure = (redirect_uris: string[]) => {
    provider = new Provider(url, {
      clients: [
        {
          client_id: CLIENT.clientId,
          client_secret: CLIENT.clientSecret,
          redirect_uris,
          grant_types: ['authorization_code', 'refresh_token'],
          id_token_signed_response_alg: 'ES256',
        },
      ],
      features: { devInteractions: { enabled: false } },
      pkce: { required: () => true },
      claims: {
        email: ['email', 'email_verified'],
        profile: ['preferred_username', 'given_name', 'family_name', 'groups', 'org'],
      },
      jwks: { keys: [newKey().privateJwk] },
      cookies: { keys: ['cookie-key-for-tests'] },
      issueRefreshToken: () => givesRefreshTokens,
      expiresWithSession: () => false,
      rotateRefreshToken: true,
      findAccount: (_context, sub) =>
        leavers.has(sub) ? undefined : { accountId: sub, claims: () => ({ sub, ...people.get(sub) }) },
      loadExistingGrant: grantEverything,
    });
  };
  return { url, people, leavers, state, configure };
}

/** A provider that answers at once with whatever a test tells it to, at any path that ends as the real one's does. */
export async function startMock() {
  const key = newKey();
  const mock = {
    url: '',
    /** The last request to the authorization endpoint. */
    asked: {} as Record<string, string>,
    calls: [] as { path: string; headers: object; form: Record<string, string> }[],
    claims: {} as object,
    callback: {} as Record<string, string>,
    discovery: {} as object,
    /** By the end of the path. A number is a status, and `null` never answers. */
    replies: {} as Record<string, unknown>,
    signingKey: key.privateKey,
    publicJwk: key.publicJwk,
    idToken: undefined as () => Promise<string>,
    reset(more: object = {}) {
      const usual = { claims: {}, callback: {}, discovery: {}, replies: {}, calls: [], signingKey: key.privateKey };
      Object.assign(mock, usual, more);
    },
  };
  const idToken = () => {
    const now = Math.floor(Date.now() / 1000);
    const usual = { iss: mock.url, aud: CLIENT.clientId, sub: 'someone', nonce: mock.asked.nonce };
    return new SignJWT({ ...usual, iat: now, exp: now + 300, ...mock.claims })
      .setProtectedHeader({ alg: 'ES256', kid: key.kid })
      .sign(mock.signingKey);
  };
  mock.idToken = idToken;
  mock.url = await serve(async (request, response) => {
    const { pathname: path, searchParams } = new URL(request.url, mock.url);
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    mock.calls.push({ path, headers: request.headers, form });
    if (path.endsWith('/authorize')) {
      mock.asked = Object.fromEntries(searchParams);
      const answer = new URLSearchParams({ code: 'the-code', state: mock.asked.state, ...mock.callback });
      return void response.writeHead(302, { location: `${mock.asked.redirect_uri}?${answer}` }).end();
    }
    const replies = {
      'openid-configuration': {
        issuer: mock.url,
        authorization_endpoint: `${mock.url}/authorize`,
        token_endpoint: `${mock.url}/token`,
        jwks_uri: `${mock.url}/keys`,
        ...mock.discovery,
      },
      keys: { keys: [key.publicJwk] },
      token: { access_token: 'the-access-token', token_type: 'bearer', id_token: await idToken() },
      ...mock.replies,
    };
    const [, reply = 404] = Object.entries(replies).find(([end]) => path.endsWith(end)) ?? [];
    if (reply === null) return;
    response.writeHead(typeof reply === 'number' ? reply : 200, { 'content-type': 'application/json' });
    response.end(JSON.stringify(reply));
  });
  return mock;
}
