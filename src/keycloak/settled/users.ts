/** The blockers that a change to a user settles. */
import type { User } from '../../realms/kinds/users.js';
import { HELD_KINDS } from '../../realms/resources/user-holders.js';
import { isAction } from '../../realms/users/actions.js';
import { holdersOf } from '../../realms/users/names.js';
import { type Entry, isSettledBy, type SettledBy, setAside } from '../notices.js';
import type { PlannedUser } from '../plan/users/planned-user.js';
import type { Writing } from '../write/writing.js';

interface State {
  writing: Writing;
  planned: PlannedUser;
  /** As they are in Ballast. */
  user: User;
}

const hasNoMarks = ({ user }: State): boolean => user.secondFactors.length === 0;

const RULES: Record<SettledBy<'user'>, (state: State, entry: Entry) => boolean | Promise<boolean>> = {
  second_factor: hasNoMarks,
  login_flow: hasNoMarks,
  directory_mark: hasNoMarks,
  required_action: ({ user }) => user.requiredActions.every(isAction),
  action_needs_setting: ({ user }, { needs = '' }) => !user.requiredActions.includes(needs),
  no_password: ({ user }) => user.password !== undefined || user.delegated !== undefined,
  directory_user: ({ user }) => user.delegated === undefined,
  provider_user: ({ user }) => user.password !== undefined,
  link_left_out: ({ user, planned }) => user.identities.length > (planned.links?.length ?? 0),
  unverified_email: ({ user }) => user.email?.verified !== false,

  user_field({ user, planned }, { detail = '' }) {
    if (detail.startsWith('email')) return user.email !== undefined;
    if (detail.startsWith('group')) return user.groups.length > planned.fields.groups.length;
    return Object.keys(user.attributes ?? {}).length > Object.keys(planned.fields.attributes ?? {}).length;
  },

  async shared_email({ writing, user }) {
    if (!user.email) return true;
    const { asUsername, asEmail } = await holdersOf(writing.transaction, user.email.address);
    return [...asUsername, ...asEmail].every((id) => id === user.id);
  },

  admin_api: ({ writing: { plan, counterparts }, user }) =>
    HELD_KINDS.every(
      (kind) => !counterparts.keysOf(kind, [...plan.adminRoles[kind]]).some((key) => user[kind].includes(key)),
    ),
};

/** For a user whom Ballast has already. */
export async function isSettledForUser(
  writing: Writing,
  entry: Entry,
  planned: PlannedUser,
  user: User,
): Promise<boolean> {
  return isSettledBy('user', entry.code) && RULES[entry.code]({ writing, planned, user }, entry);
}

/** A disabled user is not meant to sign in, so nothing that keeps them out blocks the move. */
export function dormantUnless(isEnabled: boolean, entry: Entry): Entry {
  return !isEnabled && isSettledBy('user', entry.code) ? setAside('dormant', entry) : entry;
}
