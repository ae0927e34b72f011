import type { Route } from '../../management/route.js';
import type { ApiParts } from '../../management/routes.js';
import { raiseRealmEpoch } from '../../realms/revocations/epochs.js';
import { adminRoute, REALM } from '../route.js';
import { defaultGroupRoutes } from './default-groups.js';
import { eventRoutes } from './events.js';
import { importConfigRoute } from './import-config.js';
import { keysRoute } from './keys.js';
import { operatorRoutes } from './operators.js';
import { partialExportRoute } from './partial-export.js';
import { partialImportRoute } from './partial-import/route.js';
import { providerMapperRoutes } from './provider-mapper-routes.js';
import { providerRoutes } from './provider-routes.js';
import { readRealmRoutes } from './read-realms.js';
import { requiredActionRoutes } from './required-actions.js';
import { serverInfoRoute } from './server-info.js';
import { updateRealmRoutes } from './update-realm.js';

const logoutAll = adminRoute({
  method: 'POST',
  path: `${REALM}/logout-all`,
  async handle({ realm }) {
    await raiseRealmEpoch(realm);
    // Keycloak lists the apps that it has told. Ballast tells them in the background.
    return {};
  },
});

/** Ballast's caches of realms and users follow every change by themselves, so there is nothing stale to clear. */
const cacheRoutes = ['clear-realm-cache', 'clear-user-cache'].map((call) =>
  adminRoute({ method: 'POST', path: `${REALM}/${call}`, needs: 'realm:write', handle: async () => undefined }),
);

export function realmRoutes({ realms }: ApiParts): Route[] {
  return [
    serverInfoRoute,
    ...readRealmRoutes(realms),
    ...updateRealmRoutes,
    ...operatorRoutes(realms),
    ...providerRoutes,
    ...providerMapperRoutes,
    importConfigRoute,
    partialExportRoute,
    partialImportRoute(realms),
    keysRoute,
    ...eventRoutes,
    ...requiredActionRoutes,
    ...defaultGroupRoutes,
    logoutAll,
    ...cacheRoutes,
  ];
}
