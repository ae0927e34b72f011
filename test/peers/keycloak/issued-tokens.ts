/** Gets tokens from one server in each way that a client can, and notes all that an app could read from them. */
import { hash } from 'node:crypto';
import { decodeJwt, decodeProtectedHeader } from 'jose';
import { client, SECRET } from '../../keycloak/exports.js';
import type { App } from '../../support/app.js';
import type { Reply } from '../../support/http.js';
import type { PlainBrowser } from '../../support/plain-browser.js';
import type { Side } from './both.js';

/** Keycloak lets a client introspect only the tokens that are meant for it, unless it has this attribute. */
export const INSPECTOR = client('inspector', {
  attributes: { 'allow.token.introspection.without.audience.check': 'true' },
});

export interface Login {
  username: string;
  password: string;
}

export interface Caller {
  clientId: string;
  secret?: string;
  /** Left out if it has no code flow. */
  redirectUri?: string;
  hasPasswordGrant: boolean;
  hasServiceAccount: boolean;
  optionalScopes: string[];
  logins: Login[];
}

function hashOf(accessToken: string): string {
  return hash('sha256', accessToken, 'buffer').subarray(0, 16).toString('base64url');
}

async function read(side: Side, app: App, { status, json }: Reply) {
  if (status !== 200) return 'refused';
  const { access_token, id_token, refresh_token, ...response } = json;
  const inspector = side.app(INSPECTOR.clientId, SECRET);
  const userinfo = await app.userinfo(access_token);
  const introspection = (await inspector.post('token/introspect', { token: access_token })).json;
  const issued = {
    response: { ...response, refresh_token: refresh_token && '{token}' },
    accessHeader: decodeProtectedHeader(access_token),
    access: decodeJwt(access_token),
    idHeader: id_token && decodeProtectedHeader(id_token),
    id: id_token && decodeJwt(id_token),
    userinfo: userinfo.status === 200 ? userinfo.json : 'refused',
    introspection: introspection.active ? introspection : 'refused',
  };
  // These differ by nature. Where one of them appears, it must still be the right one.
  let text = JSON.stringify(side.withoutAddress(issued)).replaceAll(hashOf(access_token), '{hash}');
  if (response.session_state) text = text.replaceAll(response.session_state, '{session}');
  return JSON.parse(text.replaceAll(issued.access.jti, '{access token}'));
}

async function codeFlow(app: App, browser: PlainBrowser, { username, password }: Login, scope: string) {
  let reply = await browser.open(app.authorizationUrl({ scope, nonce: 'once' }));
  if (reply.text.includes('name="password"')) reply = await browser.submit(reply, { username, password });
  // The consent page. Each server reads its own fields of the answer.
  const ticket = /name="ticket" value="([^"]*)"/.exec(reply.text)?.[1] ?? '';
  if (reply.status === 200) reply = await browser.submit(reply, { accept: 'Yes', decision: 'allow', ticket });
  return /[?&]code=/.test(reply.headers.location ?? '') ? app.redeem(reply) : { ...reply, status: 400 };
}

/** By client, user and grant. Each user keeps one browser, so all but their first code flow are single sign-on. */
export async function issuedTokens(side: Side, callers: Caller[]) {
  const browsers = new Map<string, PlainBrowser>();
  const issued = new Map<string, Awaited<ReturnType<typeof read>>>();
  for (const { clientId, secret, redirectUri, optionalScopes, ...caller } of callers) {
    const app = side.app(clientId, secret, redirectUri);
    const note = async (name: string, reply: Reply): Promise<string | undefined> => {
      issued.set(`${clientId} ${name}`, await read(side, app, reply));
      return reply.status === 200 ? reply.json.refresh_token : undefined;
    };
    const online = ['openid', ...optionalScopes.filter((scope) => scope !== 'offline_access')].join(' ');
    for (const login of caller.logins) {
      const { username, password } = login;
      if (redirectUri) {
        if (!browsers.has(username)) browsers.set(username, side.browser());
        const token = await note(`${username} code`, await codeFlow(app, browsers.get(username), login, online));
        if (token) await note(`${username} refresh`, await app.refresh(token));
      }
      if (caller.hasPasswordGrant) await note(`${username} password`, await app.passwordGrant(username, password));
      if (caller.hasPasswordGrant && optionalScopes.includes('offline_access')) {
        const reply = await app.passwordGrant(username, password, `${online} offline_access`);
        const token = await note(`${username} offline`, reply);
        const isOffline = token && reply.json.scope.includes('offline_access');
        if (isOffline) await note(`${username} narrowed`, await app.refresh(token, { scope: 'openid' }));
      }
    }
    if (caller.hasServiceAccount) {
      await note('itself', await app.post('token', { grant_type: 'client_credentials' }));
      await note('itself scoped', await app.post('token', { grant_type: 'client_credentials', scope: online }));
    }
  }
  return issued;
}
