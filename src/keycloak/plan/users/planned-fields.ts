import type { User } from '../../../realms/kinds/users.js';

/** The fields of a user's record that an import sets. */
export type PlannedFields = Pick<
  User,
  | 'username'
  | 'email'
  | 'firstName'
  | 'lastName'
  | 'attributes'
  | 'enabled'
  | 'roles'
  | 'groups'
  | 'secondFactors'
  | 'requiredActions'
  | 'serviceAccountOf'
  | 'delegated'
  | 'createdAt'
>;
