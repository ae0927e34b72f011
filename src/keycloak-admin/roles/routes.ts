import type { Route } from '../../management/route.js';
import { compositeRoutes } from './composites.js';
import { holderRoutes } from './holders.js';
import { ownRoutes } from './roles.js';
import { userMappingRoutes } from './user-mappings.js';

export const roleRoutes: Route[] = [...ownRoutes, ...compositeRoutes, ...holderRoutes, ...userMappingRoutes];
