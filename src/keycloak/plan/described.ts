import { roleSchema } from '../../config/realm.js';
import type { Group } from '../../realms/roles/role-graph.js';
import type { Notices } from '../notices.js';
import type { ExportedRole } from '../read/export-schema.js';

/** The description and the attributes of a role or a group. @param subject Names it in the report. */
export function describedBy(
  exported: Pick<ExportedRole, 'description' | 'attributes'>,
  subject: string,
  notices: Notices | undefined,
): Pick<Group, 'description' | 'attributes'> {
  const attributes = roleSchema.shape.attributes.safeParse(exported.attributes).data;
  if (!attributes) notices?.add('unsupported', `the attributes of ${subject}`, 'over the limits');
  return {
    description: roleSchema.shape.description.safeParse(exported.description).data || undefined,
    attributes: attributes && Object.keys(attributes).length > 0 ? attributes : undefined,
  };
}
