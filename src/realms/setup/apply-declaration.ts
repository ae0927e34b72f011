/** Writes one realm's declaration into a transaction. */

import type { RealmDeclaration, Template } from '../../config/declaration.js';
import { DEFINITIONS } from '../../config/resources/all.js';
import { type AnyDefinition, type Declared, declaredIn } from '../../config/resources/definition.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { Failure } from '../../telemetry/errors.js';
import type { Declarer } from '../kinds/resources.js';
import { deleteResource } from '../resources/delete.js';
import type { AnyRecord, Resource } from '../resources/open-resource.js';
import { statedKeys } from '../resources/ownership.js';
import { nameInKey } from '../resources/resource-keys.js';
import type { Resources } from '../resources/resources.js';
import { writeResource } from '../resources/write.js';

/** What the API has declared, which a declaration is made of. */
export interface Put {
  own: RealmDeclaration;
  template: Template | undefined;
  /** Set if it is laid over a changed template. It then undoes only the edits that the template contradicts. */
  isRepeated?: boolean;
}

export interface Applying {
  resources: Resources;
  /** With its template. Without one, an imported realm goes back to its imported settings. */
  declaration: RealmDeclaration | undefined;
  /** Missing if the file declares the realm. */
  put?: Put | undefined;
}

function roleClash({ transaction }: Resources, name: string): Failure {
  const message = `In ${transaction.realm}, "${name}" names both a realm role and a client's role.`;
  return new Failure('conflict', 'role_clash', message);
}

/** By name, with the parents that their names imply. */
export async function wantedIn(
  resources: Resources,
  definition: AnyDefinition,
  declaration: Partial<RealmDeclaration> | undefined,
): Promise<Map<string, Declared<object>>> {
  const wanted = new Map<string, Declared<object>>();
  for (const declared of declaredIn(definition, declaration)) {
    if (wanted.has(declared.name)) throw roleClash(resources, declared.name);
    wanted.set(declared.name, declared);
  }
  // A map's iterator also visits what is added along the way.
  for (const { name } of definition.parentOf ? wanted.values() : []) {
    // A name that implies no parent has none, whatever is stored.
    if (definition.parentOf?.(name) === undefined) continue;
    await endOfSlice();
    const stored = await resources.find(definition, name);
    const parent = stored ? stored.parent : definition.parentOf(name);
    if (parent === undefined || wanted.has(parent)) continue;
    wanted.set(parent, { name: parent, parent: definition.parentOf?.(parent), settings: {} });
  }
  return wanted;
}

/** The keys that a template states, and the realm's own declaration does not. */
export function keysFromTemplate(definition: AnyDefinition, { own, template }: Put): string[] {
  const [owns = [], shared = []] = [own, template].map((part) =>
    statedKeys(definition, declaredIn(definition, part)[0]?.settings),
  );
  return shared.filter((key) => !owns.includes(key));
}

/** Whether the file or an import chose its name. An imported one that the API has written may be an admin's own. */
function isNamedByOperator({ key, name, layers, record }: Resource): boolean {
  if (name !== nameInKey(key)) return false;
  return record.declaredBy === 'file' || (layers.imported !== undefined && layers.edited === undefined);
}

async function declareOne(
  { resources, put }: Applying,
  definition: AnyDefinition,
  { name, parent, settings, path }: Declared<object>,
  by: Declarer,
): Promise<Resource | undefined> {
  const before = await resources.find(definition, name);
  // A name that a realm's admin has taken must not keep the file from being applied, so that role is taken over.
  const isOther = before && !definition.parentOf && before.parent !== parent;
  if (isOther && isNamedByOperator(before)) throw roleClash(resources, name);
  // The API has deleted it since the `PUT`.
  if (!before && by === 'put' && put?.isRepeated) return undefined;

  const fromTemplate = put && definition.isDeclaredByKey ? keysFromTemplate(definition, put) : undefined;
  // A parent that is only implied keeps what the API gave it, unless the file declares the realm.
  const isFresh = by === 'file' || (path !== undefined && (by === 'template' || !put?.isRepeated));
  const overrules = isFresh ? statedKeys(definition, settings) : fromTemplate;
  return writeResource(resources, definition, { name, parent }, { by, settings, overrules, fromTemplate });
}

function isDeclared({ declared, declaredMembers, declaredBy }: AnyRecord): boolean {
  return declared !== undefined || declaredMembers.length > 0 || (declaredBy !== undefined && declaredBy !== 'file');
}

async function undeclare(resources: Resources, definition: AnyDefinition, name: string | undefined): Promise<void> {
  const left = await writeResource(resources, definition, name, { by: 'file', settings: undefined });
  if (definition.whenUndeclared !== 'delete' || left.layers.imported || left.layers.edited) return;
  await deleteResource(resources, definition, left);
}

export async function applyDeclaration(applying: Applying): Promise<void> {
  const { resources, declaration, put } = applying;
  const stored = await Promise.all(DEFINITIONS.map((definition) => resources.records(definition)));
  for (const [index, definition] of DEFINITIONS.entries()) {
    const wanted = await wantedIn(resources, definition, declaration);
    const inTemplate = await wantedIn(resources, definition, definition.isDeclaredByKey ? undefined : put?.template);
    await resources.readAhead(definition.kind, [...wanted.keys()]);
    for (const declared of wanted.values()) {
      await declareOne(
        applying,
        definition,
        declared,
        !put ? 'file' : inTemplate.has(declared.name) ? 'template' : 'put',
      );
    }
    for (const record of stored[index]?.filter(isDeclared) ?? []) {
      const name = definition.name && record.identity.name;
      if (!wanted.has(name ?? definition.kind)) await undeclare(resources, definition, name);
    }
  }
}
