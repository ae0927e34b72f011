import type { Route } from '../../config/route.js';
import type { ServedRoute } from '../request/exchange.js';

export function routeName({ host = '', path }: Route): string {
  return host + path;
}

export function userHeadersOf({ account, headers }: Route): ServedRoute['userHeaders'] {
  // nginx and others drop a header whose name has anything but letters, digits and dashes.
  const standard = account.map((field): [string, string] => [
    `x-user-${field.toLowerCase().replace(/[._]/g, '-')}`,
    field,
  ]);
  const own = Object.entries(headers).map(([header, field]): [string, string] => [header.toLowerCase(), field]);
  return [...new Map([...standard, ...own])];
}
