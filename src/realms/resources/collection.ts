/** The resources that are loaded with their realm. `on-demand.ts` has the others. */
import { definitionOf } from '../../config/resources/all.js';
import type { ResourceDefinition } from '../../config/resources/definition.js';
import { keyIn, kindIn, type ResourceRecord, resourceId } from '../kinds/resources.js';
import { type AnyRecord, type LayerSeal, newest, openResource, type Resource } from './open-resource.js';
import { nameInKey } from './resource-keys.js';
import { VersionedMap } from './versioned-map.js';

/** Stands for each kind of which a realm has none. A process may hold thousands of realms. */
const NONE = new VersionedMap<ResourceRecord[]>();

/**
 * One version of a realm's records, by id and by name. A request keeps the version that it began with. Otherwise a
 * role could be renamed in the middle of a login, and no longer match the settings that ask its holders for a second factor.
 */
export class ResourceCache {
  constructor(
    private readonly seal: LayerSeal,
    readonly version = 0,
    private readonly byId = new VersionedMap<ResourceRecord>(),
    private readonly byName = new Map<string, VersionedMap<ResourceRecord[]>>(),
  ) {}

  get size(): number {
    return this.byId.size;
  }

  /** Begins the next version, which alone may be changed from then on. */
  fork(): ResourceCache {
    const byName = new Map([...this.byName].map(([kind, names]) => [kind, names.fork()]));
    return new ResourceCache(this.seal, this.version + 1, this.byId.fork(), byName);
  }

  /** @param record Missing if it has been deleted. */
  set(id: string, record: ResourceRecord | undefined): void {
    const [names, before] = [this.byName.get(kindIn(id)) ?? new VersionedMap<ResourceRecord[]>(), this.byId.get(id)];
    this.byName.set(kindIn(id), names);
    const others = (name: string): ResourceRecord[] => names.get(name)?.filter((other) => other.id !== id) ?? [];
    if (before) {
      const left = others(before.identity.name);
      names.set(before.identity.name, left.length > 0 ? left : undefined);
    }
    if (record) names.set(record.identity.name, [...others(record.identity.name), record]);
    this.byId.set(id, record);
  }

  get(id: string): ResourceRecord | undefined {
    return this.byId.get(id);
  }

  /** For `Collection`. */
  named(kind: string): Omit<VersionedMap<ResourceRecord[]>, 'set' | 'fork'> {
    return this.byName.get(kind) ?? NONE;
  }

  find(kind: string, name: string): ResourceRecord | undefined {
    const namesakes = this.named(kind).get(name);
    return namesakes && (namesakes.length === 1 ? namesakes[0] : newest(namesakes));
  }

  /**
   * A kind that is loaded on demand is not in this cache. It cannot be renamed, and its deletion removes the references
   * to it, so the name in the key is right.
   */
  readonly nameOf = (kind: string, key: string): string | undefined =>
    this.byId.get(resourceId(kind, key))?.identity.name ??
    (definitionOf(kind).isLoadedOnDemand ? nameInKey(key) : undefined);

  open<Settings>(definition: ResourceDefinition<Settings>, record: AnyRecord): Resource<Settings> {
    return openResource(definition, record, this.seal, this.nameOf);
  }
}

/** One kind's resources by name, each in the form that requests use. That form is worked out when it is first asked for. */
export class Collection<Item> {
  #items: Map<string, Item> | undefined;

  private constructor(
    private readonly cache: ResourceCache,
    private readonly kind: string,
    private readonly make: (record: ResourceRecord) => Item,
  ) {}

  static of<Settings, Item>(
    cache: ResourceCache,
    definition: ResourceDefinition<Settings>,
    make: (resource: Resource<Settings>) => Item,
  ): Collection<Item> {
    return new Collection(cache, definition.kind, (record) => make(cache.open(definition, record)));
  }

  get size(): number {
    return this.cache.named(this.kind).size;
  }

  has(name: string): boolean {
    return this.cache.named(this.kind).get(name) !== undefined;
  }

  get(name: string): Item | undefined {
    const known = this.#items?.get(name);
    if (known) return known;
    const record = this.cache.find(this.kind, name);
    if (!record) return undefined;
    this.#items ??= new Map();
    return this.#items.set(name, this.make(record)).get(name);
  }

  keys(): string[] {
    return this.cache.named(this.kind).keys();
  }

  /** In the order of their names. */
  entries(): [name: string, item: Item][] {
    const names = this.keys().sort();
    return names.map((name) => [name, this.get(name) as Item]);
  }

  values(): Item[] {
    return this.entries().map(([, item]) => item);
  }

  /** What a user's record holds in place of this name. */
  keyOf(name: string): string | undefined {
    const record = this.cache.find(this.kind, name);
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
    return this.cache.nameOf(this.kind, key);
  }
}
