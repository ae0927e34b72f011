/**
 * Sites migrate apart, and then join their results. So each old write becomes one new write with the same writer and
 * time, and whatever the migration adds depends on no clock and no site.
 */

export interface Register<Value> {
  values: { writer: string; at: number; value: Value; weak?: true }[];
  seen: Record<string, number>;
  shown?: Value;
}

const WRITER = 'migration';

/** The value in force. */
export function shownIn<Value>(register: Register<Value> | undefined): NonNullable<Value> | undefined {
  return (register?.values.length === 1 ? register.values[0]?.value : register?.shown) ?? undefined;
}

/** Converts each value, so a conflict stays one. */
export function mapRegister<From, To>(
  register: Register<From> | undefined,
  convert: (value: From) => To,
): Register<To> | undefined {
  if (!register) return undefined;
  const values = register.values.map((entry) => ({ ...entry, value: convert(entry.value) }));
  return { values, seen: register.seen, ...(values.length > 1 && { shown: convert(register.shown as From) }) };
}

/**
 * A weak write of the migration's own, which yields to any other. Whatever is guessed from a second record must be
 * written this way: another site may guess otherwise, and no join can settle two values of the same writer and time.
 */
export function invented<Value>(value: Value, over?: Register<unknown>): Register<Value> {
  const at = Math.max(0, ...Object.values(over?.seen ?? {})) + 1;
  return { values: [{ writer: WRITER, at, value, weak: true }], seen: { ...over?.seen, [WRITER]: at } };
}
