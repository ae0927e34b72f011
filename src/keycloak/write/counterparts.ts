/** Matches an export's roles and groups with Ballast's, which an admin may have renamed or moved since the last import. */

import { DEFINITIONS } from '../../config/resources/all.js';
import type { AnyDefinition, Name, ResourceDefinition } from '../../config/resources/definition.js';
import { groupResource } from '../../config/resources/group.js';
import { mapReferences } from '../../config/resources/paths.js';
import { roleResource } from '../../config/resources/role.js';
import { keyIn, resourceId } from '../../realms/kinds/resources.js';
import type { AnyRecord } from '../../realms/resources/open-resource.js';
import { firstKey, nameInKey } from '../../realms/resources/resource-keys.js';
import type { Resources } from '../../realms/resources/resources.js';
import { readTotals } from '../../realms/resources/totals.js';
import { Failure } from '../../telemetry/errors.js';
import type { RealmPlan } from '../plan/plan.js';

/** What a role or a group is called in Ballast, or will be. */
export interface Counterpart extends Name {
  /** For one that is not present, this is a guess until it has been written. */
  key: string;
  isPresent: boolean;
}

function parentOf({ identity: { name, ownName } }: AnyRecord): string | undefined {
  return ownName === undefined ? undefined : name.slice(0, -(ownName.length + 1));
}

function clash({ noun }: AnyDefinition, name: string): Failure {
  return new Failure('conflict', `${noun}_clash`, `"${name}" names one ${noun} in the export and another in Ballast.`);
}

export class Counterparts {
  /** By the kind and the name in the export. */
  readonly #matches = new Map<string, Counterpart>();
  /** Ballast's records, by kind and uid. */
  readonly #byUid = new Map<string, AnyRecord>();
  #dropsMissing = false;

  private constructor(private readonly plan: RealmPlan) {}

  /** It reads each kind in one query, which spares the transaction one for each name. */
  static async find(resources: Resources, plan: RealmPlan): Promise<Counterparts> {
    await readTotals(resources.transaction);
    const found = new Counterparts(plan);
    const planned = new Map<AnyDefinition, Name[]>([
      [roleResource, plan.roles.map(({ id, identity }) => ({ name: id, parent: identity.client }))],
      [groupResource, plan.groups.map(({ id, parent }) => ({ name: id, parent }))],
    ]);
    for (const definition of DEFINITIONS) {
      const records = await resources.stored(definition);
      for (const record of records) found.#byUid.set(resourceId(definition.kind, record.uid), record);
      found.#match(definition, records, planned.get(definition) ?? []);
    }
    return found;
  }

  get(kind: string, name: string): Counterpart | undefined {
    return this.#matches.get(resourceId(kind, name));
  }

  /** For the time after the roles and groups were written. One that is missing then has been deleted. */
  dropMissing(): void {
    this.#dropsMissing = true;
  }

  /** What a user's record holds for these names in the export. */
  keysOf(kind: string, names: string[]): string[] {
    return names.flatMap((name) => this.#usable(kind, name)?.key ?? []);
  }

  /** A copy of the export's settings, with Ballast's names in their references. */
  translate<Settings>(definition: Pick<ResourceDefinition, 'references'>, settings: Settings): Settings {
    return mapReferences(definition, settings, ({ reference: { to }, name }) =>
      this.get(to, name) ? this.#usable(to, name)?.name : name,
    );
  }

  /** Keycloak's id, unless a resource has it already. A client that was renamed there is a second client here. */
  freeUid({ kind }: Pick<AnyDefinition, 'kind'>, name: string = kind): string | undefined {
    const uid = this.plan.uids[kind]?.get(name);
    return uid === undefined || this.#byUid.has(resourceId(kind, uid)) ? undefined : uid;
  }

  #usable(kind: string, name: string): Counterpart | undefined {
    const match = this.get(kind, name);
    return this.#dropsMissing && !match?.isPresent ? undefined : match;
  }

  /** @param planned Parents come first. */
  #match(definition: AnyDefinition, records: AnyRecord[], planned: Name[]): void {
    const { kind } = definition;
    if (planned.length === 0) return;
    // A group may have been moved, and a role stays with its client.
    const fits = (record: AnyRecord, { parent }: Name): boolean => !!definition.parentOf || parentOf(record) === parent;
    const sameUid = new Map<string, AnyRecord>();
    for (const one of planned) {
      const uid = this.plan.uids[kind]?.get(one.name);
      const record = uid === undefined ? undefined : this.#byUid.get(resourceId(kind, uid));
      if (record && fits(record, one)) sameUid.set(one.name, record);
    }
    const taken = new Set(sameUid.values());
    const byName = new Map(records.map((record) => [record.identity.name, record]));
    // For an export without ids, and for what was imported before Ballast kept them.
    const others = records.filter((record) => record.imported && !taken.has(record));
    const byFirstName = new Map(others.map((record) => [nameInKey(keyIn(record.id)), record]));

    for (const one of planned) {
      const place = this.#placeOf(definition, one);
      const record = sameUid.get(one.name) ?? byFirstName.get(one.name) ?? byName.get(place.name);
      // Taking two of Keycloak's for one would give each one's holders what the other grants.
      if (record && !sameUid.has(one.name) && (taken.has(record) || !fits(record, one)))
        throw clash(definition, place.name);
      if (record) taken.add(record);
      const match = record
        ? { name: record.identity.name, parent: parentOf(record), key: keyIn(record.id), isPresent: true }
        : { ...place, key: firstKey(place.name), isPresent: false };
      this.#matches.set(resourceId(kind, one.name), match);
    }
  }

  /** A new one goes below its parent, wherever that is now. */
  #placeOf(definition: AnyDefinition, { name, parent }: Name): Name {
    const moved = definition.parent && parent !== undefined ? this.get(definition.parent.kind, parent) : undefined;
    return moved ? { name: moved.name + name.slice(parent?.length), parent: moved.name } : { name, parent };
  }
}
