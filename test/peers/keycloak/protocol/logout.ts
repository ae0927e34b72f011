import { createLocalJWKSet, decodeJwt, jwtVerify } from 'jose';
import { PASSWORD } from '../../../keycloak/exports.js';
import { CALLBACK } from '../../../support/app.js';
import { queryString, send } from '../../../support/http.js';
import { formAction, hiddenFields } from '../../../support/plain-browser.js';
import { until } from '../../../support/processes.js';
import type { Side } from '../both.js';
import { type Answer, answerOf, type Cases, destinationOf, outcomeOf, steady } from './answers.js';
import { appAt, disable, type Login, logIn, logoutNotices, REALM } from './realm.js';

type Fields = Record<string, string | undefined>;

const BYE = 'https://app.test/bye';

function logoutUrl({ app, tokens }: Login, fields: Fields = {}): string {
  const usual = { id_token_hint: tokens.id_token, post_logout_redirect_uri: BYE, state: 's' };
  return `${app.endpoint('logout')}?${queryString({ ...usual, ...fields })}`;
}

async function hasSession({ app, browser }: Login): Promise<boolean> {
  return destinationOf(await browser.open(app.authorizationUrl({ prompt: 'none' }))).outcome === 'code';
}

/** Where the browser ends, and whether it is still signed in. */
function leaving(fields: Fields | ((login: Login) => Fields), clientId?: string) {
  return async (side: Side): Promise<Answer> => {
    const login = await logIn(side, clientId);
    const url = logoutUrl(login, typeof fields === 'function' ? fields(login) : fields);
    const { outcome, details } = destinationOf(await login.browser.open(url));
    return { outcome: `${outcome}, signed ${(await hasSession(login)) ? 'in' : 'out'}`, details };
  };
}

function posting(fields: Fields, clientId?: string) {
  return async (side: Side) => {
    const { app, tokens } = await logIn(side, clientId);
    return answerOf(await app.post('logout', { refresh_token: tokens.refresh_token, ...fields }));
  };
}

export const LOGOUT: Cases = {
  logout: leaving({}),
  'logout without state': leaving({ state: undefined }),
  'logout without an address': leaving({ post_logout_redirect_uri: undefined }),
  'logout without parameters': leaving({
    id_token_hint: undefined,
    post_logout_redirect_uri: undefined,
    state: undefined,
  }),
  'logout with client_id alone': leaving({ id_token_hint: undefined, client_id: 'app' }),
  'logout with an address alone': leaving({ id_token_hint: undefined }),
  'logout with an unknown client_id': leaving({
    id_token_hint: undefined,
    client_id: 'nobody',
    post_logout_redirect_uri: undefined,
  }),
  "logout with another client's id": leaving({ client_id: 'other' }),
  'logout with junk as the hint': leaving({ id_token_hint: 'junk' }),
  'logout with an access token as the hint': leaving(({ tokens }) => ({ id_token_hint: tokens.access_token })),
  'logout to an unregistered address': leaving({ post_logout_redirect_uri: 'https://other.test/' }),
  'logout to a redirect address, where others are listed': leaving({ post_logout_redirect_uri: CALLBACK }),
  'logout to a redirect address': leaving({ post_logout_redirect_uri: CALLBACK }, 'other'),
  'logout to a query and a hash route': leaving({ post_logout_redirect_uri: 'https://app.test/out/?x=1#/home' }),
  'logout to a hash route of an exact address': leaving({ post_logout_redirect_uri: `${BYE}#/home` }),
  'logout with the old redirect_uri': leaving({ post_logout_redirect_uri: undefined, redirect_uri: BYE }),
  'logout by front channel': leaving({ post_logout_redirect_uri: CALLBACK }, 'framed'),
  async 'logout by POST'(side) {
    const login = await logIn(side);
    const [url, query] = logoutUrl(login).split('?');
    return destinationOf(await login.browser.open(url, { form: new URLSearchParams(query) }));
  },
  async 'logout, confirmed'(side) {
    const login = await logIn(side);
    const page = await login.browser.open(logoutUrl(login, { id_token_hint: undefined, client_id: 'app' }));
    return destinationOf(await login.browser.submit(page, hiddenFields(page)));
  },
  async 'logout, again'(side) {
    const login = await logIn(side);
    await login.browser.open(logoutUrl(login));
    return destinationOf(await login.browser.open(logoutUrl(login)));
  },
  async 'logout while signed out'(side) {
    const login = await logIn(side);
    return destinationOf(await side.browser().open(logoutUrl(login, { id_token_hint: undefined, client_id: 'app' })));
  },
  async "logout with another session's hint"(side) {
    const { tokens } = await logIn(side, 'app', 'openid', 'bob');
    return leaving({ id_token_hint: tokens.id_token })(side);
  },

  'logout by refresh token': posting({}),
  'logout by refresh token, public': posting({}, 'spa'),
  'logout by junk': posting({ refresh_token: 'junk' }),
  'logout with a wrong secret': posting({ client_secret: 'wrong' }),
  "logout by another client's refresh token": posting({ client_id: 'other' }),
  async 'logout by refresh token, again'(side) {
    const { app, tokens } = await logIn(side);
    await app.post('logout', { refresh_token: tokens.refresh_token });
    return answerOf(await app.post('logout', { refresh_token: tokens.refresh_token }));
  },

  async 'logout token'(side) {
    const login = await logIn(side, 'listener');
    await login.browser.open(logoutUrl(login, { post_logout_redirect_uri: CALLBACK }));
    const { sid } = decodeJwt(login.tokens.id_token);
    const { type, form } = await until('the app is told of the logout', () =>
      logoutNotices.find((notice) => decodeJwt(notice.form.get('logout_token') ?? '').sid === sid),
    );
    const keys = createLocalJWKSet((await send(login.app.endpoint('certs'))).json);
    const { protectedHeader, payload } = await jwtVerify(form.get('logout_token') ?? '', keys);
    const [{ alg, typ }, life] = [protectedHeader, Number(payload.exp) - Number(payload.iat)];
    return {
      outcome: { type: type?.split(';')[0], fields: [...form.keys()], alg, typ, life, claims: steady(payload) },
    };
  },
};

/** Signs in to two apps in one browser, does something, and tries all that the login gave. */
function after(
  act: (login: Login, side: Side) => Promise<unknown>,
  { clientId = 'app', scope = 'openid', username = 'ada' } = {},
) {
  return async (side: Side): Promise<Answer> => {
    const other = await logIn(side, 'other', 'openid', username);
    const [app, { browser }] = [appAt(side, clientId), other];
    const tokens = (await app.redeem(await browser.open(app.authorizationUrl({ scope })))).json;
    await act({ app, browser, tokens }, side);
    return {
      outcome: {
        userinfo: outcomeOf(await app.userinfo(tokens.access_token)),
        active: (await appAt(side, 'api').post('token/introspect', { token: tokens.access_token })).json.active,
        refresh: outcomeOf(await app.refresh(tokens.refresh_token)),
        otherApp: outcomeOf(await other.app.refresh(other.tokens.refresh_token)),
        session: await hasSession(other),
      },
    };
  };
}

const OFFLINE = { scope: 'openid offline_access' };
const inBrowser = (login: Login) => login.browser.open(logoutUrl(login));
const byRefreshToken = ({ app, tokens }: Login) => app.post('logout', { refresh_token: tokens.refresh_token });
const revoke =
  (kind: string) =>
  ({ app, tokens }: Login) =>
    app.post('revoke', { token: tokens[kind] });

export const AFTERWARDS: Cases = {
  'after a refresh': after(({ app, tokens }) => app.refresh(tokens.refresh_token)),
  'after a logout': after(inBrowser),
  "after a logout from the app's server": after((login) => send(logoutUrl(login))),
  'after a logout by refresh token': after(byRefreshToken),
  'after revoking the access token': after(revoke('access_token')),
  'after revoking the refresh token': after(revoke('refresh_token')),
  'after a logout, offline': after(inBrowser, OFFLINE),
  'after a logout by offline token': after(byRefreshToken, OFFLINE),
  'after revoking the offline token': after(revoke('refresh_token'), OFFLINE),
  "after revoking another tab's refresh token": after(async ({ app, browser }) => {
    const { json } = await app.redeem(await browser.open(app.authorizationUrl()));
    await app.post('revoke', { token: json.refresh_token });
  }),
  "after another tab's code is used twice": after(async ({ app, browser }) => {
    const redirect = await browser.open(app.authorizationUrl());
    await app.redeem(redirect);
    await app.redeem(redirect);
  }),
  'after the user is disabled': after((_, side) => disable(side, 'users', `${REALM}-leaver`), { username: 'leaver' }),
  'after the client is disabled': after((_, side) => disable(side, 'clients', 'retired'), { clientId: 'retired' }),
  async 'after a browser restart'(side) {
    const [app, browser] = [appAt(side), side.browser()];
    const page = await browser.open(app.authorizationUrl());
    const { headers } = await browser.request(formAction(page), { form: { username: 'ada', password: PASSWORD } });
    const lasting = headers['set-cookie']?.filter((header) => /; *(max-age|expires)=/i.test(header));
    const cookie = lasting?.map((header) => header.split(';')[0]).join('; ');
    return destinationOf(await send(app.authorizationUrl({ prompt: 'none' }), { headers: { cookie } }));
  },
  async 'after an offline login alone'(side) {
    return { outcome: { session: await hasSession(await logIn(side, 'app', OFFLINE.scope)) } };
  },
};
