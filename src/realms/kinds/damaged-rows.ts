/**
 * Rows that a migration could not read. Their realm is neither served nor declared while it has any: without a role,
 * a client or its delegate, it could let in someone whom it should keep out.
 */
import type { RealmStore } from '../../store/realm-store.js';
import { value } from '../../store/records/fields.js';
import { defineKind } from '../../store/records/kind.js';
import { Transaction } from '../../store/transaction.js';

const MAX_NAMED = 10;

/** The id is the old row's table, a slash and its id. These stay at their site, since another's copy may be whole. */
export const damagedRowKind = defineKind({ table: 'damaged_rows', fields: { text: value<string>() } });

/** Its message is for the operator. A request gets a plain 500. */
export class DamagedRealm extends Error {}

export async function isDamaged(transaction: Transaction): Promise<boolean> {
  return (await transaction.findStored(damagedRowKind, { limit: 1 })).length > 0;
}

export async function requireUndamaged(source: RealmStore | Transaction): Promise<void> {
  const query = { limit: MAX_NAMED };
  const rows = await (source instanceof Transaction
    ? source.findStored(damagedRowKind, query)
    : source.find(damagedRowKind, query));
  if (rows.length === 0) return;
  const ids = rows.map(({ id }) => id).join(', ');
  throw new DamagedRealm(
    `The realm ${source.realm} is closed, since a migration could not read ${ids}. See "ballast realm reopen --help".`,
  );
}
