import type { Route } from '../../config/route.js';
import type { RouteTraffic } from '../monitoring/traffic.js';
import type { Step } from '../request/exchange.js';

/** A route, with all that can be worked out before a request comes. */
export interface ServedRoute extends Route {
  /** As metrics and rate limits name it. */
  name: string;
  steps: Step[];
  /** The header under which each field of the user goes out. */
  userHeaders: [header: string, field: string][];
  traffic: RouteTraffic;
}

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
