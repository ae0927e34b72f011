import { definitionOf } from '../../config/resources/all.js';
import type { AnyDefinition, ResourceDefinition } from '../../config/resources/definition.js';
import { settingsResource } from '../../config/resources/settings.js';
import type { MasterKey } from '../../crypto/master-key.js';
import { endOfSlice, mapInSlices } from '../../queues/time-slice.js';
import type { Query } from '../../store/queries/rows.js';
import type { Kind, PatchOf } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { firstLifeOfEra } from '../kinds/eras.js';
import { realmKind } from '../kinds/realm-record.js';
import { keyIn, kindIn, parentIdOf, referredIds, resourceId, resourceKind, TERMS } from '../kinds/resources.js';
import { type AnyRecord, LayerSeal, newest, openResource, type Resource } from './open-resource.js';
import { nameInKey, nextKey, previousKey } from './resource-keys.js';

export type ResourcePatch = PatchOf<typeof resourceKind>;
export type ResourceQuery = Query<'type' | 'name' | 'lower_name'>;

const PAGE_SIZE = 2000;

const ofTransaction = new WeakMap<Transaction, Resources>();

/** Matches all resources of one kind, in the order of their names. */
export function ofKind({ kind }: AnyDefinition): ResourceQuery {
  return { where: { type: kind }, orderBy: 'name' };
}

function withName(kind: string, name: string): ResourceQuery {
  return { where: { type: kind, name }, orderBy: 'name' };
}

export function existing<Item>({ noun }: Pick<AnyDefinition, 'noun'>, item: Item | undefined): Item {
  if (item) return item;
  throw new Failure('not-found', `unknown_${noun.replaceAll(' ', '_')}`, `The realm has no such ${noun}.`);
}

/** A realm's resources as one transaction has them, with its own changes. Each is read only when it is asked for. */
export class Resources {
  readonly seal: LayerSeal;
  /** The ids of the records that may have a name, by kind and name. Each is checked before it is used. */
  readonly #candidates = new Map<string, Set<string>>();
  /** The same for the records that may lie below a parent, by its id. */
  readonly #below = new Map<string, Set<string>>();
  /** The names, and the whole kinds, whose stored records are all among the candidates. */
  readonly #lookedUp = new Map<string, Promise<AnyRecord[]>>();

  private constructor(
    readonly transaction: Transaction,
    readonly masterKey: MasterKey,
  ) {
    this.seal = new LayerSeal(masterKey, transaction.realm);
    // A merge has joined these, and the database does not have them yet.
    for (const { after } of transaction.changes(resourceKind)) if (after) this.#note(after);
  }

  static of(transaction: Transaction, masterKey: MasterKey): Resources {
    const resources = ofTransaction.get(transaction) ?? new Resources(transaction, masterKey);
    ofTransaction.set(transaction, resources);
    return resources;
  }

  /** @param name Left out for a kind of which a realm has one. */
  async find<Settings>(
    definition: ResourceDefinition<Settings>,
    name: string = definition.kind,
  ): Promise<Resource<Settings> | undefined> {
    const record = await this.#recordNamed(definition.kind, name);
    return record && this.open(definition, record);
  }

  /** As `find`, for callers to whom a missing one is an error. */
  async get<Settings>(definition: ResourceDefinition<Settings>, name?: string): Promise<Resource<Settings>> {
    return existing(definition, await this.find(definition, name));
  }

  async findByKey<Settings>(
    definition: ResourceDefinition<Settings>,
    key: string,
  ): Promise<Resource<Settings> | undefined> {
    const record = await this.#record(definition.kind, key);
    return record && this.open(definition, record);
  }

  async findByUid<Settings>(
    definition: ResourceDefinition<Settings>,
    uid: string,
  ): Promise<Resource<Settings> | undefined> {
    const [record] = await this.withTerm(TERMS.uid(definition.kind, uid));
    return record && this.open(definition, record);
  }

  /** Every record of a kind. It also spares each later `find` its query. */
  async records(definition: AnyDefinition): Promise<AnyRecord[]> {
    const { kind } = definition;
    if (kind === settingsResource.kind) return [(await this.#recordNamed(kind, kind)) ?? []].flat();
    await this.stored(definition);
    const ids = new Set<string>();
    for (const [full, namesakes] of this.#candidates) {
      if (kindIn(full) === kind) for (const id of namesakes) ids.add(id);
    }
    return this.#present(ids);
  }

  /** As `records`, for a transaction that has changed none yet. It reads each record once, where `records` does so twice. */
  stored(definition: AnyDefinition): Promise<AnyRecord[]> {
    const { kind } = definition;
    return kind === settingsResource.kind
      ? this.records(definition)
      : this.#lookUp(kind, () => this.#readKind(definition));
  }

  /** A page at a time, so that other requests get through. */
  async #readKind(definition: AnyDefinition): Promise<AnyRecord[]> {
    const found = new Map<string, AnyRecord>();
    let after: string | undefined;
    do {
      const page = await this.#read({ ...ofKind(definition), after, limit: PAGE_SIZE });
      after = page[PAGE_SIZE - 1]?.identity.name;
      // The next page begins after this name, which more than one record may have.
      if (after !== undefined) page.push(...(await this.#read(withName(definition.kind, after))));
      for (const record of page) found.set(record.id, record);
      await endOfSlice();
    } while (after !== undefined);
    return [...found.values()];
  }

  async all<Settings>(definition: ResourceDefinition<Settings>): Promise<Resource<Settings>[]> {
    const records = await this.records(definition as AnyDefinition);
    return Promise.all(records.map((record) => this.open(definition, record)));
  }

  /** The records that the index had under this term when the transaction began, as they are now. */
  async withTerm(term: string, limit?: number): Promise<AnyRecord[]> {
    return this.#present((await this.transaction.findStored(resourceKind, { term, limit })).map(({ id }) => id));
  }

  async childrenOf(id: string): Promise<AnyRecord[]> {
    for (const child of await this.transaction.findStored(resourceKind, { term: TERMS.childOf(id) })) this.#note(child);
    return (await this.#present(this.#below.get(id) ?? [])).filter((child) => parentIdOf(child) === id);
  }

  async has(kind: string, name: string = kind): Promise<boolean> {
    return (await this.#recordNamed(kind, name)) !== undefined;
  }

  /** The key of the resource that has this name, or else of the next that will. */
  async keyFor(kind: string, name: string): Promise<string> {
    if (kind === settingsResource.kind) return this.transaction.realm;
    const record = await this.#recordNamed(kind, name);
    return record ? keyIn(record.id) : nextKey(this.transaction, kind, name);
  }

  /** Reads what `keyFor` needs for these names, in a few queries. One by one, each new resource would wait for its own. */
  async readAhead(kind: string, names: string[]): Promise<void> {
    await mapInSlices(names, (name) => this.keyFor(kind, name));
  }

  /** Nothing if the resource is deleted. One that has not arrived from another site yet has the name in its key. */
  async nameOf(kind: string, key: string): Promise<string | undefined> {
    return (
      (await this.#record(kind, key))?.identity.name ??
      ((await this.isDeleted(resourceId(kind, key))) ? undefined : nameInKey(key))
    );
  }

  /** As `nameOf`, but one that is deleted keeps its last name. It is for reports of what has changed. */
  async lastNameOf(kind: string, key: string): Promise<string> {
    const id = resourceId(kind, key);
    const record =
      (await this.transaction.get(resourceKind, id)) ?? (await this.transaction.asFound.get(resourceKind, id));
    return record?.identity.name ?? nameInKey(key);
  }

  async isDeleted(id: string): Promise<boolean> {
    const { transaction } = this;
    return (await transaction.knows(resourceKind, id)) && !(await transaction.get(resourceKind, id));
  }

  /** Whether this realm had a resource of this name, and has none now. An earlier realm of its name does not count. */
  async isNameDeleted(kind: string, name: string = kind): Promise<boolean> {
    if (await this.has(kind, name)) return false;
    const { transaction } = this;
    const id = resourceId(kind, previousKey(name, await nextKey(transaction, kind, name)));
    const era = firstLifeOfEra(await transaction.lifeOf(realmKind, transaction.realm));
    return (await this.isDeleted(id)) && (await transaction.lifeOf(resourceKind, id)) >= era;
  }

  /** @param naming `last` names deleted resources too, as `lastNameOf` does. */
  async open<Settings>(
    definition: ResourceDefinition<Settings>,
    record: AnyRecord,
    naming: 'present' | 'last' = 'present',
  ): Promise<Resource<Settings>> {
    const ids = [...new Set(referredIds(definition as AnyDefinition, record))];
    const nameAt = (id: string): Promise<string | undefined> =>
      naming === 'last' ? this.lastNameOf(kindIn(id), keyIn(id)) : this.nameOf(kindIn(id), keyIn(id));
    const found = ids.length > 0 ? await mapInSlices(ids, nameAt) : [];
    const names = new Map(ids.map((id, index) => [id, found[index]]));
    return openResource(definition, record, this.seal, (kind, key) => names.get(resourceId(kind, key)));
  }

  /** For a record of the table that all kinds share. */
  async openAny(record: AnyRecord): Promise<[AnyDefinition, Resource]> {
    const definition = definitionOf(kindIn(record.id));
    return [definition, await this.open(definition, record)];
  }

  /** For the rest of this folder. Other code calls `writeResource`. */
  async patch(kind: string, key: string, patch: ResourcePatch): Promise<AnyRecord> {
    const record = await this.transaction.patch(...this.#placeOf(kind, key), patch);
    if (kind !== settingsResource.kind) this.#note(record as AnyRecord);
    return record as AnyRecord;
  }

  /** A realm's settings lie in its own record, since lists of realms and the gateways' feed read them for many at once. */
  #placeOf(kind: string, key: string): [Kind, string] {
    const isSettings = kind === settingsResource.kind;
    return isSettings ? [realmKind as Kind, this.transaction.realm] : [resourceKind as Kind, resourceId(kind, key)];
  }

  async #record(kind: string, key: string): Promise<AnyRecord | undefined> {
    return (await this.transaction.get(...this.#placeOf(kind, key))) as AnyRecord | undefined;
  }

  async #recordNamed(kind: string, name: string): Promise<AnyRecord | undefined> {
    if (kind === settingsResource.kind) return this.#record(kind, name);
    return newest(await this.namesakes(kind, name));
  }

  /** There are several only in the middle of a merge. */
  async namesakes(kind: string, name: string): Promise<AnyRecord[]> {
    const full = resourceId(kind, name);
    await (this.#lookedUp.get(kind) ?? this.#lookUp(full, () => this.#read(withName(kind, name))));
    return (await this.#present(this.#candidates.get(full) ?? [])).filter(({ identity }) => identity.name === name);
  }

  async #read(query: ResourceQuery): Promise<AnyRecord[]> {
    return (await this.transaction.findStored(resourceKind, query)).map((record) => this.#note(record));
  }

  #lookUp(subject: string, read: () => Promise<AnyRecord[]>): Promise<AnyRecord[]> {
    const reading = this.#lookedUp.get(subject) ?? read();
    this.#lookedUp.set(subject, reading);
    return reading;
  }

  #note(record: AnyRecord): AnyRecord {
    const { id, identity } = record;
    const [full, parentId] = [resourceId(kindIn(id), identity.name), parentIdOf(record)];
    this.#candidates.set(full, (this.#candidates.get(full) ?? new Set<string>()).add(id));
    if (parentId !== undefined) this.#below.set(parentId, (this.#below.get(parentId) ?? new Set<string>()).add(id));
    return record;
  }

  async #present(ids: Iterable<string>): Promise<AnyRecord[]> {
    const records = await mapInSlices([...ids], (id) => this.transaction.get(resourceKind, id));
    return records.filter((record) => record !== undefined);
  }
}
