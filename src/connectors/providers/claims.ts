/** Reads what a provider says of a user in JSON. */
import type { IdentityProvider } from '../../config/identity-provider.js';
import type { Answer } from './provider.js';

export type Said = Record<string, unknown>;
export type ProfileClaims = IdentityProvider['profile'];

const MAX_DEPTH = 8;
const STANDARD = {
  id: 'sub',
  username: 'preferred_username',
  email: 'email',
  firstName: 'given_name',
  lastName: 'family_name',
};

function flatten(value: unknown, name: string, into: Map<string, string[]>, depth: number): void {
  if (value === null || depth > MAX_DEPTH) return;
  if (Array.isArray(value)) {
    for (const item of value) flatten(item, name, into, depth + 1);
  } else if (typeof value === 'object') {
    for (const [key, inner] of Object.entries(value)) flatten(inner, name ? `${name}.${key}` : key, into, depth + 1);
  } else if (value !== undefined && !isRounded(value)) {
    if (!into.has(name)) into.set(name, []);
    into.get(name)?.push(String(value));
  }
}

/** JSON rounds very long numbers, so two users' numeric ids could be read as the same one. */
function isRounded(value: unknown): boolean {
  return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

/** @param profile Where the fields are, if not in OpenID Connect's standard claims. */
export function answerFrom(said: Said, profile: ProfileClaims, refreshToken?: string): Answer {
  const claims = new Map<string, string[]>();
  flatten(said, '', claims, 0);
  const names = { ...STANDARD, ...profile };
  const first = (name: string): string | undefined => claims.get(name)?.[0] || undefined;
  const subject = first(names.id);
  if (subject === undefined || claims.get(names.id)?.length !== 1) {
    return { outcome: 'invalid', reason: `the claim ${names.id} does not hold one id; see profile.id` };
  }
  const email = first(names.email);
  const [givenName, ...familyNames] = first('name')?.trim().split(/\s+/) ?? [];
  const [firstName, lastName] = [first(names.firstName), first(names.lastName)];
  const hasParts = (firstName ?? lastName) !== undefined;
  const asserted = {
    subject,
    username: first(names.username),
    email,
    // `email_verified` applies only to the claim `email`, not to an address from another claim.
    emailVerified: first('email_verified') === 'true' && email === first('email'),
    firstName: hasParts ? firstName : givenName,
    lastName: hasParts ? lastName : familyNames.join(' ') || undefined,
    claims,
    refreshToken,
    authenticatedAt: typeof said.auth_time === 'number' ? said.auth_time * 1000 : undefined,
  };
  return { outcome: 'accepted', asserted };
}
