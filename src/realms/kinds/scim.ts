/**
 * What a directory has written over SCIM, kept as it was sent. A directory compares what it reads back with what it wrote,
 * and sends any difference again. Access never follows from these records, only from the user's own.
 */
import { normalizeName } from '../../config/user.js';
import { maximum, value } from '../../store/records/fields.js';
import { defineKind, type RecordOf } from '../../store/records/kind.js';

export const ENTERPRISE_USER = 'urn:ietf:params:scim:schemas:extension:enterprise:2.0:User';

/** A user as the directory wrote them. The type names only the attributes that Ballast acts on. */
export type ScimProfile = {
  userName: string;
  externalId?: string | undefined;
  name?: { givenName?: string | undefined; familyName?: string | undefined };
  emails?: { value?: string; type?: string; primary?: boolean }[] | undefined;
  title?: string;
  /** Set while the directory has removed `active`. Otherwise replies take `active` from the account's `enabled`. */
  active?: null;
  [ENTERPRISE_USER]?: Record<string, unknown>;
};

export function employeeNumberTerm(employeeNumber: string): string {
  return `employeeNumber/${normalizeName(employeeNumber)}`;
}

/** The id is the user's. */
export const scimUserKind = defineKind({
  table: 'scim_users',
  fields: {
    profile: value<ScimProfile>(),
    /** Set if SCIM made the account, and unset if it took on one that was there before. */
    isOwn: value<true | undefined>(),
    /** Set if the directory alone disabled the account, and so may enable it again. */
    isDeactivated: value<true | undefined>(),
    modifiedAt: maximum(),
  },
  columns: {
    name: ({ profile }) => normalizeName(profile.userName),
    external_id: ({ profile }) => profile.externalId,
  },
  terms({ profile }) {
    const employeeNumber = profile[ENTERPRISE_USER]?.employeeNumber;
    return typeof employeeNumber === 'string' ? [employeeNumberTerm(employeeNumber)] : [];
  },
});

export type ScimGroupProfile = { displayName: string; externalId?: string | undefined };

export const scimGroupKind = defineKind({
  table: 'scim_groups',
  fields: {
    profile: value<ScimGroupProfile>(),
    /** The key, not the path, of the realm's group. It never changes, so a rename on either side brings no other roles. */
    path: value<string>(),
    createdAt: maximum(),
    modifiedAt: maximum(),
  },
  columns: {
    name: ({ profile }) => normalizeName(profile.displayName),
    external_id: ({ profile }) => profile.externalId,
    path: ({ path }) => path,
  },
});

/**
 * One entry of a SCIM group's `members`: the directory has listed this user. It is not a membership, which is stored only
 * in the user's `groups`, and neither can be worked out from the other. A listed user may lack the group, because the
 * account is not surely theirs or an operator took them out. A member whom an operator added is not listed.
 *
 * Each entry is a record, so that a change costs the same in a group of any size. It repeats its group's `path`, which
 * the clean-up needs once another site has deleted the group.
 */
export const scimMemberEntryKind = defineKind({
  table: 'scim_members',
  fields: { member: value<{ groupId: string; userId: string; path: string }>() },
  columns: { group_id: ({ member }) => member.groupId, user_id: ({ member }) => member.userId },
});

export type ScimUser = RecordOf<typeof scimUserKind>;
export type ScimGroup = RecordOf<typeof scimGroupKind>;
export type ScimMemberEntry = RecordOf<typeof scimMemberEntryKind>['member'];
