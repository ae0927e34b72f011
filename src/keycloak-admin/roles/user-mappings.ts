/** A user's roles. A service account has those in its client's `serviceAccountRoles` too. */
import { clientResource } from '../../config/resources/client.js';
import type { RealmCall } from '../../management/resources/exposure.js';
import type { Route } from '../../management/route.js';
import { userKind } from '../../realms/kinds/users.js';
import { existing, Resources } from '../../realms/resources/resources.js';
import { writeResource } from '../../realms/resources/write.js';
import { editResources } from '../../realms/setup/edit.js';
import { effectiveRoles } from '../../realms/users/account.js';
import { changeRoles } from '../../realms/users/memberships.js';
import { getUser } from '../../realms/users/users.js';
import { changeTo } from '../../store/records/fields.js';
import { REALM } from '../route.js';
import { mappingRoutes, type Wanted, withRoles } from './mappings.js';

function idIn({ params }: RealmCall): string {
  return Reflect.get(params, 'id');
}

async function change(call: RealmCall, wanted: Wanted, resources: Resources): Promise<void> {
  const user = existing({ noun: 'user' }, await resources.transaction.get(userKind, idIn(call)));
  const client = user.serviceAccountOf ? await resources.find(clientResource, user.serviceAccountOf) : undefined;
  const ofClient = client?.settings.serviceAccountRoles ?? [];
  const given = withRoles(call.realm.roleGraph.rolesOf(user), ofClient, 'POST');
  const { add = [], remove = [] } = changeTo(await wanted(resources, given), given) ?? {};
  await changeRoles(resources, user, add, remove);
  const serviceAccountRoles = withRoles(ofClient, remove, 'DELETE');
  if (!client || serviceAccountRoles.length === new Set(ofClient).size) return;
  await writeResource(resources, clientResource, client.name, { by: 'api', settings: { serviceAccountRoles } });
}

export const userMappingRoutes: Route[] = mappingRoutes({
  path: `${REALM}/users/:id/role-mappings`,
  grantedWith: 'users:write',
  async read(call) {
    const { realm } = call;
    const user = await getUser(realm, idIn(call));
    const client = await realm.clients.get(user.serviceAccountOf);
    const given = withRoles(realm.roleGraph.rolesOf(user), client?.serviceAccountRoles ?? [], 'POST');
    return { given, effective: effectiveRoles(realm, user, client) };
  },
  async write(call, wanted) {
    const { realm } = call;
    const work = (resources: Resources): Promise<void> => change(call, wanted, resources);
    // A realm's edits take turns, and a person's roles need not wait for one.
    if ((await getUser(realm, idIn(call))).serviceAccountOf) return editResources(realm, work);
    return realm.store.transact((transaction) => work(Resources.of(transaction, realm.masterKey)));
  },
});
