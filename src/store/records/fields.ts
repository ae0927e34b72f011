/**
 * The five sorts of field. Each is stored with enough history that two copies of a record, changed apart,
 * can be joined without losing a write. Code sees only plain views and writes only patches.
 */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { MergePolicy } from '../../config/sites.js';
import {
  assign,
  type Disagreement,
  disagreementIn,
  type Entry,
  joinCounts,
  joinRegisters,
  type Register,
  type Rules,
  readRegister,
  registerSchema,
  type Stamp,
  siteOf,
} from './register.js';

/** How often each writer has incremented. */
export type Counts = Readonly<Record<string, number>>;

/** A conflict in one field. For a set it is about one `member`, and each value says whether that member belongs. */
export type FieldConflict = Disagreement & { member?: string };

export interface Field<View = unknown, Change = unknown, Stored = unknown> {
  readonly sort: 'value' | 'set' | 'counter' | 'maximum' | 'flag';
  /** What another site's copy must look like. */
  schema(): z.ZodType;
  read(stored: Stored | undefined): View;
  write(stored: Stored | undefined, change: Change, stamp: Stamp): Stored;
  join(ours: Stored, theirs: Stored, policy: MergePolicy): Stored;
  conflicts?(stored: Stored): FieldConflict[];
}

export interface SetChange {
  add?: readonly string[];
  remove?: readonly string[];
}

/** As it is stored. */
type Held<Value> = Exclude<Value, undefined> | null;

/** Holds what was written last. Writing `null` clears it. */
export function value<Value>(rules: Rules<Held<Value>> = {}): Field<Value, Value | null, Register<Held<Value>>> {
  return {
    sort: 'value',
    schema: () => registerSchema(z.unknown()),
    read: (register) => ((register && readRegister(register)) ?? undefined) as Value,
    write: (register, next, stamp) => assign(register, next as Held<Value>, stamp),
    join: (ours, theirs, policy) => joinRegisters(ours, theirs, rules, policy),
    conflicts: (register) => [disagreementIn(register, rules) ?? []].flat(),
  };
}

/** A list of pairs and not an object, since any text may be a member, even `__proto__`. */
type Members = [member: string, present: Register<boolean>][];

function oldestEntry({ values }: Register<boolean>): Entry<boolean> {
  return values.at(-1) as Entry<boolean>;
}

function oldestFirst(members: Members): Members {
  return members.toSorted(
    ([a, first], [b, second]) => oldestEntry(first).at - oldestEntry(second).at || (a < b ? -1 : 1),
  );
}

/**
 * Members are added and removed one by one.
 *
 * @param safeSide Which of the two wins when they are concurrent.
 */
export function set(safeSide: 'remove' | 'add' = 'remove'): Field<string[], SetChange, Members> {
  const rules: Rules<boolean> = { rank: (isPresent) => [Number(isPresent === (safeSide === 'add'))] };
  return {
    sort: 'set',
    schema: () => z.array(z.tuple([z.string(), registerSchema(z.boolean())])),
    read: (members = []) => members.filter(([, present]) => readRegister(present)).map(([member]) => member),
    write(stored, { add = [], remove = [] }, stamp) {
      const members = new Map(stored);
      for (const member of add) members.set(member, assign(members.get(member), true, stamp));
      for (const member of remove) members.set(member, assign(members.get(member), false, stamp));
      return [...members];
    },
    join(ours, theirs, policy) {
      const members = new Map(ours);
      for (const [member, present] of theirs) {
        const own = members.get(member);
        members.set(member, own ? joinRegisters(own, present, rules, policy) : present);
      }
      // If one copy already has every change, its order stays. Otherwise the members are sorted, so that all sites get
      // the same order.
      return [ours, theirs].find((copy) => isDeepStrictEqual(new Map(copy), members)) ?? oldestFirst([...members]);
    },
    conflicts: (members) =>
      members.flatMap(([member, present]) => {
        const disagreement = disagreementIn(present, rules);
        return disagreement ? { ...disagreement, member } : [];
      }),
  };
}

export interface Claim {
  holder: string;
  site: string;
}

/** Whether these claims on one thing are a conflict. */
export type Clash = (claims: Entry<unknown>[]) => boolean;

/** A set of those who claim something, the earliest first. */
export function claims(clash: Clash): Field<Claim[], SetChange, Members> {
  const entriesOf = (members: Members): Entry<string>[] =>
    oldestFirst(members)
      .filter(([, present]) => readRegister(present))
      .map(([holder, present]) => ({ ...oldestEntry(present), value: holder }));
  return {
    ...set('add'),
    read: (members = []) => entriesOf(members).map(({ value, writer }) => ({ holder: value, site: siteOf(writer) })),
    conflicts(members) {
      const entries = entriesOf(members);
      return clash(entries) ? [{ entries, shown: entries[0]?.value, isSafeSide: false }] : [];
    },
  };
}

/** Only goes up. A change is the amount to add. The writers are kept in the order of their latest changes. */
export function counter(): Field<Counts, number, Counts> {
  return {
    sort: 'counter',
    schema: () => z.record(z.string(), z.int()),
    read: (counts = {}) => counts,
    write: (counts, amount, { writer }) => joinCounts({ [writer]: (counts?.[writer] ?? 0) + amount }, counts ?? {}),
    join: joinCounts,
  };
}

/** The greatest number ever written, or 0. */
export function maximum(): Field<number, number, number> {
  const greater = (stored: number | undefined, next: number): number => Math.max(stored ?? 0, next);
  return { sort: 'maximum', schema: z.number, read: (stored = 0) => stored, write: greater, join: greater };
}

/** Once raised, it never clears. */
export function flag(): Field<boolean, true, true> {
  const raised = (): true => true;
  return {
    sort: 'flag',
    schema: () => z.literal(true),
    read: (stored) => stored === true,
    write: raised,
    join: raised,
  };
}

export function total(counts: Counts): number {
  return Object.values(counts).reduce((sum, count) => sum + count, 0);
}

/** The change that turns the set `current` into `wanted`, or `undefined` if they are equal. */
export function changeTo(wanted: readonly string[], current: readonly string[]): SetChange | undefined {
  const [have, want] = [new Set(current), new Set(wanted)];
  const add = [...want].filter((member) => !have.has(member));
  const remove = [...have].filter((member) => !want.has(member));
  return add.length + remove.length > 0 ? { add, remove } : undefined;
}

/** The change that gives a value field `wanted`, or `undefined` if it has that. */
export function ifChanged<Value>(wanted: Value, current: unknown): Value | undefined {
  return isDeepStrictEqual(wanted, current) ? undefined : wanted;
}
