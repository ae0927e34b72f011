/** What a declaration keeps from the API, since the next `apply` or a changed template would undo the API's change. */
import { isMap } from '../../config/as-written.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { Failure } from '../../telemetry/errors.js';
import type { Values } from '../kinds/layers.js';
import { realmKind } from '../kinds/realm-record.js';
import type { Declarer } from '../kinds/resources.js';
import type { Resource } from './open-resource.js';
import type { Resources } from './resources.js';

export type Manager = 'file' | 'api';

/** The keys that these settings state. A section's are written as `tokens.accessTtl`. */
export function statedKeys({ sections = [] }: AnyDefinition, settings: object | undefined): string[] {
  return Object.entries(settings ?? {}).flatMap(([key, value]) => {
    if (value === undefined) return [];
    return sections.includes(key) && isMap(value)
      ? statedKeys({} as AnyDefinition, value).map((own) => `${key}.${own}`)
      : key;
  });
}

/** What has left the file is the file's until it is pruned, unless the whole realm has left. */
export async function declarerOf({ transaction }: Resources, { record }: Resource): Promise<Declarer | undefined> {
  if (record.declaredBy !== 'file') return record.declaredBy;
  return (await transaction.get(realmKind, transaction.realm))?.source?.by === 'file' ? 'file' : undefined;
}

export async function managerOf(resources: Resources, resource: Resource): Promise<Manager> {
  const declarer = await declarerOf(resources, resource);
  return declarer === 'file' || declarer === 'template' ? 'file' : 'api';
}

/** Whether a declaration manages even the keys that it leaves out, so that those keep their defaults. */
export function managesAll({ isDeclaredByKey }: AnyDefinition, isImported: boolean, by: Declarer): boolean {
  return !isDeclaredByKey || (by === 'file' && !isImported);
}

/** The keys that only the file can change. */
export async function keysOfFile(
  resources: Resources,
  definition: AnyDefinition,
  resource: Resource,
): Promise<string[] | 'all'> {
  const [declarer, { layers, record }] = [await declarerOf(resources, resource), resource];
  if (declarer === undefined || declarer === 'put') return (declarer && record.declared?.fromTemplate) ?? [];
  return managesAll(definition, layers.imported !== undefined, declarer)
    ? 'all'
    : statedKeys(definition, layers.declared);
}

/** As the file writes its place, such as `clients.shop`. */
export function placeOf({ kind, name: named }: AnyDefinition, { name }: Resource): string {
  return named ? `${kind}.${name}` : kind;
}

/** @param changes Left out: the change is to the resource as a whole. */
export async function requireChangeable(
  resources: Resources,
  definition: AnyDefinition,
  resource: Resource,
  changes?: Values,
): Promise<void> {
  const held = await keysOfFile(resources, definition, resource);
  const key = statedKeys(definition, changes).find((changed) => held === 'all' || held.includes(changed));
  if (held !== 'all' && key === undefined) return;
  throw new Failure('conflict', 'managed_by_file', whyManaged(definition, resource, held === 'all', key));
}

function whyManaged(definition: AnyDefinition, resource: Resource, isWhole: boolean, key: string | undefined): string {
  if (!definition.isDeclaredByKey) {
    const place = placeOf(definition, resource);
    return `The config file declares ${place}. Change it there. Once it has left the file, "ballast apply --prune" deletes it.`;
  }
  if (isWhole)
    return `The config file declares this ${definition.noun} with all its keys. Change ${key ?? 'it'} there.`;
  const by = resource.record.declaredBy === 'put' ? "The realm's template in the config file" : 'The config file';
  return `${by} declares ${key}. Change it there.`;
}

export function heldByDeclaration(what: string): Failure {
  return new Failure('conflict', 'declared', `The realm's declaration has ${what}. PUT the realm without it first.`);
}

/** For a deletion or a rename. The realm's `PUT` would make the resource again under its old name. */
export async function requireUndeclared(
  resources: Resources,
  definition: AnyDefinition,
  resource: Resource,
): Promise<void> {
  await requireChangeable(resources, definition, resource);
  // A kind that is deleted with its declaration is not made again when the template changes, so the API may delete it.
  if (definition.whenUndeclared === 'delete') return;
  if (await declarerOf(resources, resource)) throw heldByDeclaration(placeOf(definition, resource));
}
