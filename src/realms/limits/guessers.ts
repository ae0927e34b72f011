import { LRUCache } from 'lru-cache';
import { atMost } from '../../config/cache-size.js';
import { MINUTE } from '../../config/values.js';
import { type Window, WindowCounter } from '../../queues/window-counter.js';
import type { RealmStore } from '../../store/realm-store.js';

export const GUESS_WINDOW = 10 * MINUTE;
const MAX_WINDOWS = 100_000;

/** The wrong guesses of one address at one thing. */
export interface Guesser {
  isOverLimit(): boolean;
  /** @param guess Names the guess. The same one again, as from an app with an outdated secret, does not count. */
  fail(guess?: string): void;
  /** The address has shown that it knows the answer. Whoever shares it must not be able to keep it out. */
  exempt(): void;
}

const UNLIMITED: Guesser = { isOverLimit: () => false, fail() {}, exempt() {} };

/**
 * Limits the guesses from one address, which lock-out cannot see when each is at another account. The counts are in
 * memory: a shared one would cost each login a read, and a guesser's writes would all contend for one row.
 */
export class Guessers {
  readonly #windows = new WindowCounter(MAX_WINDOWS);
  readonly #lastGuesses = new WeakMap<Window, string | undefined>();
  /** Apart from the windows, so that no flood of wrong guesses pushes one out. */
  readonly #exempt = new LRUCache<string, true>(atMost(MAX_WINDOWS));

  /**
   * Without a `source` or a `limit`, nothing is limited.
   *
   * @param target What is guessed at. Each has its own count.
   */
  of(
    { name, store }: { name: string; store: RealmStore },
    source: string | undefined,
    target: string,
    limit: number | undefined,
  ): Guesser {
    if (source === undefined || limit === undefined) return UNLIMITED;
    const key = JSON.stringify([name, source, target]);
    if (this.#exempt.get(key)) return UNLIMITED;
    return {
      isOverLimit: () => this.#windows.count(key, GUESS_WINDOW, store.now) >= limit,
      fail: (guess): void => {
        const window = this.#windows.current(key, GUESS_WINDOW, store.now);
        if (window && guess !== undefined && guess === this.#lastGuesses.get(window)) return;
        this.#lastGuesses.set(this.#windows.add(key, GUESS_WINDOW, store.now), guess);
      },
      exempt: (): void => {
        this.#exempt.set(key, true);
      },
    };
  }
}
