import type { Route } from '../../management/route.js';

export const roleRoutes: Route[] = [];
