/** What a `UserRepresentation` asks for. The import leaves out what it cannot carry, but here that refuses the call. */
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { MAX_MEMBERSHIPS, type NewUser, userSchema } from '../../config/user.js';
import { MAX_NAME_LENGTH } from '../../config/values.js';
import { Notices } from '../../keycloak/notices.js';
import { groupIdOf } from '../../keycloak/plan/groups.js';
import { carriedActions } from '../../keycloak/plan/required-actions.js';
import { planFactors } from '../../keycloak/plan/users/factors.js';
import { passwordOf, planPassword } from '../../keycloak/plan/users/passwords.js';
import { type ExportedCredential, USER_LISTS } from '../../keycloak/read/export-schema.js';
import { oneLine, text, texts } from '../../keycloak/read/export-values.js';
import { storedFactor } from '../../keycloak/write/factors.js';
import { badInput, parse } from '../../management/input.js';
import type { User } from '../../realms/kinds/users.js';
import type { Realm } from '../../realms/realm.js';
import { ON_HOLD } from '../../realms/users/checkpoints.js';
import { firstActions } from '../../realms/users/newcomers.js';
import type { Brought, UserChanges } from '../../realms/users/users.js';
import { representationOf } from '../body.js';
import { KeycloakError } from '../errors.js';
import { identityIn } from './federated-identities.js';

const MAX_CREDENTIALS = 100;
const MAX_IDENTITIES = 100;
/** With room for escaped slashes. */
const MAX_PATH_LENGTH = 2 * MAX_NAME_LENGTH;

const exported = USER_LISTS.users;

/** An export's user, where a list that is left out differs from an empty one. As in Keycloak, roles are ignored. */
export const sentUser = representationOf(
  'user',
  exported.omit({ realmRoles: true, clientRoles: true, applicationRoles: true }).extend({
    username: text.optional(),
    groups: z
      .array(text.pipe(z.string().max(MAX_PATH_LENGTH)))
      .max(MAX_MEMBERSHIPS)
      .default([]),
    attributes: z.record(z.string(), texts).optional(),
    requiredActions: exported.shape.requiredActions.unwrap().max(20).optional(),
    credentials: exported.shape.credentials.unwrap().max(MAX_CREDENTIALS).default([]),
    federatedIdentities: exported.shape.federatedIdentities.unwrap().max(MAX_IDENTITIES).default([]),
  }),
);

type SentUser = z.output<typeof sentUser>;

function refusal(field: string, message: string): Error {
  return badInput([{ path: [field], message }]);
}

function credentialsIn(
  { masterKey, name, store }: Realm,
  credentials: ExportedCredential[],
): Pick<Brought, 'passwordHash' | 'factors'> & { password?: string; isTemporary?: boolean } {
  const notices = new Notices();
  // A factor's id derives from its user's, and is never used again.
  const owner = { id: randomUUID(), username: '' };
  const { carried } = planFactors({ realm: {}, notices, now: store.now }, { credentials }, owner);
  const [leftOut] = notices.entries;
  if (leftOut) throw refusal('credentials', `cannot be stored (${leftOut.detail})`);
  const factors = carried.map((factor) => storedFactor(masterKey, name, factor));

  const sent = passwordOf({ credentials });
  if (!sent) return { factors };
  if (sent.value === '' && !sent.secretData && !sent.hashedSaltedValue)
    throw refusal('credentials', 'has an empty password');
  const planned = planPassword(sent);
  if ('missing' in planned) throw refusal('credentials', `has no password that can be stored (${planned.missing})`);
  const password = 'plain' in planned ? { password: planned.plain } : { passwordHash: planned.hash };
  return { factors, ...password, isTemporary: sent.temporary === true };
}

/** Keycloak drops blank values, so admin code clears an attribute by sending one. */
function attributesIn({ attributes = {} }: SentUser, current: User['attributes'] = {}): Record<string, string[]> {
  const filled = Object.entries(attributes).flatMap(([name, sent]): [string, string[]][] => {
    // An import may have brought blank ones, and sending those back must change nothing.
    if (isDeepStrictEqual(sent, current[name])) return [[name, sent]];
    const values = sent.filter((value) => value.trim() !== '');
    return values.length > 0 ? [[name, values]] : [];
  });
  return Object.fromEntries(filled);
}

function requireNoDirectory({ federationLink }: SentUser): void {
  if (federationLink) throw refusal('federationLink', "cannot be set: a directory's users arrive by signing in");
}

/** Apps with a sign-up form of their own show this error beside the field. */
function requireAddress(sent: string | undefined): void {
  if (!sent?.trim() || userSchema.shape.email.safeParse(sent).success) return;
  const wording = { field: 'email', errorMessage: 'error-invalid-email', params: ['email', oneLine(sent) ?? ''] };
  throw new KeycloakError(400, 'invalid_input', 'email: must be an email address', wording);
}

export function newUserIn(realm: Realm, sent: SentUser): { input: NewUser; brought: Brought } {
  if (!sent.username?.trim()) {
    throw new KeycloakError(400, 'invalid_input', 'A user needs a username.', { errorMessage: 'User name is missing' });
  }
  requireNoDirectory(sent);
  requireAddress(sent.email);
  const { password, isTemporary, ...credentials } = credentialsIn(realm, sent.credentials);
  const attributes = attributesIn(sent);
  const input = parse(userSchema, {
    username: sent.username,
    email: sent.email?.trim() || undefined,
    emailVerified: sent.emailVerified ?? false,
    firstName: sent.firstName || undefined,
    lastName: sent.lastName || undefined,
    enabled: sent.enabled ?? false,
    password,
    attributes: Object.keys(attributes).length > 0 ? attributes : undefined,
    requiredActions: carriedActions([
      ...(sent.requiredActions ?? []),
      ...(isTemporary ? ['UPDATE_PASSWORD'] : []),
      ...firstActions(realm),
    ]),
  });
  const identities = sent.federatedIdentities.map((link) => identityIn(link.identityProvider ?? '', link));
  const createdAt = sent.createdTimestamp;
  // Keycloak's paths allow more than the file's, such as two slashes in a row.
  const groups = sent.groups.map(groupIdOf);
  return { input: { ...input, groups }, brought: { ...credentials, identities, createdAt } };
}

/** A field that is sent as it is shown is not checked, so a value that an import brought is no fault. */
function changed(
  field: keyof NewUser,
  sent: string | undefined,
  current: string | undefined,
): string | null | undefined {
  if (sent === undefined || sent === (current ?? '')) return undefined;
  return sent.trim() === '' ? null : (parse(userSchema.partial(), { [field]: sent })[field] as string);
}

/** The attributes that are sent replace all others. */
function attributeChanges({ attributes: current = {} }: User, sent: SentUser): UserChanges['attributes'] {
  if (!sent.attributes) return undefined;
  const wanted = attributesIn(sent, current);
  const differing = Object.entries(wanted).filter(([name, values]) => !isDeepStrictEqual(values, current[name]));
  const dropped = Object.keys(current).filter((name) => !Object.hasOwn(wanted, name));
  if (differing.length + dropped.length === 0) return undefined;
  const { attributes } = parse(userSchema.partial(), { attributes: Object.fromEntries(differing) });
  return { ...Object.fromEntries(dropped.map((name) => [name, null])), ...attributes };
}

function actionChanges(user: User, sent: SentUser, isTemporary = false): string[] | undefined {
  if (!sent.requiredActions && !isTemporary) return undefined;
  // Code that is written for Keycloak knows nothing of a hold, and must not lift one by accident.
  const hold = user.requiredActions.filter((action) => action === ON_HOLD);
  const actions = [...(sent.requiredActions ?? user.requiredActions), ...hold];
  return carriedActions(isTemporary ? [...actions, 'UPDATE_PASSWORD'] : actions);
}

/** A credential as the API lists it, without its secret. */
function isSentBack({ factors }: User, { id = '', password }: ExportedCredential): boolean {
  return password ? Boolean(password.credentialData && !password.secretData && !password.value) : factors.includes(id);
}

function fieldChanges(user: User, sent: SentUser): UserChanges {
  const email = changed('email', sent.email, user.email?.address);
  const isNewAddress = email !== undefined && email !== user.email?.address;
  return {
    username: changed('username', sent.username, user.username) ?? undefined,
    email,
    emailVerified: sent.emailVerified ?? (isNewAddress ? false : undefined),
    firstName: changed('firstName', sent.firstName, user.firstName),
    lastName: changed('lastName', sent.lastName, user.lastName),
    enabled: sent.enabled === user.enabled ? undefined : sent.enabled,
    attributes: attributeChanges(user, sent),
  };
}

/** As in Keycloak, a PUT leaves groups and federated identities alone. */
export function changesIn(
  realm: Realm,
  user: User,
  sent: SentUser,
): { password: string | undefined; changesTo(before: User): UserChanges; brought: Brought } {
  requireNoDirectory(sent);
  const added = sent.credentials.filter((credential) => !isSentBack(user, credential));
  const { password, isTemporary, ...brought } = credentialsIn(realm, added);
  requireAddress(sent.email);
  const changesTo = (before: User): UserChanges => ({
    ...fieldChanges(before, sent),
    requiredActions: actionChanges(before, sent, isTemporary),
  });
  return { password, changesTo, brought };
}
