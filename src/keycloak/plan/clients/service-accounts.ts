import { SERVICE_ACCOUNT_PREFIX } from '../../../config/resources/client.js';
import { derivedId } from '../../../crypto/secret.js';
import type { ExportedUser } from '../../read/export-schema.js';
import type { PlannedGroup } from '../groups.js';
import type { Translation } from '../translation.js';
import type { PlannedUser } from '../users/planned-user.js';
import { planAccount } from '../users/users.js';

/** Old versions of Keycloak gave each service account an address here, which nobody chose. */
const MADE_UP_DOMAIN = '@placeholder.org';

/** The account of each of these clients. Where the export has none, Keycloak makes one like any new user. */
export function planServiceAccounts(
  translation: Translation,
  groups: Map<string, PlannedGroup>,
  clientIds: string[],
  exported: ReadonlyMap<string, ExportedUser>,
): PlannedUser[] {
  const { realm, roles, notices } = translation;
  const newAccount = (clientId: string): ExportedUser => ({
    username: SERVICE_ACCOUNT_PREFIX + clientId,
    enabled: true,
    realmRoles: [roles.defaultRole],
    groups: realm.defaultGroups,
    clientRoles: {},
    applicationRoles: {},
    attributes: {},
    credentials: [],
    federatedIdentities: [],
    requiredActions: [],
  });
  return clientIds.map((clientId) => {
    const { id, fields } = planAccount(translation, groups, exported.get(clientId) ?? newAccount(clientId));
    // Apps tell people apart by their addresses, so only a person may have one.
    if (fields.email?.address.endsWith(MADE_UP_DOMAIN)) {
      notices.add('client_change', clientId, 'email: the address that Keycloak made up for its service account');
    } else if (fields.email) {
      notices.add('claim', clientId, 'email: a service account has no address', { needs: 'email' });
    }
    // An id of its own sort, since a person may have the same username.
    const ownId = exported.get(clientId)?.id ? id : derivedId('service account', realm.realm, clientId);
    return { id: ownId, fields: { ...fields, email: undefined, serviceAccountOf: clientId } };
  });
}
