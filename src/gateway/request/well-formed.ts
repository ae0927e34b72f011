import type { IncomingMessage } from 'node:http';
import { Refusal } from './refusal.js';

/** Well below the count at which Node stops reading them, so the checks see every header that is forwarded. */
const MAX_HEADERS = 256;
/** Node keeps the first of two such headers, and a service might keep the last. */
const SINGLE = ['host', 'authorization', 'content-type'];

function hasRepeat(rawHeaders: string[]): boolean {
  const names = rawHeaders.filter((_, index) => index % 2 === 0).map((name) => name.toLowerCase());
  return SINGLE.some((name) => names.indexOf(name) !== names.lastIndexOf(name));
}

export function requireWellFormed({ url = '', rawHeaders, headers }: IncomingMessage): void {
  if (rawHeaders.length > 2 * MAX_HEADERS) throw new Refusal('too_many_headers');
  const coding = headers['transfer-encoding']?.toLowerCase() ?? 'chunked';
  const mayRepeat = rawHeaders.length > 2 * Object.keys(headers).length;
  if (!url.startsWith('/') || coding !== 'chunked' || (mayRepeat && hasRepeat(rawHeaders)))
    throw new Refusal('bad_request');
}
