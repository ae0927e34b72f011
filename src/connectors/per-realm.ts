import { isDeepStrictEqual } from 'node:util';
import type { Realm } from '../realms/realm.js';

interface Kept<Thing> {
  settings: unknown;
  thing: Thing;
}

/** Holds each realm's connections of one kind, by key. One is made anew only when its settings change. */
export class PerRealm<Thing extends { close(): void }> {
  readonly #realms = new Map<string, Map<string, Kept<Thing>>>();

  /** @param settingsOf Gives all that a thing is made from, or nothing if the realm has no such thing. It may be async. */
  constructor(private readonly settingsOf: (realm: Realm, key: string) => unknown) {}

  get realms(): string[] {
    return [...this.#realms.keys()];
  }

  has(realm: string): boolean {
    return this.#realms.has(realm);
  }

  keysOf(realm: string): string[] {
    return [...(this.#realms.get(realm)?.keys() ?? [])];
  }

  /** @param settings Must be given if `settingsOf` is async. */
  get(realm: Realm, key: string, create: () => Thing, settings = this.settingsOf(realm, key)): Thing {
    const things = this.#realms.get(realm.name) ?? new Map<string, Kept<Thing>>();
    let kept = things.get(key);
    if (!kept || !isDeepStrictEqual(kept.settings, settings)) {
      kept?.thing.close();
      kept = { settings, thing: create() };
      this.#realms.set(realm.name, things.set(key, kept));
    }
    // Keeps the newest objects, so that the next deep comparison finds them identical and ends at once.
    kept.settings = settings;
    return kept.thing;
  }

  /** Closes each thing among `keys` whose settings have changed or are gone. */
  async prune(realm: Realm, keys: Iterable<string> = this.keysOf(realm.name)): Promise<void> {
    for (const key of keys) {
      const kept = this.#realms.get(realm.name)?.get(key);
      if (!kept || isDeepStrictEqual(kept.settings, await this.settingsOf(realm, key))) continue;
      // A request may have replaced it meanwhile.
      if (this.#realms.get(realm.name)?.get(key) === kept) this.close(realm.name, [key]);
    }
  }

  close(realm: string, keys = this.keysOf(realm)): void {
    const things = this.#realms.get(realm);
    for (const key of keys) {
      things?.get(key)?.thing.close();
      things?.delete(key);
    }
    if (things?.size === 0) this.#realms.delete(realm);
  }
}
