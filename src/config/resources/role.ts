import type { z } from 'zod';
import { roleList, roleSchema } from '../realm.js';
import { clientRoleId } from '../role-id.js';
import { roleId } from '../user.js';
import { defineResource } from './definition.js';

export interface RoleSettings {
  description?: string | undefined;
  includes: string[];
  attributes?: Record<string, string[]> | undefined;
}

type Listed = z.output<typeof roleList>;

/** A client's role lies under that client, and its full name is `client:name`. */
export const roleResource = defineResource({
  kind: 'roles',
  noun: 'role',
  name: roleId,
  schema: roleSchema.omit({ name: true }),
  section: roleList.describe('Realm roles.'),
  limit: 50_000,
  references: [{ at: 'includes', to: 'roles' }],
  members: 'includes',
  sections: ['attributes'],
  parent: { kind: 'clients', separator: ':' },
  canRename: true,
  fixedNames: [{ name: 'offline_access', reason: 'without a role of that name, every user may get offline tokens' }],
  whenUndeclared: 'keep',
  declaredIn: ({ roles = [], clients = {} }: { roles?: Listed; clients?: Record<string, { roles: Listed }> }) => [
    ...roles.map(({ name, ...settings }, index) => ({ name, settings, path: ['roles', index] })),
    ...Object.entries(clients).flatMap(([parent, client]) =>
      client.roles.map(({ name, ...settings }, index) => ({
        name: clientRoleId(parent, name),
        parent,
        settings,
        path: ['clients', parent, 'roles', index],
      })),
    ),
  ],
});
