/**
 * The rows of the table `terms`, an inverted index: one entry for each term and each phrase of each live record.
 * Entries follow from the record alone, so they are never replicated or backed up, and are found again for removal
 * by working them out from the record's former state.
 */
import { digest } from '../../crypto/secret.js';
import { batchesOf } from '../../queues/batches.js';
import type { Statement } from '../engines/engine.js';
import { type Sql, sql } from '../engines/sql.js';
import { type AnyKind, type State, viewOf } from '../records/kind.js';

/** PostgreSQL's index rows hold 2,704 bytes, of which a realm's name may take 400 and a record's id 2,048. */
const MAX_TERM_BYTES = 128;
/** Only the first 64 characters of a phrase count. */
const PHRASE_START = /^.{0,64}/su;
const UNSTORABLE = /[\0\p{Cs}]/gu;
const ENTRIES_PER_STATEMENT = 2000;

/** A stored term begins with one of these, so that the three sorts never meet. */
const [TERM, DIGEST, PHRASE] = ['=', '#', '~'];

type Entry = [realm: string, table: string, term: string, id: string, place: string];

/** A record that changes. A state is missing where there is no row. */
export interface Transition {
  kind: AnyKind;
  id: string;
  before?: State | undefined;
  after?: State | undefined;
}

/** A damaged record has no terms. Reading it by id reports the damage, which must not stop work on all the others. */
export function readableState(fields: string): State | undefined {
  try {
    return JSON.parse(fields);
  } catch {
    return undefined;
  }
}

export function storedTerm(term: string): string {
  const isPlain = Buffer.byteLength(term) <= MAX_TERM_BYTES && term.search(UNSTORABLE) < 0;
  // JSON keeps apart texts that differ only in broken Unicode.
  return isPlain ? TERM + term : DIGEST + digest(JSON.stringify(term));
}

export function storedPhrase(phrase: string): string {
  return PHRASE + PHRASE_START.exec(phrase)?.[0].replace(UNSTORABLE, '\uFFFD');
}

/**
 * Two further indexes keep each bucket's entries in the order in which records are listed. A term is its own bucket.
 * A phrase is in the bucket of its first three characters, and in the wide bucket of its first.
 */
export function bucketsOf(stored: string): { bucket: string | null; wideBucket: string | null } {
  if (!stored.startsWith(PHRASE)) return { bucket: stored, wideBucket: null };
  return { bucket: /^.{4}/su.exec(stored)?.[0] ?? null, wideBucket: /^.{2}/su.exec(stored)?.[0] ?? null };
}

/** A record that is not listed has the place '', and no phrases. */
function indexedOf(kind: AnyKind, id: string, state: State | undefined): { place: string; terms: Set<string> } {
  if (!state || state.deleted) return { place: '', terms: new Set() };
  const record = viewOf(kind.fields, id, state) as never;
  const place = (kind.listedBy && kind.columns?.[kind.listedBy]?.(record)) ?? '';
  const terms = new Set(Array.from(kind.terms?.(record) ?? [], storedTerm));
  if (place) for (const phrase of kind.phrases?.(record) ?? []) terms.add(storedPhrase(phrase));
  return { place, terms };
}

/**
 * What takes the index from the records' former states to their new ones. It must follow the statements that lock
 * those records. PostgreSQL runs it even in a commit that has lost a record, so additions come first and both are
 * sorted: otherwise the loser could deadlock with the winner.
 */
export class Reindexing {
  readonly #added: Entry[] = [];
  readonly #removed: Entry[] = [];

  constructor(private readonly realm: string) {}

  add({ kind, id, before, after }: Transition): void {
    if (!kind.terms || before === after) return;
    const { realm } = this;
    const [old, next] = [indexedOf(kind, id, before), indexedOf(kind, id, after)];
    const stays = (term: string): boolean => old.place === next.place && old.terms.has(term) && next.terms.has(term);
    for (const term of next.terms) if (!stays(term)) this.#added.push([realm, kind.table, term, id, next.place]);
    for (const term of old.terms) if (!stays(term)) this.#removed.push([realm, kind.table, term, id, old.place]);
  }

  statements(): Statement[] {
    return [...inBatches(this.#added).map(insertion), ...inBatches(this.#removed).map(removal)];
  }
}

export function reindexStatements(realm: string, transitions: Iterable<Transition>): Statement[] {
  const reindexing = new Reindexing(realm);
  for (const transition of transitions) reindexing.add(transition);
  return reindexing.statements();
}

function inBatches(entries: Entry[]): Entry[][] {
  entries.sort((first, second) => {
    const column = first.findIndex((text, index) => text !== second[index]);
    return (first[column] as string) < (second[column] as string) ? -1 : 1;
  });
  return [...batchesOf(entries, ENTRIES_PER_STATEMENT)];
}

/** Any number of rows as one parameter, each named `value`. Both engines spell this alike only for an object. */
export function jsonRows(rows: readonly unknown[]): Sql {
  return sql`json_each(${JSON.stringify({ ...rows })})`;
}

function insertion(entries: Entry[]): Statement {
  const rows = entries.map(([, table, term, id, place]) => {
    const { bucket, wideBucket } = bucketsOf(term);
    return place ? [table, term, id, place, bucket, wideBucket] : [table, term, id, place];
  });
  // Without a WHERE, SQLite would take the ON for a join's.
  return {
    sql: sql`INSERT INTO terms (realm, kind, term, id, place, bucket, wide_bucket)
      SELECT ${entries[0]?.[0]}, value->>0, value->>1, value->>2, value->>3, value->>4, value->>5
      FROM ${jsonRows(rows)} WHERE true ON CONFLICT DO NOTHING`,
  };
}

/**
 * The realm is part of each row. Given as a condition of its own, it would let PostgreSQL read all of a realm's entries
 * when its statistics take them for few. The limit tells it how many rows there are.
 */
function removal(entries: Entry[]): Statement {
  return {
    sql: sql`DELETE FROM terms WHERE (realm, kind, term, id, place) IN (
      SELECT value->>0, value->>1, value->>2, value->>3, value->>4 FROM ${jsonRows(entries)} LIMIT ${entries.length} + 0)`,
  };
}
