import { LRUCache } from 'lru-cache';

export interface Window {
  count: number;
  endsAt: number;
}

/**
 * Counts by key in fixed windows, in this process's memory. A key's window opens with its first count, and lasts for `per`
 * milliseconds. For a count that all nodes share, see `realms/limits/throttle.ts`.
 */
export class WindowCounter {
  readonly #windows: LRUCache<string, Window>;

  /** @param maxKeys Past this many, the key that was used longest ago is forgotten. */
  constructor(maxKeys: number) {
    // The option `max` would take the memory for all keys at once.
    this.#windows = new LRUCache({ maxSize: maxKeys, sizeCalculation: () => 1 });
  }

  /** The key's window, if one is open. */
  current(key: string, per: number, now: number): Readonly<Window> | undefined {
    const window = this.#windows.get(key);
    // A window that ends later than a new one would was opened while the clock was ahead.
    return window && window.endsAt > now && window.endsAt <= now + per ? window : undefined;
  }

  count(key: string, per: number, now: number): number {
    return this.current(key, per, now)?.count ?? 0;
  }

  /** Gives the key's window, which is the same object for as long as it is open. */
  add(key: string, per: number, now: number, amount = 1): Readonly<Window> {
    let window: Window | undefined = this.current(key, per, now);
    if (!window) {
      window = { count: 0, endsAt: now + per };
      this.#windows.set(key, window);
    }
    window.count += amount;
    return window;
  }
}
