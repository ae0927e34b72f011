import type { Path } from '../../config/faults.js';
import type { Group } from '../../realms/roles/role-graph.js';
import type { ExportedGroup } from '../read/export-schema.js';
import { describedBy } from './described.js';
import type { Translation } from './translation.js';

const MAX_PATH_LENGTH = 512;

export type PlannedGroup = Pick<Group, 'id' | 'parent' | 'roles' | 'description' | 'attributes'>;

/** By path. */
export function planGroups({ realm, roles, notices, refuse }: Translation): Map<string, PlannedGroup> {
  const planned = new Map<string, PlannedGroup>();
  const add = (group: ExportedGroup, parent: string | undefined, at: Path): void => {
    const id = parent === undefined ? group.name : `${parent}/${group.name}`;
    if (planned.has(id)) refuse({ path: at, message: `another group has the path "/${id}"; rename one` });
    if (id.length > MAX_PATH_LENGTH) refuse({ path: at, message: `its path is over ${MAX_PATH_LENGTH} characters` });
    planned.set(id, { id, parent, roles: roles.heldBy(group), ...describedBy(group, `group /${id}`, notices) });
    for (const [index, child] of group.subGroups.entries()) add(child, id, [...at, 'subGroups', index]);
  };
  for (const [index, group] of realm.groups.entries()) add(group, undefined, ['groups', index]);
  return planned;
}

/** Keycloak may write a slash inside a group's name as `~/`. */
export function groupIdOf(path: string): string {
  return path
    .trim()
    .replace(/^\/|\/$/g, '')
    .replaceAll('~/', '/');
}
