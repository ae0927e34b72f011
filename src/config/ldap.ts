import { FilterParser } from 'ldapts';
import { z } from 'zod';
import { callSettings, checkEncryption, endpoints, publicOnly } from './outbound.js';
import { groupPath, MAX_ATTRIBUTES } from './user.js';
import { DAY, duration, HOUR, MINUTE, name, SECOND, toggle } from './values.js';

const VENDOR_DEFAULTS = {
  generic: {
    userFilter: '(objectClass=person)',
    groupFilter: '(|(member={dn})(uniqueMember={dn}))',
    id: 'entryUUID',
    username: 'uid',
  },
  'active-directory': {
    userFilter: '(&(objectCategory=person)(objectClass=user))',
    // LDAP_MATCHING_RULE_IN_CHAIN, which follows nested groups.
    groupFilter: '(member:1.2.840.113556.1.4.1941:={dn})',
    id: 'objectGUID',
    username: 'sAMAccountName',
  },
};

const PLACEHOLDER = /\{\w*\}/g;
const SECRET_ATTRIBUTE = /passw|pwd|secret|credential|nthash|pkcs12|krb.*key/i;

const text = z.string().trim().min(1).max(4096);

const dn = text
  .regex(/^[a-z][\w.-]*\s*=/i, 'must be a DN, such as ou=people,dc=example,dc=com')
  .regex(/^[^*]*$/, 'names one entry, and is no pattern; write a star in its name as \\2a');

const groupPaths = z.record(name, groupPath).superRefine((paths, context) => {
  for (const group of Object.keys(paths).filter((key) => /(?<!\\)\*/.test(key))) {
    const message = 'names one group, and is no pattern; use under and filter, or write a star in its name as \\*';
    context.addIssue({ code: 'custom', path: [group], message });
  }
});

/** A group's key in `groups.paths`. */
export function pathKey(group: string): string {
  return group.replaceAll('*', '\\*');
}

export const attribute = z
  .string()
  .regex(/^[a-z][\w-]{0,99}$/i, 'must be the name of an attribute')
  .refine((type) => !SECRET_ATTRIBUTE.test(type), 'may hold a password or a key, which Ballast never stores');

function isFilter(filter: string): boolean {
  try {
    FilterParser.parseString(filter);
  } catch {
    return false;
  }
  // The parser forgives missing parentheses, and filters are joined as text.
  return filter.startsWith('(') && filter.split('(').length === filter.split(')').length;
}

const filter = text
  .refine(isFilter, 'must be an LDAP filter in parentheses, such as (objectClass=person)')
  // The parser would take each such byte for a character of its own.
  .refine((given) => !/\\[89a-f]/i.test(given), 'must have characters outside ASCII as they are, not escaped');

function placeholdersIn(template: string): string[] {
  return template.match(PLACEHOLDER) ?? [];
}

const userFilter = filter.refine(
  (given) => placeholdersIn(given).length === 0,
  'takes no placeholder; Ballast adds the match on attributes.username',
);

const groupFilter = filter.refine((given) => {
  const used = placeholdersIn(given);
  return used.length > 0 && used.every((placeholder) => ['{dn}', '{username}'].includes(placeholder));
}, 'must contain {dn} or {username}, and no other placeholder');

const bindTemplate = text.regex(
  /^(\{username\}@[\w.-]+|[a-z][\w-]*=\{username\},[^{}]+)$/i,
  'must be like uid={username},ou=people,dc=example,dc=com or {username}@example.com',
);

const attributes = z
  .object({
    id: attribute.optional().describe('Never changes and is never reused. Left out: `entryUUID`, or `objectGUID`.'),
    username: attribute.optional().describe('Left out: `uid`, or `sAMAccountName`.'),
    email: attribute.default('mail').describe('The email address.'),
    firstName: attribute.default('givenName').describe('The first name.'),
    lastName: attribute.default('sn').describe('The last name.'),
  })
  .catchall(attribute)
  .refine((all) => Object.keys(all).length <= MAX_ATTRIBUTES, `must have at most ${MAX_ATTRIBUTES} names`)
  .refine((all) => Object.keys(all).every((key) => name.safeParse(key).success), 'has a key that is not a name');

const membershipSearch = {
  baseDn: dn.describe('Groups are searched for below this entry.'),
  filter: groupFilter.optional().describe("Finds a user's groups by `{dn}` or `{username}`. Left out: by `vendor`."),
};

const groups = z.strictObject({
  ...membershipSearch,
  name: attribute.default('cn').describe('The attribute that names the group in Ballast.'),
  under: groupPath.optional().describe('The group in Ballast that they lie below. Left out: they are at the top.'),
  paths: groupPaths.optional().describe('The paths in Ballast of those that lie elsewhere, by name.'),
});

const roles = z.strictObject({
  ...membershipSearch,
  name: attribute.default('cn').describe('The attribute that names the role in Ballast.'),
  client: name.optional().describe('The client whose roles they are. Left out: realm roles.'),
});

const stated = z.strictObject({
  type: z.literal('ldap').describe('An LDAP directory, or Active Directory.'),
  vendor: z.enum(['generic', 'active-directory']).default('generic').describe('Picks the defaults of other keys.'),
  endpoints: endpoints(['ldap', 'ldaps']).describe('Replicas of one directory. A call goes to the least busy.'),
  startTls: toggle.default(false).describe('Requires StartTLS on `ldap://` endpoints.'),
  bindDn: text.optional().describe('The service account that searches for users.'),
  bindPassword: z.string().min(1).max(1024).optional().describe('Its password.'),
  bindTemplate: bindTemplate.optional().describe('A DN with `{username}`, or `{username}@domain`, to bind users as.'),
  baseDn: dn.describe('Users are searched for below this entry.'),
  scope: z.enum(['sub', 'one']).optional().describe('`one` searches only directly below `baseDn`. Left out: `sub`.'),
  userFilter: userFilter.optional().describe('The entries that may sign in. Left out: every person.'),
  attributes: attributes.prefault({}).describe('Where fields are read from. Any further key becomes a user attribute.'),
  groups: groups.optional().describe("Where a user's groups are found. Left out: the directory gives none."),
  roles: z.array(roles).max(10).optional().describe('Searches for groups that stand for roles of the same name.'),
  recheck: duration(SECOND, 30 * DAY)
    .optional()
    .describe('How often signed-in users are looked up: 5m. With no `bindDn`, the longest session instead: 8h.'),
  ...callSettings,
  publicOnly,
});

export type LdapDelegate = z.output<typeof stated>;

/** Whether a bind template gives a userPrincipalName, and not a DN. */
export function isPrincipalTemplate(template: string): boolean {
  return template.startsWith('{username}@');
}

function isBelow(entry: string, base: string): boolean {
  const bare = (given: string): string => given.toLowerCase().replaceAll(' ', '');
  return bare(entry).endsWith(`,${bare(base)}`);
}

export const ldapDelegate = stated.superRefine((delegate, context) => {
  const refuse = (path: PropertyKey[], message: string): void => context.addIssue({ code: 'custom', path, message });
  const { bindDn, bindPassword, bindTemplate: template, baseDn, startTls } = delegate;
  checkEncryption(delegate, (url) => url.protocol === 'ldaps:' || startTls, context);
  for (const [index, url] of delegate.endpoints.map((endpoint) => URL.parse(endpoint)).entries()) {
    if (url && (url.pathname.length > 1 || url.search)) refuse(['endpoints', index], 'takes no path; use baseDn');
  }
  if (bindDn === undefined && template === undefined) refuse([], 'needs bindDn and bindPassword, or bindTemplate');
  else if ((bindDn === undefined) !== (bindPassword === undefined)) refuse([], 'needs both bindDn and bindPassword');
  if (template === undefined) return;
  if (!template.includes('{username}')) refuse(['bindTemplate'], 'must contain {username}, in lower case');
  else if (template.includes('=') && !isBelow(template, baseDn)) refuse(['bindTemplate'], 'must lie below baseDn');
});

export function recheckInterval({ recheck, bindDn }: LdapDelegate): number {
  return recheck ?? (bindDn === undefined ? 8 * HOUR : 5 * MINUTE);
}

/** How a directory is laid out: what the file states, over its vendor's defaults. */
export interface Layout {
  baseDn: string;
  userFilter: string;
  fields: Record<'id' | 'username' | 'email' | 'firstName' | 'lastName', string>;
  /** The directory's attribute for each further user attribute. */
  further: Record<string, string>;
  groups: (z.output<typeof groups> & { filter: string }) | undefined;
  roles: (z.output<typeof roles> & { filter: string })[];
}

export function layoutOf(settings: LdapDelegate): Layout {
  const defaults = VENDOR_DEFAULTS[settings.vendor];
  const {
    id = defaults.id,
    username = defaults.username,
    email,
    firstName,
    lastName,
    ...further
  } = settings.attributes;
  return {
    baseDn: settings.baseDn,
    userFilter: settings.userFilter ?? defaults.userFilter,
    fields: { id, username, email, firstName, lastName },
    further,
    groups: settings.groups && { ...settings.groups, filter: settings.groups.filter ?? defaults.groupFilter },
    roles: (settings.roles ?? []).map((search) => ({ ...search, filter: search.filter ?? defaults.groupFilter })),
  };
}
