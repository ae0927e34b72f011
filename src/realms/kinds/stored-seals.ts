/** What the database holds under the master key. A change of that key seals all of it anew. */
import type { MasterKey } from '../../crypto/master-key.js';
import { Sealer } from '../../crypto/sealer.js';

const PURPOSES = [
  'realm settings',
  'realm declaration',
  'signing key',
  'totp seed',
  'recovery codes',
  'legacy session',
  'provider token',
  'letter',
  'mail request',
  'checkpoints',
] as const;

/**
 * Seal with the realm's name as the context, or with `realm/record id`. A rotation of the master key tries only those
 * two.
 */
export function storedSealer<Content>(masterKey: MasterKey, purpose: (typeof PURPOSES)[number]): Sealer<Content> {
  return new Sealer(masterKey, purpose);
}

/**
 * Seals again, under the current master key, each text in the value that the previous key sealed. Gives nothing if
 * there is none.
 */
export function resealed<Value>(masterKey: MasterKey, realm: string, id: string, value: Value): Value | undefined {
  const previous = masterKey.previous?.id;
  let isChanged = false;
  const reseal = (_key: string, part: unknown): unknown => {
    if (previous === undefined || typeof part !== 'string' || !part.startsWith(previous)) return part;
    for (const sealer of PURPOSES.map((purpose) => storedSealer(masterKey, purpose))) {
      for (const context of [realm, `${realm}/${id}`]) {
        const content = sealer.open(context, part);
        if (content === undefined) continue;
        isChanged = true;
        return sealer.seal(context, content);
      }
    }
    return part;
  };
  const text = JSON.stringify(value, reseal);
  return isChanged ? JSON.parse(text) : undefined;
}
