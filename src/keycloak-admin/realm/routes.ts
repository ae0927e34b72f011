import type { Route } from '../../management/route.js';
import type { ApiParts } from '../../management/routes.js';

export function realmRoutes(_parts: ApiParts): Route[] {
  return [];
}
