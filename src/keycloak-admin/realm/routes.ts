import type { Route } from '../../management/route.js';
import type { ApiParts } from '../../management/routes.js';
import { readRealmRoutes } from './read-realms.js';
import { serverInfoRoute } from './server-info.js';

export function realmRoutes({ realms }: ApiParts): Route[] {
  return [serverInfoRoute, ...readRealmRoutes(realms)];
}
