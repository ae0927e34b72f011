/**
 * Ties a cached copy to the user whom it was made for. A browser revalidates by address alone. So after Bob signs in,
 * it would ask whether Ada's `/avatar` is still good, and a service that compares dates or version numbers would say
 * yes. To prevent that, the browser gets an `ETag` that names the user and wraps the service's own validator. The
 * service gets its validator back only from the same user.
 */

import { userTag } from '../browser/last-user.js';
import type { Exchange } from '../request/exchange.js';

const MARK = '"ballast.';
const BOUND_TAG = /(?:W\/)?"ballast\.([\w-]+)\.(etag|date)\.([\w-]*)"/g;
const CONDITIONS = ['if-none-match', 'if-match', 'if-range'];

function valueIndex(headers: string[], name: string): number | undefined {
  const index = headers.findIndex((text, at) => at % 2 === 0 && text === name);
  return index === -1 ? undefined : index + 1;
}

/** Whether the request has a condition that `unbindValidators` must translate. */
export function hasBoundValidator({ request }: Exchange): boolean {
  return CONDITIONS.some((name) => request.headers[name]?.includes(MARK));
}

/** Changes a response's headers, which are names and values in turn. */
export function bindValidator(exchange: Exchange, status: number, headers: string[]): void {
  const owner = exchange.credential && userTag(exchange.credential);
  // A 304 must repeat the validator that the browser sent. If that was not a bound one, it stays as it is.
  if (owner === undefined || (status === 304 && !hasBoundValidator(exchange))) return;
  const wrap = (kind: string, value: string): string =>
    `${MARK}${owner}.${kind}.${Buffer.from(value, 'latin1').toString('base64url')}"`;
  const [tagAt, dateAt] = [valueIndex(headers, 'etag'), valueIndex(headers, 'last-modified')];
  if (tagAt !== undefined) {
    const tag = headers[tagAt] as string;
    headers[tagAt] = (tag.startsWith('W/') ? 'W/' : '') + wrap('etag', tag);
  } else if (dateAt !== undefined && status !== 304) {
    headers.push('etag', `W/${wrap('date', headers[dateAt] as string)}`);
  }
}

/** A request's headers, with the service's own validators in place of this user's bound ones. */
export function unbindValidators(exchange: Exchange, headers: string[]): string[] {
  const owner = exchange.credential && userTag(exchange.credential);
  const isRevalidation = exchange.request.headers['if-none-match']?.includes(MARK);
  const unbound: string[] = [];
  for (let index = 0; index < headers.length; index += 2) {
    const [name, value] = [headers[index] as string, headers[index + 1] as string];
    // The date may be that of another user's copy. Where the service needs a date, the bound `ETag` holds it.
    if (name === 'if-modified-since' && isRevalidation) continue;
    if (!CONDITIONS.includes(name)) {
      unbound.push(name, value);
      continue;
    }
    let isDate = false;
    // Another user's tag goes on as it is, and matches nothing.
    const own = value.replace(BOUND_TAG, (tag, holder: string, kind: string, wrapped: string) => {
      const isUsable = holder === owner && (kind === 'etag' || (tag === value && name !== 'if-match'));
      isDate = isUsable && kind === 'date';
      return isUsable ? Buffer.from(wrapped, 'base64url').toString('latin1') : tag;
    });
    unbound.push(isDate && name === 'if-none-match' ? 'if-modified-since' : name, own);
  }
  return unbound;
}
