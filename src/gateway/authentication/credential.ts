import { LRUCache } from 'lru-cache';
import { SECOND } from '../../config/values.js';
import { encodeHeaderValue } from '../../http/header-value.js';
import type { AccessClaims } from '../../link/access-token.js';

const MAX_ENTRIES = 200_000;
const KEY_LENGTH = 12;
const MAX_CHARACTERS = 256 * 1024 * 1024;

export interface OpenedWith {
  code?: string;
  legacy?: string;
}

/** Proof of who is calling. */
export interface Credential {
  readonly via: 'bearer' | 'cookie';
  accessToken: string;
  readonly claims: AccessClaims;
  /** When its session ends even if it is used, where that is known. */
  readonly endsAt?: number;
  /** What a browser's session was opened with: a digest of the code, or of the old system's session. */
  readonly openedWith?: OpenedWith;
  /** The user's id, ready for a header and for the log. */
  readonly idHeader: string;
  readonly logFields: string;
}

export function credentialOf(via: Credential['via'], accessToken: string, claims: AccessClaims): Credential {
  return {
    via,
    accessToken,
    claims,
    idHeader: encodeHeaderValue(claims.sub),
    logFields: `,"userId":${JSON.stringify(claims.sub)}`,
  };
}

export function isExpired({ claims }: Credential): boolean {
  return claims.exp * SECOND <= Date.now();
}

/**
 * Remembers the work of checking a token or a cookie. Only genuine ones get in, so forgeries can't flush it.
 * Each is filed under its last characters, which are part of a signature: hashing the whole text would cost
 * more than all the other checks together.
 */
export class CredentialCache<Entry extends Credential> {
  readonly #entries = new LRUCache<string, { text: string; entry: Entry }>({
    maxSize: MAX_CHARACTERS,
    // A minimum size bounds the number of entries. The option `max` would take the memory for all of them at once.
    sizeCalculation: ({ text }) => Math.max(text.length, Math.ceil(MAX_CHARACTERS / MAX_ENTRIES)),
  });

  get(text: string): Entry | undefined {
    const found = this.#entries.get(text.slice(-KEY_LENGTH));
    return found?.text === text ? found.entry : undefined;
  }

  /** @param text A copy made by `detached`. */
  set(text: string, entry: Entry): void {
    this.#entries.set(text.slice(-KEY_LENGTH), { text, entry });
  }
}

/** Copies a string. A slice of a header would keep the whole header in memory, unseen by the cache's size limit. */
export function detached(text: string): string {
  return Buffer.from(text, 'latin1').toString('latin1');
}
