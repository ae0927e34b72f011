/** Groups as Keycloak represents them, from the realm in memory. */

import { groupResource } from '../../config/resources/group.js';
import type { Realm } from '../../realms/realm.js';
import type { Group } from '../../realms/roles/role-graph.js';
import { type RoleNames, showRoleNames } from './role.js';

export interface GroupRepresentation extends Partial<RoleNames> {
  id: string;
  name: string;
  description: string | undefined;
  path: string;
  parentId: string | undefined;
  /** Only the calls that browse the tree give these two. */
  subGroupCount?: number | undefined;
  access?: object | undefined;
  /** Empty, unless the caller fills it. */
  subGroups: GroupRepresentation[];
  attributes?: Record<string, string[]>;
}

/** @param isBrief Leaves out its attributes and roles. */
export function showGroup(realm: Pick<Realm, 'roleGraph'>, group: Group, isBrief = true): GroupRepresentation {
  const { id: path, parent, ownName, description, roles, attributes = {} } = group;
  const uidOf = (name: string): string | undefined => realm.roleGraph.cache.find(groupResource.kind, name)?.uid;
  return {
    id: uidOf(path) ?? '',
    name: ownName,
    description,
    path: `/${path}`,
    parentId: parent === undefined ? undefined : uidOf(parent),
    subGroups: [],
    ...(!isBrief && { attributes, ...showRoleNames(realm, roles) }),
  };
}
