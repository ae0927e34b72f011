import type { IncomingMessage } from 'node:http';
import { isCrossOrigin } from '../http/cross-site.js';
import type { Listener } from '../http/listener.js';
import { type Page, renderPage } from '../http/page.js';

export type Answer = [status: number, page: Page];

export const REFUSED: Answer = [403, renderPage({ title: 'Refused' }, 'Open the address that the demo printed.')];
export const NOT_FOUND: Answer = [404, renderPage({ title: 'Not found' }, 'There is nothing at this address.')];

/**
 * The demo's own pages have no login, so another site may link to them and do no more. One that points its own name
 * at loopback is the same origin to the browser, and only the host tells.
 */
export function isForeign({ method, headers }: IncomingMessage, listener: Listener): boolean {
  const isOwnHost = ['127.0.0.1', 'localhost'].some((host) => headers.host === `${host}:${listener.port}`);
  const isVisit = method === 'GET' && headers['sec-fetch-mode'] === 'navigate';
  return !isOwnHost || (!isVisit && isCrossOrigin(headers, listener.url));
}
