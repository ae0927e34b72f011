import type { IncomingHttpHeaders } from 'node:http';

/**
 * Whether a browser says that a page of another origin caused this request. A sibling subdomain counts as another
 * origin. A write with neither header passes: only programs send such writes, and they add no cookies unasked.
 */
export function isCrossOrigin(headers: IncomingHttpHeaders, ownOrigin: string): boolean {
  const site = headers['sec-fetch-site'];
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  return headers.origin !== undefined && headers.origin !== ownOrigin;
}
