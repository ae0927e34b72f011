/** Resources in memory, which take one change at a time. */
import { isDeepStrictEqual } from 'node:util';
import type { ResourceDefinition } from '../../config/resources/definition.js';
import { keyIn, kindIn, type ResourceRecord, resourceId } from '../kinds/resources.js';
import { type AnyRecord, type LayerSeal, newest, openResource, type Resource } from './resource.js';

/** One realm's records, by id and by name. */
export class ResourceCache {
  /** Goes up with each change. Whatever was worked out from the records under an earlier one may be out of date. */
  version = 0;
  readonly #byId = new Map<string, ResourceRecord>();
  readonly #byName = new Map<string, Map<string, ResourceRecord[]>>();

  constructor(private readonly seal: LayerSeal) {}

  get size(): number {
    return this.#byId.size;
  }

  /** @param record Missing if it has been deleted. */
  set(id: string, record: ResourceRecord | undefined): void {
    const [names, before] = [this.named(kindIn(id)), this.#byId.get(id)];
    const others = (name: string): ResourceRecord[] => names.get(name)?.filter((other) => other.id !== id) ?? [];
    if (before) {
      const left = others(before.identity.name);
      if (left.length > 0) names.set(before.identity.name, left);
      else names.delete(before.identity.name);
      this.#byId.delete(id);
    }
    if (record) {
      names.set(record.identity.name, [...others(record.identity.name), record]);
      this.#byId.set(id, record);
    }
    this.version++;
  }

  /** For `Collection`. */
  named(kind: string): Map<string, ResourceRecord[]> {
    const names = this.#byName.get(kind) ?? new Map<string, ResourceRecord[]>();
    this.#byName.set(kind, names);
    return names;
  }

  find(kind: string, name: string): ResourceRecord | undefined {
    const namesakes = this.named(kind).get(name);
    return namesakes && (namesakes.length === 1 ? namesakes[0] : newest(namesakes));
  }

  readonly nameOf = (kind: string, key: string): string | undefined =>
    this.#byId.get(resourceId(kind, key))?.identity.name;

  open<Settings>(definition: ResourceDefinition<Settings>, record: AnyRecord): Resource<Settings> {
    return openResource(definition, record, this.seal, this.nameOf);
  }
}

/** One kind's resources by name, each in the form that requests use. That form is worked out when it is first asked for. */
export class Collection<Item> {
  readonly #kind: string;
  readonly #items = new WeakMap<ResourceRecord, { version: number; item: Item }>();

  private constructor(
    private readonly cache: ResourceCache,
    kind: string,
    private readonly make: (record: ResourceRecord) => Item,
  ) {
    this.#kind = kind;
  }

  static of<Settings, Item>(
    cache: ResourceCache,
    definition: ResourceDefinition<Settings>,
    make: (resource: Resource<Settings>) => Item,
  ): Collection<Item> {
    return new Collection(cache, definition.kind, (record) => make(cache.open(definition, record)));
  }

  get size(): number {
    return this.cache.named(this.#kind).size;
  }

  has(name: string): boolean {
    return this.cache.named(this.#kind).has(name);
  }

  /** An item stays the same object for as long as it is equal, so others may keep what they work out from it. */
  get(name: string): Item | undefined {
    const record = this.cache.find(this.#kind, name);
    if (!record) return undefined;
    const [known, { version }] = [this.#items.get(record), this.cache];
    if (known?.version === version) return known.item;
    const fresh = this.make(record);
    const item = known && isDeepStrictEqual(known.item, fresh) ? known.item : fresh;
    this.#items.set(record, { version, item });
    return item;
  }

  keys(): IterableIterator<string> {
    return this.cache.named(this.#kind).keys();
  }

  /** In the order of their names. */
  entries(): [name: string, item: Item][] {
    return [...this.keys()].sort().map((name) => [name, this.get(name) as Item]);
  }

  values(): Item[] {
    return this.entries().map(([, item]) => item);
  }

  /** What a user's record holds in place of this name. */
  keyOf(name: string): string | undefined {
    const record = this.cache.find(this.#kind, name);
    return record && keyIn(record.id);
  }

  /** Those of the names that exist, as keys. */
  keysOf(names: readonly string[]): string[] {
    return names.flatMap((name) => this.keyOf(name) ?? []);
  }

  /** Those of the keys whose resources exist, as names. */
  namesOf(keys: readonly string[]): string[] {
    return keys.flatMap((key) => this.nameOf(key) ?? []);
  }

  nameOf(key: string): string | undefined {
    return this.cache.nameOf(this.#kind, key);
  }
}
