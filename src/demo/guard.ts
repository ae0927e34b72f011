import type { IncomingMessage } from 'node:http';
import { isCrossOrigin } from '../http/cross-site.js';
import type { Listener } from '../http/listener.js';
import { type Page, renderPage } from '../http/page.js';

export type Answer = [status: number, page: Page];

export const REFUSED: Answer = [403, renderPage({ title: 'Refused' }, 'Open the address that the demo printed.')];
export const NOT_FOUND: Answer = [404, renderPage({ title: 'Not found' }, 'There is nothing at this address.')];

/**
 * The demo's own pages have no login, so another site may only link to them. `Host` is checked against DNS rebinding: a
 * site that points its own name at loopback is the same origin to the browser.
 */
export function isForeign({ method, headers }: IncomingMessage, listener: Listener): boolean {
  const isOwnHost = ['127.0.0.1', 'localhost'].some((host) => headers.host === `${host}:${listener.port}`);
  const isNavigation = method === 'GET' && headers['sec-fetch-mode'] === 'navigate';
  return !isOwnHost || (!isNavigation && isCrossOrigin(headers, listener.url));
}
