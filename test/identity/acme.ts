import { App, CALLBACK } from '../support/app.js';
import type { Urls } from '../support/command.js';
import type { Reply } from '../support/http.js';

export const PASSWORD = 'correct horse battery';
export const SHOP_SECRET = 'secret-of-the-shop';
export const SIGNED_OUT = 'https://app.test/signed-out';

export const INVALID_GRANT = { status: 400, json: { error: 'invalid_grant' } };

export function usersNamed(...usernames: string[]) {
  return usernames.map((username) => ({ username, email: `${username}@acme.test`, password: PASSWORD }));
}

const ADDRESSES = { redirectUris: [CALLBACK], postLogoutRedirectUris: [SIGNED_OUT] };

/** `shop` has a secret and every grant. `mobile` is a public client. */
export const CLIENTS = {
  shop: {
    secret: SHOP_SECRET,
    grants: ['authorization_code', 'refresh_token', 'password', 'client_credentials'],
    scopes: ['orders', 'offline_access'],
    ...ADDRESSES,
  },
  mobile: { ...ADDRESSES, scopes: ['offline_access'] },
};

export const ACME = { users: usersNamed('ada', 'bob'), clients: CLIENTS };

export function appsOf(urls: Urls, realm = 'acme') {
  return { shop: new App(urls, realm, 'shop', SHOP_SECRET), mobile: new App(urls, realm, 'mobile') };
}

export function isLoginPage({ text }: Reply): boolean {
  return text.includes('name="password"');
}

export function alertOf({ text }: Reply): string | undefined {
  return /role="alert">([^<]*)/.exec(text)?.[1];
}

/** A request's line is written after its reply, so it may not be there yet. */
