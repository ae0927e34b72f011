import type { Realm } from '../../realms/realm.js';
import { Failure } from '../../telemetry/errors.js';
import type { RequestContext } from '../request-context.js';

/** Under a realm's issuer. The endpoint is Keycloak's, so a provider's settings survive a move. */
export const BROKER_PATHS = {
  login: '/broker/:alias/login',
  endpoint: '/broker/:alias/endpoint',
  descriptor: '/broker/:alias/endpoint/descriptor',
  arrival: '/broker/:alias/arrival/:key',
  otherUser: '/broker/:alias/other-user/:key',
  separate: '/broker/:alias/new-account/:key',
};

export function brokerPath(page: keyof typeof BROKER_PATHS, alias: string, key = ''): string {
  return BROKER_PATHS[page].replace(':alias', alias).replace(':key', key);
}

export function callbackUrlOf({ issuer }: Realm, alias: string): string {
  return issuer + brokerPath('endpoint', alias);
}

/** Under the account's address. */
export function offerPath(key: string): string {
  return `/link-offers/${encodeURIComponent(key)}`;
}

export function pathOf({ request }: RequestContext): { alias: string; key: string } {
  return request.params as { alias: string; key: string };
}

export function unknownProvider(): never {
  throw new Failure('not-found', 'unknown_provider', 'This realm has no such identity provider.');
}
