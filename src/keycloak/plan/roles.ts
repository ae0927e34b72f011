import { ADMIN_ROLES, ADMIN_ROLES_CLIENT } from '../../config/admin-roles.js';
import { clientRoleId } from '../../config/role-id.js';
import { OFFLINE_ACCESS } from '../../realms/clients/standard-scopes.js';
import type { Role } from '../../realms/roles/role-graph.js';
import type { Notices } from '../notices.js';
import type { ExportedRealm, ExportedRole, RoleHolder } from '../read/export-schema.js';
import type { Refuse } from '../read/read-export.js';
import { describedBy } from './described.js';

export type PlannedRole = Role;

/** A realm's roles. As in Keycloak, naming a role anywhere in the export makes it. */
export class RoleBook {
  readonly #roles = new Map<string, PlannedRole>();
  readonly #refuse: Refuse;
  /** The role that includes all that a new user gets. */
  readonly defaultRole: string;

  constructor(
    realm: ExportedRealm,
    refuse: Refuse,
    private readonly notices?: Notices,
  ) {
    this.#refuse = refuse;
    for (const role of realm.roles.realm) this.#define(role);
    for (const [client, roles] of [realm.roles.client, realm.roles.application].flatMap(Object.entries)) {
      for (const role of roles) this.#define(role, client);
    }
    this.defaultRole = this.idOf(realm.defaultRole?.name ?? `default-roles-${realm.realm.toLowerCase()}`);
    if (!realm.defaultRole) {
      const ofClients = realm.clients.flatMap(({ clientId, defaultRoles }) => this.idsOf(defaultRoles, clientId));
      this.#include(this.defaultRole, [...this.idsOf(realm.defaultRoles), ...ofClients]);
    }
    this.#addStockRoles(realm);
  }

  all(): PlannedRole[] {
    return [...this.#roles.values()];
  }

  has(id: string): boolean {
    return this.#roles.has(id);
  }

  idOf(name: string, client?: string): string {
    const id = client === undefined ? name : clientRoleId(client, name);
    const role = this.#roles.get(id) ?? { id, identity: { name, client }, includes: [] };
    if (role.identity.client !== client) {
      this.#refuse({ path: ['roles'], message: `two roles would both be "${id}" in Ballast; rename one` });
    }
    this.#roles.set(id, role);
    return id;
  }

  idsOf(names: string[], client?: string): string[] {
    return names.map((name) => this.idOf(name, client));
  }

  heldBy({ realmRoles, clientRoles, applicationRoles }: RoleHolder): string[] {
    const byClient = [...Object.entries(clientRoles), ...Object.entries(applicationRoles)];
    return [...this.idsOf(realmRoles), ...byClient.flatMap(([client, names]) => this.idsOf(names, client))];
  }

  #define(role: ExportedRole, client?: string): void {
    const { name, composites } = role;
    const id = this.idOf(name, client);
    this.#roles.set(id, { ...(this.#roles.get(id) as PlannedRole), ...describedBy(role, `role ${id}`, this.notices) });
    const { realm: realmRoles, client: clientRoles, application: applicationRoles } = composites;
    this.#include(id, this.heldBy({ realmRoles, clientRoles, applicationRoles }));
  }

  #include(id: string, included: string[]): void {
    const role = this.#roles.get(id) as PlannedRole;
    this.#roles.set(id, { ...role, includes: [...new Set([...role.includes, ...included])] });
  }

  /** What Keycloak adds to a file that lacks it. */
  #addStockRoles({ realm, roles, clients }: ExportedRealm): void {
    const missing = [OFFLINE_ACCESS, 'uma_authorization'].filter(
      (name) => !roles.realm.some((role) => role.name === name),
    );
    this.#include(this.defaultRole, this.idsOf(missing));

    const lacks = (id: string): boolean => !clients.some(({ clientId }) => clientId === id);
    if (lacks('account')) {
      this.#include(this.defaultRole, this.idsOf(['view-profile', 'manage-account'], 'account'));
      this.#include(this.idOf('manage-account', 'account'), this.idsOf(['manage-account-links'], 'account'));
    }
    for (const [name, { includes = [] }] of lacks(ADMIN_ROLES_CLIENT) && realm !== 'master' ? ADMIN_ROLES : []) {
      this.#include(this.idOf(name, ADMIN_ROLES_CLIENT), this.idsOf([...includes], ADMIN_ROLES_CLIENT));
    }
  }
}
