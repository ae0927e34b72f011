/** Links a directory's users to their entries, so that they keep their ids. */
import { name as nameSchema } from '../../../config/values.js';
import { subjectOfId, subjectOfName } from '../../../realms/federation/identity.js';
import type { Delegation } from '../../../realms/kinds/users.js';
import type { ExportedUser } from '../../read/export-schema.js';
import type { PlannedDirectory } from '../sources/directory.js';
import type { PlannedFields } from './planned-fields.js';

/** Marks in `secondFactors`, for users whom the realm's directory must not let in. */
export const DIRECTORY_MARKS = {
  'other-directory': 'from another user federation',
  'local-password': "Keycloak had a password that replaced the directory's",
};

export type DirectoryMark = keyof typeof DIRECTORY_MARKS;

const GUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** A file that was written by hand may give its directory no id, and then there is nothing else to link to. */
function isFrom({ component }: PlannedDirectory, { federationLink }: ExportedUser): boolean {
  return federationLink === (component.id ?? federationLink);
}

export function delegationOf(
  directory: PlannedDirectory | undefined,
  user: ExportedUser,
  { username, roles, groups }: PlannedFields,
): Delegation | undefined {
  if (!user.federationLink) return undefined;
  const own = directory && isFrom(directory, user) ? directory : undefined;
  const id = nameSchema.safeParse([user.attributes?.LDAP_ID].flat()[0]).data;
  // Both servers print Active Directory's GUID as Windows does, and in lower case.
  const printed = id && own?.component.config.vendor === 'ad' && GUID.test(id) ? id.toLowerCase() : id;
  return {
    subject: printed ? subjectOfId(printed) : subjectOfName(username),
    roles: roles.filter((role) => own?.mappedRoles.roles.has(role)),
    groups: groups.filter((group) => own?.mappedRoles.groups.has(group)),
    attributes: own?.mappedRoles.attributes.filter((name) => Object.hasOwn(user.attributes, name)) ?? [],
  };
}

/** An entry of the same name could take over the first sort, and a password that they have replaced the second. */
export function directoryMarkOf(
  directory: PlannedDirectory | undefined,
  user: ExportedUser,
): DirectoryMark | undefined {
  if (!directory || !user.federationLink) return undefined;
  if (!isFrom(directory, user)) return 'other-directory';
  const isUnsynced = directory.component.config.editMode === 'UNSYNCED';
  return isUnsynced && user.credentials.some(({ password }) => password) ? 'local-password' : undefined;
}
