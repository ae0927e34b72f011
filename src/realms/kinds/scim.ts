/** What a directory has provisioned over SCIM. */
import { normalizeName } from '../../config/user.js';
import { maximum, value } from '../../store/records/fields.js';
import { defineKind, type RecordOf } from '../../store/records/kind.js';

export const ENTERPRISE_USER = 'urn:ietf:params:scim:schemas:extension:enterprise:2.0:User';

/** A user as the directory wrote them, since it compares what it reads back with that. Only what counts here is named. */
export type ScimProfile = {
  userName: string;
  externalId?: string | undefined;
  name?: { givenName?: string | undefined; familyName?: string | undefined };
  emails?: { value?: string; type?: string; primary?: boolean }[] | undefined;
  title?: string;
  /** Set while the directory has removed `active`. Otherwise that is read off the account. */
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
    /** Set if SCIM made the account, and did not find it here. */
    isOwn: value<true | undefined>(),
    /** Set if the account is disabled on the directory's word alone. */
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
    /** The key of the realm's group that its members are in. It never changes, so a new name brings no other roles. */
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

/** One record for each, so that a change costs the same in a group of any size. The id joins the two. */
export const scimMemberKind = defineKind({
  table: 'scim_members',
  fields: { member: value<{ groupId: string; userId: string; path: string }>() },
  columns: { group_id: ({ member }) => member.groupId, user_id: ({ member }) => member.userId },
});

export type ScimUser = RecordOf<typeof scimUserKind>;
export type ScimGroup = RecordOf<typeof scimGroupKind>;
export type ScimMember = RecordOf<typeof scimMemberKind>['member'];
