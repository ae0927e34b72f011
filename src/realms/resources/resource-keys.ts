/**
 * A resource's key is what its record's id and every reference to it hold. It never changes and is never used again, so
 * a rename touches no holder, and a name that is made again inherits nothing.
 *
 * A key is the resource's first name, a tab, and a number: the lowest that no record or tombstone has. It is not random,
 * since two sites that apply the same file must make one resource, and a file may name a role before it declares it.
 * A resource from format 2 has its name alone as its key, which is what its users' records hold.
 */

import { derivedId, digest } from '../../crypto/secret.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { firstLifeOfEra } from '../kinds/eras.js';
import { realmKind } from '../kinds/realm-record.js';
import { resourceId, resourceKind } from '../kinds/resources.js';

const SEPARATOR = '\t';
/** An id must fit in a row of an index. */
export const MAX_STEM_LENGTH = 255;
const NUMBERED = /^(.*)\t(\d+)$/s;

function keyWith(name: string, number: number): string {
  return `${name.length > MAX_STEM_LENGTH ? digest(name) : name}${SEPARATOR}${number}`;
}

export function firstKey(name: string): string {
  return keyWith(name, 1);
}

/** The name under which a key's resource was made, or would be. */
export function nameInKey(key: string): string {
  return NUMBERED.exec(key)?.[1] ?? key;
}

/** Of two keys for one name, the later has the higher number. */
export function numberInKey(key: string): number {
  return Number(NUMBERED.exec(key)?.[2] ?? 0);
}

/** The key that the next resource of this name gets. A name that was made a thousand times takes twenty reads. */
export async function nextKey(records: Pick<Records, 'knows'>, kind: string, name: string): Promise<string> {
  const isUsed = (number: number): Promise<boolean> =>
    records.knows(resourceKind, resourceId(kind, keyWith(name, number)));
  let [used, free] = [0, 1];
  while (await isUsed(free)) [used, free] = [free, free * 2];
  while (free - used > 1) {
    const middle = Math.floor((used + free) / 2);
    if (await isUsed(middle)) used = middle;
    else free = middle;
  }
  return keyWith(name, free);
}

/** The key that was given out for the same name before this one. Before the first comes that of format 2. */
export function previousKey(name: string, key: string): string {
  const number = numberInKey(key);
  return number > 1 ? keyWith(name, number - 1) : name;
}

/** The id that the API shows, unless an import brings one. Every site derives the same. */
export async function uidOf(transaction: Transaction, kind: string, key: string): Promise<string> {
  const era = firstLifeOfEra(await transaction.lifeOf(realmKind, transaction.realm));
  return derivedId('resource', transaction.realm, String(era), resourceId(kind, key));
}
