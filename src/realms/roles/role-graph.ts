import { groupResource } from '../../config/resources/group.js';
import { roleResource } from '../../config/resources/role.js';
import type { User } from '../kinds/users.js';
import { Collection, type ResourceCache } from '../resources/collection.js';
import { nameInKey } from '../resources/resource-keys.js';

export interface Role {
  /** Its name, or `client:name`. */
  id: string;
  identity: { name: string; client?: string | undefined };
  description?: string | undefined;
  includes: string[];
  attributes?: Record<string, string[]> | undefined;
}

export interface Group {
  /** Its path. */
  id: string;
  parent: string | undefined;
  ownName: string;
  description?: string | undefined;
  roles: string[];
  attributes: Record<string, string[]> | undefined;
}

/** Roles as a token lists them. */
export interface SortedRoles {
  realm: string[];
  byClient: Map<string, string[]>;
}

type ByName<Item> = Pick<Collection<Item>, 'get' | 'has'>;

/** What roles and groups bring with them. */
export class Inheritance {
  constructor(
    readonly roles: ByName<Pick<Role, 'includes'>>,
    readonly groups: ByName<Pick<Group, 'parent' | 'roles'>>,
  ) {}

  /** Those of the roles that exist, and all that they include. Cycles are fine. */
  expand(roleIds: Iterable<string>): Set<string> {
    const found = new Set(roleIds);
    // A set's iterator also visits what is added along the way, and each member once.
    for (const id of found) for (const included of this.roles.get(id)?.includes ?? []) found.add(included);
    return new Set([...found].filter((id) => this.roles.has(id)));
  }

  /** The roles that these groups and their ancestors give, before expansion. */
  ofGroups(paths: Iterable<string>): string[] {
    const found = new Set(paths);
    const roleIds: string[][] = [];
    for (const path of found) {
      const group = this.groups.get(path);
      if (!group) continue;
      roleIds.push(group.roles);
      if (group.parent !== undefined) found.add(group.parent);
    }
    return roleIds.flat();
  }
}

/** A realm's roles and groups by name. A user's record holds their keys, not their names. */
export class RoleGraph extends Inheritance {
  declare readonly roles: Collection<Role>;
  declare readonly groups: Collection<Group>;

  constructor(readonly cache: ResourceCache) {
    const roles = Collection.of(cache, roleResource, ({ name, parent, ownName, settings }) => ({
      id: name,
      identity: { name: ownName, client: parent },
      description: settings.description,
      includes: settings.includes,
      attributes: settings.attributes,
    }));
    const groups = Collection.of(cache, groupResource, ({ name, parent, ownName, settings }) => ({
      id: name,
      parent,
      ownName,
      description: settings.description,
      roles: settings.roles,
      attributes: settings.attributes,
    }));
    super(roles, groups);
  }

  /** The names of the roles that the user was given directly. */
  rolesOf({ roles }: Pick<User, 'roles'>): string[] {
    return this.roles.namesOf(roles);
  }

  /** The paths of the user's groups. One that a directory gave need not exist in the realm, and its key then has its path. */
  groupsOf({ groups, delegated }: Pick<User, 'groups' | 'delegated'>): string[] {
    const fromDirectory = new Set(delegated?.groups);
    // Once a renamed group is deleted, its key must not stand for whichever group now has its first name.
    for (const key of delegated?.renamedGroups ?? []) fromDirectory.delete(key);
    const pathOf = (key: string): string | undefined =>
      this.groups.nameOf(key) ?? (fromDirectory.has(key) ? nameInKey(key) : undefined);
    return [...new Set(groups.flatMap((key) => pathOf(key) ?? []))];
  }

  /** The group, and then its ancestors. */
  lineOf(path: string): Group[] {
    const line: Group[] = [];
    for (let group = this.groups.get(path); group; group = this.groups.get(group.parent ?? '')) line.push(group);
    return line;
  }

  sort(roleIds: Iterable<string>): SortedRoles {
    const sorted: SortedRoles = { realm: [], byClient: new Map() };
    for (const { identity } of [...roleIds].sort().flatMap((id) => this.roles.get(id) ?? [])) {
      const { name, client } = identity;
      if (client === undefined) sorted.realm.push(name);
      else if (sorted.byClient.has(client)) sorted.byClient.get(client)?.push(name);
      else sorted.byClient.set(client, [name]);
    }
    return sorted;
  }
}
