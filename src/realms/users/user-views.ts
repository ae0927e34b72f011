/** A user's records as the API and their own download show them: with no hash, seed or key. */
import { z } from 'zod';
import { timestamp } from '../../config/values.js';
import { FACTOR_TYPES, rulesOf } from '../credentials/factor-types.js';
import type { Factor, FederatedIdentity, User } from '../kinds/users.js';
import type { Realm } from '../realm.js';

const [time, texts, optionalText] = [z.iso.datetime(), z.array(z.string()), z.string().nullable()];

export const userView = z.object({
  id: z.string(),
  username: z.string(),
  email: optionalText,
  emailVerified: z.boolean(),
  firstName: optionalText,
  lastName: optionalText,
  enabled: z.boolean(),
  roles: texts,
  groups: texts,
  attributes: z.record(z.string(), texts),
  secondFactors: texts.describe('What an import found and Ballast cannot check. Any keeps the user out.'),
  requiredActions: texts,
  delegated: z.boolean().describe("Whether the realm's own server checks the password."),
  passwordAlgorithm: optionalText,
  createdAt: time,
});

export const federatedIdentityView = z.object({
  provider: z.string(),
  subject: z.string(),
  username: optionalText,
  linkedAt: time,
});

export const factorView = z.object({
  id: z.string(),
  type: z.enum(FACTOR_TYPES),
  label: optionalText,
  createdAt: time,
  lastUsedAt: time.nullable(),
  passwordless: z.boolean().optional(),
  unused: z.int().optional(),
});

export function showUser({ roleGraph }: Realm, user: User): z.output<typeof userView> {
  return {
    id: user.id,
    username: user.username,
    email: user.email?.address ?? null,
    emailVerified: user.email?.verified ?? false,
    firstName: user.firstName ?? null,
    lastName: user.lastName ?? null,
    enabled: user.enabled,
    roles: roleGraph.rolesOf(user).sort(),
    groups: roleGraph.groupsOf(user).sort(),
    attributes: user.attributes ?? {},
    secondFactors: user.secondFactors,
    requiredActions: user.requiredActions,
    delegated: user.delegated !== undefined,
    passwordAlgorithm: user.password?.scheme.algorithm ?? null,
    createdAt: timestamp(user.createdAt),
  };
}

export function showFederatedIdentity({
  identity,
  linkedAt,
}: FederatedIdentity): z.output<typeof federatedIdentityView> {
  const { alias, subject, username = null } = identity;
  return { provider: alias, subject, username, linkedAt: timestamp(linkedAt) };
}

export function showFactor(factor: Factor): z.output<typeof factorView> {
  const { id, credential, label, createdAt, lastUsedAt } = factor;
  return {
    id,
    type: credential.type,
    label: label ?? null,
    createdAt: timestamp(createdAt),
    lastUsedAt: lastUsedAt ? timestamp(lastUsedAt) : null,
    ...rulesOf(factor).details?.(factor),
  };
}
