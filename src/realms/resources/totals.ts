/** Keeps count of a realm's resources, so that checking a limit reads one record. */

import { hash } from 'node:crypto';
import { endOfSlice } from '../../queues/time-slice.js';
import type { Transaction } from '../../store/transaction.js';
import { realmKind } from '../kinds/realm-record.js';
import { kindIn, type ResourceRecord, resourceKind, type Totals, totalsKind } from '../kinds/resources.js';

const ID = 'totals';
const CHECKSUM_BYTES = 6;
const CHECKSUM_RANGE = 2 ** (8 * CHECKSUM_BYTES);

const found = new WeakMap<Transaction, Totals>();

function count(totals: Totals, record: ResourceRecord | undefined, sign: 1 | -1): void {
  if (!record) return;
  const [kind, text] = [kindIn(record.id), JSON.stringify(record)];
  totals.counts[kind] = (totals.counts[kind] ?? 0) + sign;
  totals.bytes += sign * text.length;
  const digest = hash('sha256', text, 'buffer').readUIntBE(0, CHECKSUM_BYTES);
  totals.checksum = (totals.checksum + sign * digest + CHECKSUM_RANGE) % CHECKSUM_RANGE;
}

export function totalsOf(records: ResourceRecord[]): Totals {
  const totals: Totals = { counts: {}, bytes: 0, checksum: 0 };
  for (const record of records) count(totals, record, 1);
  return totals;
}

/**
 * Without the transaction's changes. A transaction that checks a rule across resources calls this first: if another
 * changes any resource meanwhile, the first then runs again, and is checked against that change.
 */
export async function readTotals(transaction: Transaction): Promise<Totals> {
  const totals =
    found.get(transaction) ??
    (await transaction.get(totalsKind, ID))?.totals ??
    totalsOf(await transaction.findStored(resourceKind));
  found.set(transaction, totals);
  return totals;
}

export async function totalsAfter(transaction: Transaction): Promise<Totals> {
  const totals = structuredClone(await readTotals(transaction));
  for (const { before, after } of transaction.changes(resourceKind)) {
    count(totals, before, -1);
    count(totals, after, 1);
    await endOfSlice();
  }
  return totals;
}

/** Runs just before each commit and each merge, so that no writer can forget it. */
export async function keepTotals(transaction: Transaction): Promise<void> {
  if (!transaction.hasChanged(resourceKind) && !transaction.hasChanged(realmKind)) return;
  await transaction.patch(totalsKind, ID, { totals: await totalsAfter(transaction) });
}
