/** What the lists of roles and of groups share. */
import { z } from 'zod';
import { MAX_NAME_LENGTH } from '../../config/values.js';
import { Failure } from '../../telemetry/errors.js';
import { pagingQuery } from '../query.js';

const MAX_ITEMS = 10_000;

export const searchQuery = pagingQuery.extend({ search: z.string().trim().max(MAX_NAME_LENGTH).optional() });

/** A long list is refused, since Keycloak's replies cannot say that they were cut short. */
export function bounded<Item>(items: Item[]): Item[] {
  if (items.length <= MAX_ITEMS) return items;
  const message = `A list has at most ${MAX_ITEMS} roles or groups. Page through it with first and max.`;
  throw new Failure('invalid', 'list_too_long', message);
}
