/**
 * A realm's settings are many unrelated keys in one layer, and operators and tenants' admins both edit them. If two
 * sites edit that layer at once, each key takes its latest value, so a new logo cannot undo a required second factor.
 */
import { isDeepStrictEqual } from 'node:util';
import { isMap } from '../../config/as-written.js';
import { definitionOf } from '../../config/resources/all.js';
import type { Layer, Values } from './layers.js';

/** The sealed keys are one text, which a merge cannot open. No setting has this name. */
const SEALED = '(sealed)';

/** A section's keys are written as `tokens.accessTtl`. */
function byKey({ kind, values, sealed, sealedKeys }: Layer): Map<string, unknown> {
  const { sections = [] } = definitionOf(kind);
  const entries = Object.entries(values).flatMap(([key, value]): [string, unknown][] =>
    sections.includes(key) && isMap(value)
      ? Object.entries(value).map(([own, part]) => [`${key}.${own}`, part])
      : [[key, value]],
  );
  return new Map(sealed === undefined ? entries : [...entries, [SEALED, { sealed, sealedKeys }]]);
}

export function withKeyTimes(layer: Layer, before: Layer | undefined, now: number): Layer {
  const [had, has] = [before ? byKey(before) : new Map(), byKey(layer)];
  const keyTimes = { ...before?.keyTimes };
  for (const key of new Set([...had.keys(), ...has.keys()])) {
    if (!isDeepStrictEqual(had.get(key), has.get(key))) keyTimes[key] = Math.max(now, (keyTimes[key] ?? 0) + 1);
  }
  return { ...layer, keyTimes };
}

export function withLatestKeys(winner: Layer, all: (Layer | null)[]): Layer {
  const [latest, keyTimes] = [byKey(winner), { ...winner.keyTimes }];
  for (const rival of all.filter((layer) => layer !== null)) {
    const theirs = byKey(rival);
    for (const [key, time] of Object.entries(rival.keyTimes ?? {})) {
      if (time <= (keyTimes[key] ?? 0)) continue;
      keyTimes[key] = time;
      latest.set(key, theirs.get(key));
    }
  }
  const values: Values = {};
  for (const [path, value] of latest) {
    const [key = path, own] = path.split('.');
    if (value !== undefined && path !== SEALED)
      values[key] = own === undefined ? value : { ...(values[key] as Values), [own]: value };
  }
  return { kind: winner.kind, values, ...(latest.get(SEALED) as object), keyTimes };
}
