/** Every route that identity serves. */

import type { Realms } from '../realms/registry/realms.js';
import type { Declarations } from '../realms/setup/api-declarations.js';
import type { Sites } from '../sites/sites.js';
import { accountRoutes } from './account-routes.js';
import { eventRoutes } from './event-routes.js';
import { jobRoutes } from './job-routes.js';
import { keyRoutes } from './key-routes.js';
import { membershipRoutes } from './membership-routes.js';
import { realmRoutes } from './realm-routes.js';
import { resourceRoutes } from './resources/all.js';
import type { Route } from './route.js';
import { siteRoutes } from './site-routes.js';
import { trialRoutes } from './trial-routes.js';
import { userRoutes } from './user-routes.js';

export interface ApiParts {
  realms: Realms;
  sites: Sites;
  declarations: Declarations;
}

export function identityRoutes({ realms, sites, declarations }: ApiParts): Route[] {
  return [
    ...realmRoutes(realms, declarations),
    ...resourceRoutes,
    ...trialRoutes,
    ...userRoutes,
    ...membershipRoutes,
    ...accountRoutes,
    ...keyRoutes(realms),
    ...eventRoutes(realms),
    ...jobRoutes(realms),
    ...siteRoutes(realms, sites),
  ];
}
