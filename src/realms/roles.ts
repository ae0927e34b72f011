import type { GroupRecord, RoleRecord } from './kinds/setup.js';
import type { User } from './kinds/users.js';
import { readBindings } from './references/bindings.js';

type Bookkeeping = 'declaredBy' | 'generation' | 'bindings';
type Attributes = 'attributes' | 'declaredAttributes';
export type Role = Omit<RoleRecord, Bookkeeping> & Partial<Pick<RoleRecord, 'generation'>>;
type Group = Omit<GroupRecord, Bookkeeping | Attributes> & Partial<Pick<GroupRecord, Attributes | 'generation'>>;

/** Roles as a token lists them. */
export interface SortedRoles {
  realm: string[];
  byClient: Map<string, string[]>;
}

/** A realm's roles and groups, and what each brings with it. */
export class RoleGraph {
  readonly roles: ReadonlyMap<string, Role>;
  readonly groups: ReadonlyMap<string, Group>;

  constructor(roles: Role[], groups: Group[]) {
    this.roles = new Map(roles.map((role) => [role.id, role]));
    this.groups = new Map(groups.map((group) => [group.id, group]));
  }

  /** The user's own roles and groups, without any that were given before the name was deleted and made again. */
  stillHeldBy({ roles, groups, bindings }: User): Pick<User, 'roles' | 'groups'> {
    const boundTo = readBindings(bindings);
    return {
      roles: roles.filter((id) => boundTo('roles', id) >= (this.roles.get(id)?.generation ?? 0)),
      groups: groups.filter((path) => boundTo('groups', path) >= (this.groups.get(path)?.generation ?? 0)),
    };
  }

  /** Those of the roles that exist, and all that they include. Cycles are fine. */
  expand(roleIds: Iterable<string>): Set<string> {
    const found = new Set(roleIds);
    // A set's iterator also visits what is added along the way, and each member once.
    for (const id of found) {
      const role = this.roles.get(id);
      for (const included of role ? [...role.includes, ...role.declaredIncludes] : []) found.add(included);
    }
    return new Set([...found].filter((id) => this.roles.has(id)));
  }

  /** The roles that these groups and their ancestors give, before expansion. */
  ofGroups(paths: Iterable<string>): string[] {
    const found = new Set(paths);
    const roleIds: string[][] = [];
    for (const path of found) {
      const group = this.groups.get(path);
      if (!group) continue;
      roleIds.push(group.roles, group.declaredRoles);
      if (group.parent !== undefined) found.add(group.parent);
    }
    return roleIds.flat();
  }

  /** The group, and then its ancestors. */
  lineOf(path: string): Group[] {
    const line = new Set<Group>();
    for (let group = this.groups.get(path); group && !line.has(group); group = this.groups.get(group.parent ?? '')) {
      line.add(group);
    }
    return [...line];
  }

  sort(roleIds: Iterable<string>): SortedRoles {
    const sorted: SortedRoles = { realm: [], byClient: new Map() };
    for (const id of [...roleIds].sort()) {
      const { name, client } = (this.roles.get(id) as Role).identity;
      if (client === undefined) sorted.realm.push(name);
      else if (sorted.byClient.has(client)) sorted.byClient.get(client)?.push(name);
      else sorted.byClient.set(client, [name]);
    }
    return sorted;
  }
}
