import { LRUCache } from 'lru-cache';
import { atMost } from '../../config/cache-size.js';

/** Of the values as JSON. */
const MAX_CHARACTERS = 64 * 1024 * 1024;
/** What an entry counts besides its value. */
const ENTRY_CHARACTERS = 500;
const MAX_ABSENCES = 20_000;

interface Entry<Value = unknown> {
  version: number;
  value: Value;
}

/**
 * What a process's realms have looked up in the database, within one bound for all of them. Keys must be short.
 * Look-ups that found nothing are kept apart, so a stranger who makes up names cannot push out what exists.
 */
export class LookUpCache {
  readonly #found = new LRUCache<string, Entry>({
    maxSize: MAX_CHARACTERS,
    sizeCalculation: ({ value }) => ENTRY_CHARACTERS + JSON.stringify(value).length,
  });
  readonly #absent = new LRUCache<string, Entry>(atMost(MAX_ABSENCES));
  readonly #reading = new Map<string, Entry<Promise<unknown>>>();
  #prefixes = 0;

  /** A start for keys that nobody else has. Once its owner is gone, its entries age out. */
  newPrefix(): string {
    return `${this.#prefixes++}/`;
  }

  /**
   * Callers that miss together share one read. A read that fails is not kept.
   *
   * @param version An entry that was read under another is read again.
   */
  get<Value>(
    key: string,
    read: () => Promise<Value | undefined>,
    version = 0,
  ): Value | undefined | Promise<Value | undefined> {
    const entry = this.#found.get(key) ?? this.#absent.get(key) ?? this.#reading.get(key);
    if (entry?.version === version) return entry.value as Value | undefined;
    this.forget(key);
    const reading = { version, value: read() };
    this.#reading.set(key, reading);
    // If the key was forgotten meanwhile, the value may already be stale. It serves only those who have asked for it.
    const finish = (): boolean => this.#reading.get(key) === reading && this.#reading.delete(key);
    reading.value.then(
      (value) => finish() && (value === undefined ? this.#absent : this.#found).set(key, { version, value }),
      finish,
    );
    return reading.value;
  }

  forget(key: string): void {
    this.#found.delete(key);
    this.#absent.delete(key);
    this.#reading.delete(key);
  }
}
