import type { RealmCall } from '../../management/resources/exposure.js';
import type { Route } from '../../management/route.js';
import { mappingRoutes } from '../roles/mappings.js';
import { writing } from './finding.js';
import { HOLDERS } from './holders.js';

function idIn({ params }: RealmCall): string {
  return (params as RealmCall['params'] & { id: string }).id;
}

export const scopeMappingRoutes: Route[] = HOLDERS.flatMap(([owner, find]) =>
  mappingRoutes({
    path: `${owner}/scope-mappings`,
    async read(call, resources) {
      const { realm, caller } = call;
      const holder = await find({ realm, caller, resources }, idIn(call));
      return { given: holder.roles, effective: realm.roleGraph.expand([...holder.roles, ...holder.rolesBesides()]) };
    },
    write: (call, wanted) =>
      writing(call, async (editing) => {
        const holder = await find(editing, idIn(call));
        const roles = await wanted(editing.resources, holder.roles);
        // A call only adds roles, or only takes some away.
        if (roles.length !== holder.roles.length) await holder.setRoles(roles);
      }),
  }),
);
