import { z } from 'zod';
import { normalizeText } from './unicode.js';
import { label, name, toggle } from './values.js';

export const MAX_PASSWORD_LENGTH = 1024;
export const MAX_MEMBERSHIPS = 5000;
export const MAX_ATTRIBUTES = 200;
export const MAX_ATTRIBUTE_VALUES = 1000;
export const MAX_ATTRIBUTE_LENGTH = 8192;

/** Something that a realm may lack, and that some required actions cannot be taken without. */
export type Prerequisite = 'terms' | 'mail' | 'passkeys';

/**
 * The steps of a login that an admin can require of a user, under Keycloak's names. The file, the API and the import
 * check them against this, without loading a page. The compiler demands a step for each in `login/steps/steps.ts`.
 */
const REQUIRED_ACTIONS = {
  TERMS_AND_CONDITIONS: { needs: 'terms' },
  VERIFY_EMAIL: { needs: 'mail' },
  UPDATE_PASSWORD: {},
  UPDATE_PROFILE: {},
  UPDATE_EMAIL: { needs: 'mail' },
  CONFIGURE_TOTP: {},
  'webauthn-register': { needs: 'passkeys' },
  'webauthn-register-passwordless': { needs: 'passkeys' },
  CONFIGURE_RECOVERY_AUTHN_CODES: {},
} satisfies Record<string, { needs?: Prerequisite }>;

export type Action = keyof typeof REQUIRED_ACTIONS;

export const ACTIONS = Object.keys(REQUIRED_ACTIONS) as Action[];

export function prerequisiteOf(action: Action): Prerequisite | undefined {
  const { needs }: { needs?: Prerequisite } = REQUIRED_ACTIONS[action];
  return needs;
}

/** The form in which usernames and email addresses are stored and compared. */
export function normalizeName(text: string): string {
  return normalizeText(normalizeText(text).toLowerCase()).trim();
}

export const username = z.string().transform(normalizeName).pipe(name);

export const email = username
  .pipe(z.string().regex(/^[^\s@]+@[^\s@]+$/, 'must be an email address'))
  .meta({ pattern: '\\S@\\S' });

/** A realm role's name, or `client:role`. */
export const roleId = z.string().trim().min(1).max(511);

export const groupPath = z
  .string()
  .transform((text) => text.replace(/^\//, ''))
  .pipe(name.regex(/^[^/]+(\/[^/]+)*$/, 'must be names with single slashes between them'));

const attributeValue = z.string().max(MAX_ATTRIBUTE_LENGTH);

export const attribute = z.union(
  [attributeValue.transform((text) => [text]), z.array(attributeValue).max(MAX_ATTRIBUTE_VALUES)],
  `must be text of up to ${MAX_ATTRIBUTE_LENGTH} characters, or a list of up to ${MAX_ATTRIBUTE_VALUES} such texts`,
);

const attributes = z
  .record(name, attribute)
  .refine((all) => Object.keys(all).length <= MAX_ATTRIBUTES, `must have at most ${MAX_ATTRIBUTES} names`);

/** A new user, as both the file and the management API write one. */
export const userSchema = z.strictObject({
  username: username.describe('Signs in, in any letter case.'),
  email: email.optional().describe('Signs in too.'),
  emailVerified: toggle.optional().meta({
    default: true,
    description: 'Whether the address is known to be theirs. The gateway sends only verified addresses.',
  }),
  firstName: label.optional().describe('The `given_name` claim.'),
  lastName: label.optional().describe('The `family_name` claim.'),
  password: z.string().min(1).max(MAX_PASSWORD_LENGTH).optional().describe('Stored as an Argon2id hash.'),
  enabled: toggle.optional().meta({ default: true, description: 'Whether the user may sign in.' }),
  roles: z.array(roleId).max(MAX_MEMBERSHIPS).optional().describe("Realm roles, and clients' roles as `client:role`."),
  groups: z.array(groupPath).max(MAX_MEMBERSHIPS).optional().describe('Paths of groups.'),
  requiredActions: z
    .array(z.enum(ACTIONS))
    .max(20)
    .optional()
    .describe('What the user must do at the next login. `UPDATE_PASSWORD` makes the password a temporary one.'),
  attributes: attributes.optional().describe('Fields of your own, each text or a list of text.'),
});

/** Where a user names resources, as a resource's definition says it. */
export const USER_REFERENCES = { references: ['roles', 'groups'].map((kind) => ({ at: kind, to: kind })) };

export type NewUser = z.output<typeof userSchema>;
