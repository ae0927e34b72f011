import type { Route } from '../management/route.js';
import type { ApiParts } from '../management/routes.js';
import { clientRoutes } from './clients/routes.js';
import { groupRoutes } from './groups/routes.js';
import { realmRoutes } from './realm/routes.js';
import { roleRoutes } from './roles/routes.js';
import { userRoutes } from './users/routes.js';

/** Every call of Keycloak's admin API that Ballast has. */
export function keycloakAdminRoutes(parts: ApiParts): Route[] {
  return [...realmRoutes(parts), ...userRoutes, ...groupRoutes, ...roleRoutes, ...clientRoutes];
}
