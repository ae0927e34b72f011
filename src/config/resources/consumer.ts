import { z } from 'zod';
import { type Quota, quota } from '../route.js';
import { roleId } from '../user.js';
import { toggle } from '../values.js';
import { defineResource } from './definition.js';

export interface ConsumerSettings {
  enabled: boolean;
  roles: string[];
  rateLimit?: Quota | undefined;
  createdAt: number;
}

export const consumerName = z
  .string()
  .regex(/^[A-Za-z\d][\w.-]{0,99}$/, 'is up to 100 letters, digits, dots, dashes and underscores');

export const consumerSchema = z
  .strictObject({ enabled: toggle, roles: z.array(roleId).max(100), rateLimit: quota.nullable() })
  .partial();

/** A program that calls the gateway with an API key. Only the API makes one, since it shows the key once. */
export const consumerResource = defineResource({
  kind: 'consumers',
  noun: 'consumer',
  name: consumerName,
  schema: consumerSchema as z.ZodType as z.ZodType<ConsumerSettings>,
  // Every gateway holds them all.
  limit: 10_000,
  isLoadedOnDemand: true,
  references: [{ at: 'roles', to: 'roles', allowsDeletion: true }],
  whenUndeclared: 'keep',
  merge: {
    // After concurrent edits, the consumer keeps only the roles that it has at every site.
    amend: (winner, all) => ({
      ...winner,
      roles: winner.roles?.filter((role) => all.every((other) => other?.roles?.includes(role))) ?? [],
    }),
  },
  inForce: ({ enabled, roles, rateLimit }) => ({
    enabled,
    roles: roles?.length ? roles.toSorted() : undefined,
    rateLimit,
  }),
});
