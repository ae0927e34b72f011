import type { z } from 'zod';
import { groupList, groupSchema } from '../realm.js';
import { type Declared, defineResource } from './definition.js';

export interface GroupSettings {
  description?: string | undefined;
  roles: string[];
  attributes?: Record<string, string[]> | undefined;
}

export function parentPath(path: string): string | undefined {
  return path.includes('/') ? path.slice(0, path.lastIndexOf('/')) : undefined;
}

/** Its full name is its path. An imported group's own name may have a slash in it. */
export const groupResource = defineResource({
  kind: 'groups',
  noun: 'group',
  name: groupSchema.shape.name,
  schema: groupSchema.omit({ name: true }),
  section: groupList.describe('Groups of users.'),
  limit: 50_000,
  references: [{ at: 'roles', to: 'roles' }],
  members: 'roles',
  sections: ['attributes'],
  parent: { kind: 'groups', separator: '/' },
  parentOf: parentPath,
  canRename: true,
  whenUndeclared: 'keep',
  declaredIn: ({ groups = [] }: { groups?: z.output<typeof groupList> }) =>
    groups.map(
      ({ name, ...settings }, index): Declared<GroupSettings> => ({
        name,
        parent: parentPath(name),
        settings,
        path: ['groups', index],
      }),
    ),
});
