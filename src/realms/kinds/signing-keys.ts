/** The stored format of a realm's signing keys. */

import type { JsonWebKey } from 'node:crypto';
import type { Algorithm } from '../../config/realm.js';
import { flag, maximum, set, value } from '../../store/records/fields.js';
import { defineKind, type RecordOf } from '../../store/records/kind.js';

/** The id is the `kid`. */
export const keyKind = defineKind({
  table: 'signing_keys',
  announced: true,
  fields: {
    pair: value<{
      algorithm: Algorithm;
      jwk: JsonWebKey;
      sealedPrivateKey: string;
      signsFrom: number;
      /** In PEM, if it came with one, which SAML apps may have pinned. */
      certificate?: string | undefined;
    }>(),
    withdrawn: flag(),
    /** The sites that have yet to say that they have it, and when the last one did. */
    awaited: set(),
    arrivedAt: maximum(),
  },
});

export type KeyRecord = RecordOf<typeof keyKind>;
