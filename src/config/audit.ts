import { z } from 'zod';
import { publicOnly } from './outbound.js';
import type { AnyDefinition } from './resources/definition.js';
import { STANDALONE } from './resources/standalone.js';
import { trustedUrl } from './urls.js';

/** All but the types that a resource's definition gives. */
const FIXED_TYPES = [
  'login.succeeded',
  'login.failed',
  'login.unavailable',
  'login.single_sign_on',
  'login.device_approved',
  'session.logout',
  'session.ended',
  'session.token_revoked',
  'session.token_reused',
  'user.created',
  'user.updated',
  'user.deleted',
  'user.signed_out',
  'user.unlocked',
  'user.actions_mailed',
  'user.claim_withheld',
  'credential.password_changed',
  'credential.factor_added',
  'credential.factor_renamed',
  'credential.factor_removed',
  'credential.provider_linked',
  'credential.provider_unlinked',
  'consent.given',
  'consent.withdrawn',
  'client.refused',
  'key.created',
  'key.withdrawn',
  'key.deleted',
  'realm.created',
  'realm.updated',
  'realm.deleted',
  'realm.imported',
  'realm.signed_out',
  'conflict.resolved',
  'merge.session_ended',
  'merge.code_spent_twice',
  'merge.factors_voided',
  'merge.user_disabled',
  'merge.user_deleted',
  'merge.user_signed_out',
  'merge.client_signed_out',
  'merge.realm_signed_out',
] as const;

const VERBS = ['created', 'updated', 'renamed', 'deleted'] as const;

type Verb = (typeof VERBS)[number];

export type EventType = (typeof FIXED_TYPES)[number] | `${string}.${Verb}`;

/** Such as `role.renamed`. */
export function resourceEventType({ noun }: Pick<AnyDefinition, 'noun'>, verb: Verb): EventType {
  return `${noun.replaceAll(' ', '_')}.${verb}`;
}

function eventTypesOf(definition: AnyDefinition): EventType[] {
  const verbs = VERBS.filter((verb) => verb !== 'renamed' || definition.canRename);
  return verbs.map((verb) => resourceEventType(definition, verb));
}

export const EVENT_TYPES: EventType[] = [...FIXED_TYPES, ...(STANDALONE as AnyDefinition[]).flatMap(eventTypesOf)];

/** The types that a pattern stands for. */
export function typesOf(pattern: string): EventType[] {
  return EVENT_TYPES.filter((type) => pattern === type || pattern === type.replace(/\..*/, '.*'));
}

export const eventPattern = z
  .string()
  .refine((pattern) => typesOf(pattern).length > 0, 'must be a type of event, such as login.failed, or login.*')
  .describe('A type, such as `login.failed`, or a family, such as `login.*`.');

export const webhookName = z
  .string()
  .regex(/^[A-Za-z\d][\w-]{0,62}$/, 'is up to 63 letters, digits, dashes and underscores');

const KEY_PREFIX = 'whsec_';

/** Standard Webhooks writes a key as `whsec_` and base64. Any other text is itself the key. */
export function signingKeyOf(secret: string): Buffer {
  return secret.startsWith(KEY_PREFIX) ? Buffer.from(secret.slice(KEY_PREFIX.length), 'base64') : Buffer.from(secret);
}

const signingSecret = z
  .string()
  .min(32)
  .max(1024)
  .refine(
    (secret) => !secret.startsWith(KEY_PREFIX) || z.base64().safeParse(secret.slice(KEY_PREFIX.length)).success,
    `must go on in base64 after ${KEY_PREFIX}`,
  );

export const webhookSchema = z.strictObject({
  url: trustedUrl.describe('Gets each event by POST.'),
  secret: signingSecret.describe('Signs each delivery: `whsec_` and a key in base64, or else any text.'),
  events: z.array(eventPattern).min(1).max(100).optional().describe('The types that it gets. Left out: all.'),
  publicOnly,
});

export type Webhook = z.output<typeof webhookSchema>;
