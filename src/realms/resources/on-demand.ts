/** The resources of which a realm may have too many to load. Each is read when a request first asks for it. */
import { isDeepStrictEqual } from 'node:util';
import type { ResourceDefinition } from '../../config/resources/definition.js';
import { batchesOf } from '../../queues/batches.js';
import type { RealmStore } from '../../store/realm-store.js';
import { storedTerm } from '../../store/terms/entries.js';
import { type ResourceRecord, resourceKind, TERMS } from '../kinds/resources.js';
import type { ResourceCache } from './collection.js';
import type { LookUpCache } from './look-up-cache.js';
import { newest, type Resource } from './open-resource.js';
import { MAX_STEM_LENGTH } from './resource-keys.js';

/** More could overflow the realm's queue for the database. */
const READS_AT_ONCE = 20;

/** The realm in memory that these resources belong to. */
export interface Owner {
  readonly store: RealmStore;
  readonly lookUps: LookUpCache;
  /** The latest version of what is loaded with the realm. */
  readonly resources: ResourceCache;
  /** Brings `resources` up to all that has been committed. */
  catchUp(): Promise<void>;
}

/** Reads what an item needs besides its resource, and gives the function that makes the item. */
export type Prepare<Settings, Item> = (name: string) => Promise<(resource: Resource<Settings>) => Item>;

interface Loaded<Item> {
  record: ResourceRecord;
  make(): Item;
  /** The item has names for its references, so it holds for one version of the realm's other resources. */
  made?: { version: number; item: Item };
}

/** Every method throws if it must read and cannot, so an outage is never taken for an unknown name. */
export class OnDemand<Item> {
  readonly #names: string;
  readonly #terms: string;
  /** Goes up with each change of this kind, since the journal does not say which terms a change touches. */
  #changes = 0;

  private constructor(
    private readonly owner: Owner,
    private readonly kind: string,
    private readonly prepare: (name: string) => Promise<(record: ResourceRecord) => Item>,
  ) {
    this.#names = owner.lookUps.newPrefix();
    this.#terms = owner.lookUps.newPrefix();
  }

  static of<Settings, Item>(
    owner: Owner,
    definition: ResourceDefinition<Settings>,
    prepare: Prepare<Settings, Item>,
  ): OnDemand<Item> {
    return new OnDemand(owner, definition.kind, async (name) => {
      const make = await prepare(name);
      return (record) => make(owner.resources.open(definition, record));
    });
  }

  /** While it is cached, an item stays the same object for as long as it is equal. So others may keep what they work out from it. */
  async get(name: string | undefined): Promise<Item | undefined> {
    if (!name) return undefined;
    const read = (): Promise<Loaded<Item> | undefined> => this.#read(name);
    // The journal names a record by its key, which holds only a digest of a name this long.
    const loaded = await (name.length > MAX_STEM_LENGTH ? read() : this.owner.lookUps.get(this.#names + name, read));
    if (!loaded) return undefined;
    const [{ made }, { version }] = [loaded, this.owner.resources];
    if (made?.version === version) return made.item;
    const fresh = loaded.make();
    loaded.made = { version, item: made && isDeepStrictEqual(made.item, fresh) ? made.item : fresh };
    return loaded.made.item;
  }

  /** Those of the names that exist, each with its item, in the same order. */
  async getEach(names: Iterable<string>): Promise<Map<string, Item>> {
    const found = new Map<string, Item>();
    for (const batch of batchesOf([...new Set(names)], READS_AT_ONCE)) {
      const items = await Promise.all(batch.map((name) => this.get(name)));
      for (const [index, item] of items.entries()) if (item) found.set(batch[index] as string, item);
    }
    return found;
  }

  /** The sorted names of those that have this among their definition's `terms`. @param limit Any this many will do. */
  namesWith(term: string, limit?: number): Promise<readonly string[]> {
    return this.#namesIn(TERMS.own(this.kind, term), limit);
  }

  /** The one that has this among its definition's `unique` values. Of two that sites made at once, the last by name. */
  async withUnique(what: string, value: string): Promise<Item | undefined> {
    return this.get((await this.#namesIn(TERMS.unique(this.kind, what, value))).at(-1));
  }

  /** The resource of this name has been made, changed or deleted. */
  forget(name: string): void {
    this.owner.lookUps.forget(this.#names + name);
    this.#changes++;
  }

  async #namesIn(term: string, limit?: number): Promise<readonly string[]> {
    const { store, lookUps } = this.owner;
    const read = async (): Promise<string[] | undefined> => {
      const records = await store.find(resourceKind, { term, limit });
      return records.length > 0 ? records.map(({ identity }) => identity.name).sort() : undefined;
    };
    return (await lookUps.get(`${this.#terms}${limit}${storedTerm(term)}`, read, this.#changes)) ?? [];
  }

  async #read(name: string): Promise<Loaded<Item> | undefined> {
    const { owner, kind } = this;
    const make = await this.prepare(name);
    const record = newest(await owner.store.find(resourceKind, { where: { type: kind, name }, orderBy: 'name' }));
    if (!record) return undefined;
    // Another node may have written it just now, with a role or a scope that this one has yet to hear of.
    await owner.catchUp();
    return { record, make: () => make(record) };
  }
}
