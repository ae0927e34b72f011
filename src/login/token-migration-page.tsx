/**
 * One of Keycloak's pages was open at the switch, and its form comes here. The app's request cannot go on, since only
 * Keycloak knows its nonce and PKCE challenge. So the user is led back to the app, which makes a new one.
 */
import type { FastifyReply } from 'fastify';
import { addToLog } from '../http/api-server.js';
import { queryOf } from '../http/form.js';
import { homeOf } from '../realms/clients/client-home.js';
import { isRedirectAllowed } from '../realms/clients/redirects.js';
import { wayOn } from './flow.js';
import type { RequestContext } from './request-context.js';
import { show } from './show.js';

/** Those of Keycloak's addresses at which Ballast has no page of its own. */
export const KEYCLOAK_PAGES = [
  'authenticate',
  'required-action',
  'restart',
  'first-broker-login',
  'post-broker-login',
].map((name) => `/login-actions/${name}`);

/** Since version 25, Keycloak's forms carry the request's `redirect_uri`. */
function redirectUriIn(clientData: string): string {
  try {
    return String(JSON.parse(Buffer.from(clientData, 'base64url').toString()).ru);
  } catch {
    return '';
  }
}

/** Anyone can write such a link, so it may lead only to one of the client's registered addresses. */
async function appUrlIn({ realm, request }: RequestContext): Promise<string | undefined> {
  const query = queryOf(request);
  const client = await realm.clients.get(query.get('client_id') ?? '');
  if (!client?.enabled) return undefined;
  const named = redirectUriIn(query.get('client_data') ?? '');
  const isAllowed = isRedirectAllowed(client.redirectUris, named, realm.issuer);
  return homeOf(client, isAllowed ? named : client.redirectUris[0]?.replace(/\*$/, ''));
}

export async function showAfterKeycloakPage(context: RequestContext): Promise<FastifyReply> {
  addToLog(context.request, { reason: 'keycloak_page', detail: 'the login began at Keycloak, before the switch' });
  const appUrl = await appUrlIn(context);
  return show(context, { title: 'signIn.title', intro: 'signIn.moved', status: 400 }, (translator) => {
    const { url, label } = wayOn(context, appUrl, translator);
    return (
      <a class="button" href={url}>
        {label}
      </a>
    );
  });
}
