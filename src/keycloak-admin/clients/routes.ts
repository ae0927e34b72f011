import type { Route } from '../../management/route.js';
import { clientsOwnRoutes } from './client-routes.js';
import { mapperRoutes } from './mapper-routes.js';
import { scopeMappingRoutes } from './scope-mapping-routes.js';
import { scopeRoutes } from './scope-routes.js';

export const clientRoutes: Route[] = [...clientsOwnRoutes, ...scopeRoutes, ...mapperRoutes, ...scopeMappingRoutes];
