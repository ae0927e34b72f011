/** The way back to the app that linked to the account page, by Keycloak's parameters `referrer` and `referrer_uri`. */
import { queryOf } from '../../http/form.js';
import { homeOf } from '../../realms/clients/client-home.js';
import { isRedirectAllowed } from '../../realms/clients/redirects.js';
import { type Cookie, readCookie, setCookie } from '../cookie-jar.js';
import type { RequestContext } from '../request-context.js';

/**
 * The referrer is kept in a cookie, because a login and each step return to the account page without its parameters.
 */
const REFERRER_COOKIE: Cookie = { name: 'ballast_referrer' };
/** A longer `referrer_uri` is replaced by the app's home address. */
const MAX_KEPT_LENGTH = 500;

export interface Referrer {
  name: string;
  url: string;
}

/** Anyone can write such a link, so it may lead only to one of the client's registered addresses. */
async function referrerIn({ realm }: RequestContext, query: URLSearchParams): Promise<Referrer | undefined> {
  const client = await realm.clients.get(query.get('referrer') ?? '');
  if (!client?.enabled) return undefined;
  const asked = query.get('referrer_uri') ?? '';
  const [withoutFragment = ''] = asked.split('#', 1);
  const isAllowed = isRedirectAllowed(client.redirectUris, withoutFragment, realm.issuer);
  const url = isAllowed ? asked : homeOf(client, client.redirectUris[0]?.replace(/\*$/, ''));
  return url === undefined ? undefined : { name: client.name ?? client.id, url };
}

export async function rememberReferrer(context: RequestContext): Promise<void> {
  const query = queryOf(context.request);
  if (!(await referrerIn(context, query))) return;
  const kept = new URLSearchParams({ realm: context.realm.name, referrer: query.get('referrer') as string });
  const uri = query.get('referrer_uri');
  if (uri && uri.length <= MAX_KEPT_LENGTH) kept.set('referrer_uri', uri);
  setCookie(context, REFERRER_COOKIE, kept.toString());
}

export async function referrerOf(context: RequestContext): Promise<Referrer | undefined> {
  const kept = new URLSearchParams(readCookie(context, REFERRER_COOKIE));
  const named = await referrerIn(context, queryOf(context.request));
  return named ?? (kept.get('realm') === context.realm.name ? referrerIn(context, kept) : undefined);
}
