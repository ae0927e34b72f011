import { ADMIN_ROLES_CLIENT } from '../../config/admin-roles.js';
import type { Notices } from '../notices.js';
import type { PlannedGroup } from './groups.js';
import type { Translation } from './translation.js';
import type { PlannedUser } from './users/planned-user.js';

/** Tells who may call Keycloak's admin API, without working out all the roles of each user. */
export class AdminRoles {
  /** The administrative roles, and those that include one. */
  readonly roles: Set<string>;
  /** The groups whose members get one of those. */
  readonly groups = new Set<string>();

  /** @param groups Parents come first. */
  constructor({ roles }: Translation, groups: Map<string, PlannedGroup>) {
    const all = roles.all();
    const includers = new Map<string, string[]>(all.map(({ id }) => [id, []]));
    for (const { id, includes } of all) for (const included of includes) includers.get(included)?.push(id);
    this.roles = new Set(all.filter(({ identity }) => identity.client === ADMIN_ROLES_CLIENT).map(({ id }) => id));
    // A set's iterator also visits what is added along the way.
    for (const id of this.roles) for (const includer of includers.get(id) ?? []) this.roles.add(includer);
    for (const { id, parent = '', roles: own } of groups.values()) {
      if (this.groups.has(parent) || own.some((role) => this.roles.has(role))) this.groups.add(id);
    }
  }

  noteHolder(notices: Notices, { fields: { username, roles, groups, serviceAccountOf } }: PlannedUser): void {
    const isHolder = roles.some((id) => this.roles.has(id)) || groups.some((id) => this.groups.has(id));
    if (isHolder) notices.add('admin_api', username, undefined, { needs: serviceAccountOf });
  }
}
