/** What a listing asks for: as SQL over the index, and as a test of one record. */

import { type Sql, sql } from '../engines/sql.js';
import { LAST_CHARACTER } from '../queries/page.js';
import type { Fields, Kind, View } from '../records/kind.js';
import { bucketsOf, storedPhrase, storedTerm } from './entries.js';

/** A record must meet them all. */
export interface Criteria {
  /** If every term matches very many records, the first one drives the query. So put the rarest first. */
  terms?: readonly string[] | undefined;
  /** The start of one of the record's phrases. */
  prefix?: string | undefined;
}

/** One term, or the prefix. Each part is a condition on an entry. */
export interface Criterion {
  /** Its own entries, as a range of the primary key. */
  inRange: Sql;
  /** Its own entries and maybe others, in the order of the listing. */
  inBucket: Sql;
  /** Tells its own entries from the others. */
  isOwn: Sql;
  /** Its entries for the record that `hit` names. */
  ofHit: Sql;
}

function termCriterion(term: string): Criterion {
  const stored = storedTerm(term);
  const isOwn = sql`term = ${stored}`;
  return { inRange: isOwn, inBucket: sql`bucket = ${stored}`, isOwn, ofHit: sql`${isOwn} AND id = hit.id` };
}

function prefixCriterion(prefix: string): Criterion {
  const stored = storedPhrase(prefix);
  const { bucket, wideBucket } = bucketsOf(stored);
  const inBucket = bucket === null ? sql`wide_bucket = ${wideBucket}` : sql`bucket = ${bucket}`;
  const range = sql`BETWEEN ${stored} AND ${stored + LAST_CHARACTER}`;
  // The concatenation hides the primary key's range from the planner, and only the bucket's index gives the order.
  const isOwn = sql`term || '' ${range}`;
  const ofHit = sql`${inBucket} AND place = hit.place AND id BETWEEN hit.id AND hit.id AND ${isOwn} ORDER BY id`;
  return { inRange: sql`term ${range}`, inBucket, isOwn, ofHit };
}

export function eachCriterion({ terms = [], prefix }: Criteria): Criterion[] {
  return [...(prefix ? [prefixCriterion(prefix)] : []), ...terms.map(termCriterion)];
}

/** Tests one record in memory, with the result that the index would give. */
export function meets<Own extends Fields>(kind: Kind<Own>, record: View<Own>, criteria: Criteria): boolean {
  const { terms = [], prefix } = criteria;
  const held = new Set(terms.length > 0 ? kind.terms?.(record) : []);
  if (!terms.every((term) => held.has(term))) return false;
  if (!prefix) return true;
  const start = storedPhrase(prefix);
  return [...(kind.phrases?.(record) ?? [])].some((phrase) => storedPhrase(phrase).startsWith(start));
}
