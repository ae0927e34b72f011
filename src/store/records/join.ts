/** Joins two copies of a record. It is pure: every site that has seen the same writes holds the same state. */
import { z } from 'zod';
import type { MergePolicy } from '../../config/sites.js';
import { type FieldConflict, flag, maximum } from './fields.js';
import { type AnyKind, CORE_FIELDS, type Fields, isContent, type State, tombstoneOf } from './kind.js';

const BOOKKEEPING: Fields = { ...CORE_FIELDS, released: flag(), lives: maximum() };
/** Like values and sets, these flags are taken only from the record's latest life. */
const OF_ONE_LIFE = ['deleted', 'released'];

export type RecordConflict = FieldConflict & { field: string };

/** A deletion beats every concurrent change. A record that was made anew afterwards beats the deletion. */
export function joinStates(own: Fields, ours: State, theirs: State, policy: MergePolicy): State {
  const fields = { ...own, ...BOOKKEEPING };
  const life = Math.max(ours.lives ?? 0, theirs.lives ?? 0);
  const ofThisLife = [ours, theirs].filter(({ lives = 0 }) => lives === life);
  const joined: State = {};
  // The fields keep the sender's order. If its copy has every change, both sites then store the same text, and a repair
  // can skip the record.
  for (const name of Object.keys({ ...theirs, ...ours })) {
    const field = fields[name];
    const copies = isContent(field) || OF_ONE_LIFE.includes(name) ? ofThisLife : [ours, theirs];
    const [first, second] = copies.map((copy) => copy[name]).filter((stored) => stored !== undefined);
    if (first !== undefined) joined[name] = field && second !== undefined ? field.join(first, second, policy) : first;
  }
  return joined.deleted ? tombstoneOf(own, joined) : joined;
}

/** What a copy from another site must look like. One with a field that is unknown here is from a newer release. */
export function stateSchema({ fields }: AnyKind): z.ZodType {
  const all = Object.entries({ ...fields, ...BOOKKEEPING });
  return z.strictObject(Object.fromEntries(all.map(([name, field]) => [name, field.schema().optional()])));
}

export function conflictsIn({ fields, listsConflicts = [] }: AnyKind, state: State): RecordConflict[] {
  return listsConflicts.flatMap((field) => {
    const conflicts = state[field] === undefined ? [] : (fields[field]?.conflicts?.(state[field]) ?? []);
    return conflicts.map((conflict) => ({ ...conflict, field }));
  });
}
