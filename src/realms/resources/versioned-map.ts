/**
 * A map whose earlier versions can still be read, at a cost that depends on the changes and not on the map's size.
 * All versions share one `Map`, which holds the latest. Each earlier version keeps only the values that the next replaced.
 */
export class VersionedMap<Value> {
  size: number;
  #next: VersionedMap<Value> | undefined;

  /** @param replaced What the version before had, where this one differs. The first version keeps no such record. */
  constructor(
    private readonly latest = new Map<string, Value>(),
    private readonly replaced?: Map<string, Value | undefined>,
  ) {
    this.size = latest.size;
  }

  get(key: string): Value | undefined {
    for (let later = this.#next; later; later = later.#next) {
      if (later.replaced?.has(key)) return later.replaced.get(key);
    }
    return this.latest.get(key);
  }

  keys(): string[] {
    const keys = new Set(this.latest.keys());
    for (let later = this.#next; later; later = later.#next) {
      for (const key of later.replaced?.keys() ?? []) keys.add(key);
    }
    return [...keys].filter((key) => this.get(key) !== undefined);
  }

  /** Only for the latest version. @param value Missing to delete the key. */
  set(key: string, value: Value | undefined): void {
    if (this.replaced && !this.replaced.has(key)) this.replaced.set(key, this.latest.get(key));
    if (value === undefined) this.latest.delete(key);
    else this.latest.set(key, value);
    this.size = this.latest.size;
  }

  /** Begins the next version. This one stays as it is. */
  fork(): VersionedMap<Value> {
    this.#next = new VersionedMap(this.latest, new Map());
    return this.#next;
  }
}
