/**
 * How the `#fragment` of an address survives a login. A browser sends it to no server, and keeps it only across
 * redirects, so it reaches identity's first page and would be lost with that page's form. There a script adds it to
 * the gateway's `state`, which comes back whichever way the login goes.
 */

import { GATEWAY_CLIENT_ID } from '../config/realm.js';

/** Sealed text never holds a `#`. */
const SEPARATOR = '#';
/** With the longest address, the request for the login must still fit in identity's forms. */
const MAX_ENCODED_LENGTH = 2048;

/** For identity's pages. It does nothing unless the page answers a gateway's request that has a fragment. */
export const MOVE_FRAGMENT_TO_STATE = `{
  const query = new URLSearchParams(location.search);
  const fits = location.hash && String(new URLSearchParams({ '': location.hash })).length <= ${MAX_ENCODED_LENGTH};
  if (fits && query.get('client_id') === '${GATEWAY_CLIENT_ID}' && query.get('state')?.includes('${SEPARATOR}') === false) {
    query.set('state', query.get('state') + location.hash);
    location.replace('?' + query);
  }
}`;

/** The gateway's own part of a `state`, and the fragment with its `#`, if it has one that is fit for a header. */
export function splitState(state: string): { sealed: string; fragment: string } {
  const [sealed = ''] = state.split(SEPARATOR, 1);
  const rest = state.slice(sealed.length);
  return { sealed, fragment: rest.length <= MAX_ENCODED_LENGTH && /^[!-~]+$/.test(rest) ? rest : '' };
}
