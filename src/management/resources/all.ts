import { DEFINITIONS } from '../../config/resources/all.js';
import type { Route } from '../route.js';
import { clientRoutes } from './clients.js';
import { consumerRoutes } from './consumers.js';
import { usualExposure } from './exposure.js';
import { groupRoutes } from './groups.js';
import { roleRoutes } from './roles.js';
import { routesOf } from './routes.js';
import { delegateRoutes, providerRoutes, webhookRoutes } from './servers.js';
import { settingsRoutes } from './settings.js';

/** The kinds that need more than their definition says. Any other needs no code here. */
const WITH_OWN_NEEDS: Record<string, Route[]> = {
  settings: settingsRoutes,
  delegate: delegateRoutes,
  identityProviders: providerRoutes,
  webhooks: webhookRoutes,
  clients: clientRoutes,
  roles: roleRoutes,
  groups: groupRoutes,
  consumers: consumerRoutes,
};

export const resourceRoutes: Route[] = DEFINITIONS.flatMap(
  (definition) => WITH_OWN_NEEDS[definition.kind] ?? routesOf(usualExposure(definition)),
);
