import { ADMIN_ROLES, ADMIN_ROLES_CLIENT, adminRoleId } from '../../config/admin-roles.js';
import { OPERATORS_REALM } from '../../config/realm.js';
import { clientResource } from '../../config/resources/client.js';
import { roleResource } from '../../config/resources/role.js';
import type { Resources } from '../resources/resources.js';
import { writeResource } from '../resources/write.js';

/** For a realm with `keycloakAdminApi`. It adds those that the realm lacks, with their client, and changes no other. */
export async function addAdminRoles(resources: Resources): Promise<void> {
  if (resources.transaction.realm === OPERATORS_REALM) return;
  if (!(await resources.has(clientResource.kind, ADMIN_ROLES_CLIENT))) {
    const settings = { grants: [], enabled: false };
    await writeResource(resources, clientResource, ADMIN_ROLES_CLIENT, { by: 'api', settings });
  }
  const size = (name: string): number => ADMIN_ROLES.get(name)?.includes?.length ?? 0;
  // A role comes after those that it includes.
  for (const name of [...ADMIN_ROLES.keys()].sort((first, second) => size(first) - size(second))) {
    if (await resources.has(roleResource.kind, adminRoleId(name))) continue;
    const settings = { includes: ADMIN_ROLES.get(name)?.includes?.map(adminRoleId) };
    const place = { name: adminRoleId(name), parent: ADMIN_ROLES_CLIENT };
    await writeResource(resources, roleResource, place, { by: 'api', settings });
  }
}
