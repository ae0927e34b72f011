import { randomBytes } from 'node:crypto';

const LENGTH = 32;
const IDS_PER_DRAW = 256;

let drawn = '';

/**
 * 128 random bits in hex, like nginx's request ids. `randomUUID` is measurably slower: it joins twenty pieces for each.
 */
export function newRequestId(): string {
  if (drawn === '') drawn = randomBytes((LENGTH / 2) * IDS_PER_DRAW).toString('hex');
  const id = drawn.slice(0, LENGTH);
  drawn = drawn.slice(LENGTH);
  return id;
}
