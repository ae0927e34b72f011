/**
 * A multi-value register: a value, and the writes that it has replaced. Joining two copies gives the same result in
 * any order, with any repeats and whatever the clocks say. Several values are left only by concurrent writes.
 */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { MergePolicy } from '../../config/sites.js';

export interface Stamp {
  writer: string;
  now: number;
  /** The write only fills a gap. It yields to any concurrent one, and that is no conflict. */
  weak?: boolean | undefined;
}

export interface Entry<Value> {
  writer: string;
  at: number;
  value: Value;
  weak?: true;
}

export interface Register<Value> {
  /** The latest first. */
  values: Entry<Value>[];
  /** For each writer, the time of the latest write that this copy has seen. */
  seen: Record<string, number>;
  /** What is read while there are several values. */
  shown?: Value;
}

/** How one field's concurrent values become the one that is read. */
export interface Rules<Value> {
  /** Only the values that rank highest can hold, under any policy. This is how the safe side wins. */
  rank?(value: Value): number[];
  /**
   * Computes the result from the winner and all the concurrent values, for a field that keeps something of the losers.
   */
  amend?(winner: Value, all: Value[]): Value;
  /**
   * The part of a value that is compared. Values that differ only elsewhere are no conflict. The default is the whole
   * value.
   */
  gist?(value: Value): unknown;
  /** Under the merge policy `remove-all`, a conflict clears the field. */
  optional?: true;
}

export function registerSchema(value: z.ZodType): z.ZodType {
  const entry = z.strictObject({ writer: z.string(), at: z.int(), value, weak: z.literal(true).optional() });
  return z.strictObject({
    values: z.array(entry).min(1),
    seen: z.record(z.string(), z.int()),
    shown: value.optional(),
  });
}

/** A writer is a site, a dot and an incarnation. One from before its database joined any site stands for itself. */
export function siteOf(writer: string): string {
  return writer.split('.', 1)[0] as string;
}

export function assign<Value>(register: Register<Value> | undefined, value: Value, stamp: Stamp): Register<Value> {
  const { writer, now, weak } = stamp;
  const seen = register?.seen ?? {};
  // A write sorts after all that it has seen, even when this machine's clock is behind.
  const at = Math.max(now, ...Object.values(seen).map((time) => time + 1));
  return { values: [{ writer, at, value, ...(weak && { weak }) }], seen: { ...seen, [writer]: at } };
}

export function readRegister<Value>({ values, shown }: Register<Value>): Value {
  return values.length > 1 ? (shown as Value) : (values[0] as Entry<Value>).value;
}

/**
 * Keeps each writer's greater count. The writers for which `ours` is ahead go last, so the latest change is at the end.
 */
export function joinCounts(ours: Record<string, number>, theirs: Record<string, number>): Record<string, number> {
  const joined = new Map(Object.entries(theirs));
  for (const [writer, count] of Object.entries(ours)) {
    if (count <= (joined.get(writer) ?? -1)) continue;
    joined.delete(writer);
    joined.set(writer, count);
  }
  return Object.fromEntries(joined);
}

export function joinRegisters<Value>(
  ours: Register<Value>,
  theirs: Register<Value>,
  rules: Rules<Value>,
  policy: MergePolicy,
): Register<Value> {
  const isNew = ({ writer, at }: Entry<Value>, { seen }: Register<Value>): boolean => at > (seen[writer] ?? 0);
  const isShared = ({ writer, at }: Entry<Value>): boolean =>
    theirs.values.some((other) => other.writer === writer && other.at === at);
  const values = [
    ...ours.values.filter((entry) => isShared(entry) || isNew(entry, theirs)),
    ...theirs.values.filter((entry) => isNew(entry, ours)),
  ].sort((first, second) => second.at - first.at || (first.writer < second.writer ? -1 : 1));
  if (values.length === 0) throw new Error('each copy claims to have replaced the other');
  const seen = joinCounts(ours.seen, theirs.seen);
  if (values.length === 1) return { values, seen };
  // A decision that a copy already holds for these values stays. Deciding again under a changed policy would split the
  // sites, since a change is not replicated back to its sender.
  const [decided, other = decided] = [ours, theirs].filter((copy) => isDeepStrictEqual(copy.values, values));
  if (decided && isDeepStrictEqual(decided.shown, other?.shown)) return { values, seen, shown: decided.shown };
  return { values, seen, shown: asStored(decide(values, rules, policy)) };
}

/** A comparison would otherwise take a property that is `undefined` for a difference. */
function asStored<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value));
}

/** The entries that can win: the strong ones. If all are weak, the earliest wins, since the others only repeat it. */
function contenders<Value>(values: Entry<Value>[]): Entry<Value>[] {
  const strong = values.filter(({ weak }) => !weak);
  return strong.length > 0 ? strong : values.slice(-1);
}

function highestRanked<Value>(entries: Entry<Value>[], { rank = () => [] }: Rules<Value>): Entry<Value>[] {
  let left = entries.map((entry) => ({ entry, ranks: rank(entry.value) }));
  for (const place of left[0]?.ranks.keys() ?? []) {
    const highest = Math.max(...left.map(({ ranks }) => ranks[place] as number));
    left = left.filter(({ ranks }) => ranks[place] === highest);
  }
  return left.map(({ entry }) => entry);
}

function differ<Value>(entries: Entry<Value>[], { gist = (value) => value }: Rules<Value>): boolean {
  const [first, ...others] = entries.map(({ value }) => gist(value));
  return others.some((other) => !isDeepStrictEqual(other, first));
}

function decide<Value>(values: Entry<Value>[], rules: Rules<Value>, { merge, preferredSite }: MergePolicy): Value {
  const all = contenders(values);
  let left = highestRanked(all, rules);
  if (merge === 'remove-all' && rules.optional && differ(left, rules)) return null as Value;
  const prefer = (isBetter: (entry: Entry<Value>) => boolean): void => {
    if (left.some(isBetter)) left = left.filter(isBetter);
  };
  if (merge === 'preferred-non-null') prefer(({ value }) => value !== null);
  if (merge.startsWith('preferred-')) prefer(({ writer }) => siteOf(writer) === preferredSite);
  const { value: winner } = left[0] as Entry<Value>;
  const rivals = all.map(({ value }) => value);
  return rules.amend ? rules.amend(winner, rivals) : winner;
}

/** Values that were written concurrently, and differ. */
export interface Disagreement {
  entries: Entry<unknown>[];
  shown: unknown;
  /** Whether the safe side won, and not the policy. */
  isSafeSide: boolean;
}

export function disagreementIn<Value>(register: Register<Value>, rules: Rules<Value>): Disagreement | undefined {
  if (register.values.length === 1) return undefined;
  const entries = contenders(register.values);
  if (!differ(entries, rules)) return undefined;
  const all = entries.map(({ value }) => value);
  const isAmended = all.some(
    (value) => !isDeepStrictEqual(asStored(rules.amend ? rules.amend(value, all) : value), value),
  );
  const isSafeSide = isAmended || highestRanked(entries, rules).length < entries.length;
  return { entries, shown: register.shown, isSafeSide };
}
