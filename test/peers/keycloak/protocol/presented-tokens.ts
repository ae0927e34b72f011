/** The endpoints that are shown a token: userinfo, introspection and revocation. */
import { decodeJwt } from 'jose';
import { bearer, type Reply, type Sending, send } from '../../../support/http.js';
import type { Side } from '../both.js';
import { type Answer, answerOf, type Cases, onlyOutcome } from './answers.js';
import { appAt, logIn, SPA } from './realm.js';

type Tokens = Reply['json'];
type Fields = Record<string, string | undefined>;

function askingUserinfo(request: (tokens: Tokens) => Sending, scope?: string) {
  return async (side: Side): Promise<Answer> => {
    const { app, tokens } = await logIn(side, 'spa', scope);
    const reply = await send(app.endpoint('userinfo'), request(tokens));
    // The other claims have a comparison of their own.
    return answerOf(reply.status === 200 ? { ...reply, json: { sub: reply.json.sub } } : reply);
  };
}

export const USERINFO: Cases = {
  userinfo: askingUserinfo((tokens) => ({ headers: { ...bearer(tokens.access_token), origin: SPA } })),
  'userinfo by POST': askingUserinfo((tokens) => ({ method: 'POST', headers: bearer(tokens.access_token) })),
  'userinfo by POST of JSON': askingUserinfo((tokens) => ({ json: {}, headers: bearer(tokens.access_token) })),
  'userinfo by form': askingUserinfo(({ access_token }) => ({ form: { access_token } })),
  'userinfo with the token twice': askingUserinfo(({ access_token }) => ({
    form: { access_token },
    headers: bearer(access_token),
  })),
  'userinfo with "bearer"': askingUserinfo((tokens) => ({
    headers: { authorization: `bearer ${tokens.access_token}` },
  })),
  'userinfo without a token': askingUserinfo(() => ({})),
  'userinfo with junk': askingUserinfo(() => ({ headers: { ...bearer('junk'), origin: SPA } })),
  'userinfo with an ID token': askingUserinfo((tokens) => ({ headers: bearer(tokens.id_token) })),
  'userinfo with a refresh token': askingUserinfo((tokens) => ({ headers: bearer(tokens.refresh_token) })),
  'userinfo without openid': askingUserinfo((tokens) => ({ headers: bearer(tokens.access_token) }), 'email'),
};

/** A token's own claims have a comparison of their own. This keeps what introspection adds or changes. */
function beyondClaims(reply: Reply, token: string): Answer {
  if (reply.status !== 200) return answerOf(reply);
  if (!reply.json.active) return { ...answerOf(reply), outcome: 'inactive' };
  const claims = decodeJwt(token);
  const isRepeated = (name: string) => JSON.stringify(claims[name]) === JSON.stringify(reply.json[name]);
  const isRead = (name: string) =>
    ['sub', 'scope', 'exp', 'iat', 'iss', 'typ', 'azp', 'sid', 'client_id'].includes(name);
  const json = Object.fromEntries(Object.entries(reply.json).filter(([name]) => isRead(name) || !isRepeated(name)));
  return { ...answerOf({ ...reply, json }), outcome: 'active' };
}

function introspecting(kind: string, by = 'app', fields: Fields = {}, scope?: string) {
  return async (side: Side) => {
    const token = (await logIn(side, 'app', scope)).tokens[kind];
    return beyondClaims(await appAt(side, by).post('token/introspect', { token, ...fields }), token);
  };
}

export const INTROSPECTION: Cases = {
  'introspect an access token': introspecting('access_token'),
  'introspect as a bearer-only client': introspecting('access_token', 'api'),
  'introspect as a client outside aud': introspecting('access_token', 'other'),
  'introspect as a public client': introspecting('access_token', 'spa'),
  'introspect with a wrong secret': introspecting('access_token', 'app', { client_secret: 'wrong' }),
  'introspect with a wrong hint': introspecting('access_token', 'app', { token_type_hint: 'refresh_token' }),
  'introspect with an unknown hint': introspecting('access_token', 'app', { token_type_hint: 'other' }),
  'introspect an ID token': introspecting('id_token'),
  'introspect a refresh token': introspecting('refresh_token', 'app', { token_type_hint: 'refresh_token' }),
  'introspect a refresh token, with no hint': introspecting('refresh_token'),
  "introspect another client's refresh token": introspecting('refresh_token', 'other', {
    token_type_hint: 'refresh_token',
  }),
  'introspect an offline token': introspecting(
    'refresh_token',
    'app',
    { token_type_hint: 'refresh_token' },
    'openid offline_access',
  ),
  'introspect junk': introspecting('access_token', 'app', { token: 'junk' }),
  'introspect nothing': introspecting('access_token', 'app', { token: undefined }),
  async "introspect a client's own token"(side) {
    const app = appAt(side);
    const token = (await app.post('token', { grant_type: 'client_credentials' })).json.access_token;
    const reply = await app.post('token/introspect', { token });
    // Each server makes up the service account's id.
    const sub = reply.json.sub === decodeJwt(token).sub;
    return beyondClaims({ ...reply, json: { ...reply.json, sub } }, token);
  },
};

function revoking(kind: string, fields: Fields = {}, clientId?: string) {
  return async (side: Side) => {
    const { app, tokens } = await logIn(side, clientId);
    return answerOf(await app.post('revoke', { token: tokens[kind], ...fields }));
  };
}

export const REVOCATION: Cases = {
  'revoke an access token': revoking('access_token'),
  'revoke a refresh token': revoking('refresh_token'),
  'revoke as a public client': revoking('refresh_token', {}, 'spa'),
  'revoke with a wrong hint': revoking('refresh_token', { token_type_hint: 'access_token' }),
  'revoke an ID token': revoking('id_token'),
  'revoke junk': revoking('access_token', { token: 'junk' }),
  'revoke nothing': revoking('access_token', { token: undefined }),
  'revoke with a wrong secret': revoking('refresh_token', { client_secret: 'wrong' }),
  "revoke another client's token": revoking('refresh_token', { client_id: 'other' }),
  async 'revoke again'(side) {
    const { app, tokens } = await logIn(side);
    await app.post('revoke', { token: tokens.refresh_token });
    return onlyOutcome(await app.post('revoke', { token: tokens.refresh_token }));
  },
};
