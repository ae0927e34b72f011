import { type Field, flag, maximum } from './fields.js';
import type { Stamp } from './register.js';

export type Fields = Record<string, Field>;

/** Every record has these. An `expiresAt` of 0 means never. */
export const CORE_FIELDS = { expiresAt: maximum(), deleted: flag() };

/** A record as code reads it. */
export type View<Own extends Fields> = { readonly id: string; readonly expiresAt: number } & {
  readonly [Name in keyof Own]: ReturnType<Own[Name]['read']>;
};

/** A change to named fields. One that is left out, or `undefined`, stays as it is. */
export type Patch<Own extends Fields> = { expiresAt?: number } & {
  [Name in keyof Own]?: Parameters<Own[Name]['write']>[1];
};

/**
 * A record as it is stored. `released` marks a tombstone whose id is free again. `lives` counts how often the record was
 * revived, so that a tombstone ends only its own life.
 */
export type State = { expiresAt?: number; deleted?: true; released?: true; lives?: number } & Record<string, unknown>;

export interface Kind<Own extends Fields = Fields, Column extends string = string> {
  readonly table: string;
  readonly fields: Own;
  /**
   * Whether a cache or a gateway holds such records, so that a write must wake the journal's readers.
   * With `changes`, a new record can wait for their next poll.
   */
  readonly announced?: true | 'changes';
  /** The fields whose conflicts an operator sees. Those of the others settle by themselves. */
  readonly listsConflicts?: readonly string[];
  /** The indexed columns that the migrations gave the table, and how each is filled. */
  readonly columns?: Record<Column, (record: View<Own>) => string | undefined>;
  /** Columns that an earlier release filled. Each write clears them, so that they keep nothing that was deleted. */
  readonly retiredColumns?: readonly string[];
  /** What a query's `term` finds a record by. Any text may be one. They must follow from the record alone. */
  terms?(record: View<Own>): Iterable<string>;
  /** The column in whose order `list` gives records. One that has no value there is not listed. */
  readonly listedBy?: NoInfer<Column>;
  /** Texts by whose start `list` finds a record. They count only in a kind that has `terms` and `listedBy`. */
  phrases?(record: View<Own>): Iterable<string>;
}

/** A kind whose fields don't matter to the code at hand. */
export type AnyKind = Omit<Kind, 'columns' | 'terms' | 'phrases'> & {
  terms?(record: never): Iterable<string>;
  phrases?(record: never): Iterable<string>;
  readonly columns?: Record<string, (record: never) => string | undefined>;
};

export type RecordOf<Of> = Of extends Kind<infer Own, infer _Column> ? View<Own> : never;
export type PatchOf<Of> = Of extends Kind<infer Own, infer _Column> ? Patch<Own> : never;

export function defineKind<Own extends Fields, Column extends string = never>(
  kind: Kind<Own, Column> & { listsConflicts?: readonly NoInfer<keyof Own>[] },
): Kind<Own, Column> {
  return kind;
}

export function viewOf<Own extends Fields>(fields: Own, id: string, state: State): View<Own> {
  const view: Record<string, unknown> = { id, expiresAt: state.expiresAt ?? 0 };
  for (const name in fields) view[name] = (fields[name] as Field).read(state[name]);
  return view as View<Own>;
}

export function applyPatch(fields: Fields, state: State, patch: Record<string, unknown>, stamp: Stamp): State {
  const next = { ...state };
  for (const group of [fields, CORE_FIELDS] as Fields[]) {
    for (const name in group) {
      if (patch[name] !== undefined) next[name] = (group[name] as Field).write(state[name], patch[name], stamp);
    }
  }
  return next;
}

/** Whether a deletion erases the field. Counters, maximums and flags only grow, and stay in the tombstone. */
export function isContent(field: Field | undefined): boolean {
  return field?.sort === 'value' || field?.sort === 'set';
}

/** What is left of a deleted record: its contents go, and whatever only ever grows stays. */
export function tombstoneOf(fields: Fields, state: State): State {
  const kept = Object.entries(state).filter(([name]) => !isContent(fields[name]));
  return { ...Object.fromEntries(kept), deleted: true };
}

export function isExpired(state: State, now: number): boolean {
  return (state.expiresAt || Number.POSITIVE_INFINITY) <= now;
}
