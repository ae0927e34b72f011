import type { PasswordHash } from '../../../crypto/password-hash.js';
import type { DirectoryMark } from './directory-users.js';
import type { PlannedFactors } from './factors.js';
import type { PlannedIdentity } from './federated-identities.js';
import type { PlannedPassword } from './passwords.js';
import type { PlannedFields } from './planned-fields.js';

export interface PlannedUser {
  id: string;
  fields: PlannedFields;
  password?: PlannedPassword;
  factors?: PlannedFactors;
  links?: PlannedIdentity[] | undefined;
  directoryMark?: DirectoryMark | undefined;
}

export function hashOf({ password }: PlannedUser): PasswordHash | undefined {
  return password && 'hash' in password ? password.hash : undefined;
}
