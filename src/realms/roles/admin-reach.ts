/** Which admin roles a role or a group leads to. It reads only what that one refers to, however large the realm is. */

import { adminRoleId, mayGrant } from '../../config/admin-roles.js';
import { definitionOf } from '../../config/resources/all.js';
import { referencesIn } from '../../config/resources/paths.js';
import { roleResource } from '../../config/resources/role.js';
import { settingsResource } from '../../config/resources/settings.js';
import { endOfSlice, mapInSlices } from '../../queues/time-slice.js';
import type { Transaction } from '../../store/transaction.js';
import { realmKind } from '../kinds/realm-record.js';
import { keyIn, kindIn, parentIdOf, resourceId, resourceKind, storedSettings } from '../kinds/resources.js';
import { nameInKey } from '../resources/resource-keys.js';

type Records = Pick<Transaction, 'get' | 'knows'>;

/** Whoever has the role in `scim.role` can make and delete users. */
const WORTH_OF_SCIM = adminRoleId('manage-users');

/** For one admin, and one state of the realm. */
export class AdminReach {
  /** The ids from which no role that the admin lacks can be reached. */
  readonly #harmless = new Set<string>();
  #scimKey: Promise<string | undefined> | undefined;

  /** @param held The names of the admin's own admin roles. */
  constructor(
    private readonly records: Records,
    private readonly realm: string,
    private readonly held: readonly string[],
  ) {}

  /** An admin role that the admin lacks, and that these roles and groups lead to. @param ids Those of their records. */
  async lackingBehind(ids: Iterable<string>): Promise<string | undefined> {
    const seen = new Set<string>();
    const isNew = (id: string): boolean => !this.#harmless.has(id) && !seen.has(id) && !!seen.add(id);
    for (let level = [...ids].filter(isNew); level.length > 0; ) {
      await endOfSlice();
      const steps = await mapInSlices(level, (id) => this.#stepFrom(id));
      const lacking = steps.flatMap(({ worth }) => worth).find((role) => !mayGrant(this.held, role));
      if (lacking !== undefined) return lacking;
      level = steps.flatMap(({ next }) => next).filter(isNew);
    }
    for (const id of seen) this.#harmless.add(id);
    return undefined;
  }

  /** The roles that one record stands for by itself, and the records that come with it. */
  async #stepFrom(id: string): Promise<{ worth: string[]; next: string[] }> {
    const [record, isRole] = [await this.records.get(resourceKind, id), kindIn(id) === roleResource.kind];
    if (!record) {
      // A key that no record has had yet will be that of the next role with the name in it.
      const isAwaited = isRole && !(await this.records.knows(resourceKind, id));
      return { worth: isAwaited ? [nameInKey(keyIn(id))] : [], next: [] };
    }
    const definition = definitionOf(kindIn(id));
    const named = referencesIn(definition, storedSettings(definition, record));
    const next = named.map(({ reference, name }) => resourceId(reference.to, name));
    if (!isRole) return { worth: [], next: next.concat(parentIdOf(record) ?? []) };
    return { worth: [record.identity.name, ...(keyIn(id) === (await this.#scimRole()) ? [WORTH_OF_SCIM] : [])], next };
  }

  #scimRole(): Promise<string | undefined> {
    this.#scimKey ??= this.records.get(realmKind, this.realm).then((record) => {
      const settings: { scim?: { role: string } } | undefined = record && storedSettings(settingsResource, record);
      return settings?.scim?.role;
    });
    return this.#scimKey;
  }
}
