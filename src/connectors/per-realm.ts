import { isDeepStrictEqual } from 'node:util';
import type { Realm } from '../realms/realm.js';

interface Kept<Thing> {
  settings: unknown;
  thing: Thing;
}

/** Holds each realm's connections of one kind, by key. One is made anew only when its settings change. */
export class PerRealm<Thing extends { close(): void }> {
  readonly #realms = new Map<string, Map<string, Kept<Thing>>>();

  /** @param settingsOf Gives all that a thing is made from, or nothing if the realm has no such thing. */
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

  get(realm: Realm, key: string, create: () => Thing): Thing {
    const settings = this.settingsOf(realm, key);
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

  /** Closes those that the realm's settings no longer describe. */
  prune(name: string, realm: Realm | undefined): void {
    const things = this.#realms.get(name);
    if (!things) return;
    for (const [key, { settings, thing }] of things) {
      if (realm && isDeepStrictEqual(settings, this.settingsOf(realm, key))) continue;
      things.delete(key);
      thing.close();
    }
    if (things.size === 0) this.#realms.delete(name);
  }
}
