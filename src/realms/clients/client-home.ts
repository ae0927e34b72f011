import { isLoopback } from '../../config/outbound.js';
import { GATEWAY_CLIENT_ID } from '../../config/realm.js';
import type { Client } from './clients.js';

/** The gateway's `state` ends up in mailed links, so it must be short. */
const MAX_GATEWAY_STATE_LENGTH = 1000;

/**
 * Where a browser enters an app anew, when the request that the app sent can no longer be answered. A native app has no
 * such address.
 *
 * @param replyTo Where the request's answer was to go. It has been checked against the client's settings.
 */
export function homeOf(client: Client, replyTo: string | undefined, state = ''): string | undefined {
  if (client.homeUrl !== undefined) return client.homeUrl;
  const url = URL.parse(replyTo ?? '');
  if (!url?.protocol.startsWith('http')) return undefined;
  // When its callback is opened without a code, the gateway starts a new login for the page that `state` names.
  if (client.id === GATEWAY_CLIENT_ID && state.length <= MAX_GATEWAY_STATE_LENGTH) {
    return `${url.href}?${new URLSearchParams({ state })}`;
  }
  // A native app listens on a port of the moment, which it has not registered (RFC 8252, section 7.3).
  const isRegistered = (uri: string): boolean => URL.parse(uri.replace(/\*$/, ''))?.origin === url.origin;
  if (isLoopback(url) && client.redirectUris.length > 0 && !client.redirectUris.some(isRegistered)) return undefined;
  return url.origin + (url.pathname.endsWith('/') ? url.pathname : '/');
}
