import { firstLifeOfEra } from '../../realms/kinds/eras.js';
import { realmKind } from '../../realms/kinds/realm-record.js';
import { resourceId, resourceKind } from '../../realms/kinds/resources.js';
import { previousKey } from '../../realms/resources/resource-keys.js';
import type { Writing } from './writing.js';

/** An admin who deleted a way in or a scope must not find it back after the next import. An earlier realm of this name does not count. */
export async function wasDeleted(
  { resources, transaction }: Writing,
  kind: string,
  name: string = kind,
): Promise<boolean> {
  if (await resources.has(kind, name)) return false;
  const id = resourceId(kind, previousKey(name, await resources.keyFor(kind, name)));
  const firstLife = firstLifeOfEra(await transaction.lifeOf(realmKind, transaction.realm));
  return (await resources.isDeleted(id)) && (await transaction.lifeOf(resourceKind, id)) >= firstLife;
}
