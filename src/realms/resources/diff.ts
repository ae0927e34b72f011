/** Reads off a transaction what it does to a realm's resources, in the file's own terms. Diffs and events both show this. */

import { isDeepStrictEqual } from 'node:util';
import { asWritten, isMap, type Written } from '../../config/as-written.js';
import type { Path } from '../../config/faults.js';
import { REALM_DEFAULTS } from '../../config/realm.js';
import { DEFINITIONS, isStandalone } from '../../config/resources/all.js';
import { type AnyDefinition, isSealed } from '../../config/resources/definition.js';
import { mapSecrets } from '../../config/resources/paths.js';
import { type Settings, settingsResource } from '../../config/resources/settings.js';
import { timestamp } from '../../config/values.js';
import { endOfSlice } from '../../queues/time-slice.js';
import type { SettingChange } from '../kinds/audit.js';
import { combine } from '../kinds/layers.js';
import { isDeleting, realmKind } from '../kinds/realm-record.js';
import { kindIn, resourceKind } from '../kinds/resources.js';
import type { AnyRecord, Resource } from './open-resource.js';
import { realmSettings } from './realm-settings.js';
import type { Resources } from './resources.js';

export interface DiffEntry {
  /** A resource's noun, or `user`. */
  kind: string;
  name: string;
  action: 'added' | 'changed' | 'disabled' | 'deleted';
  settings: SettingChange[];
}

export interface ResourceChange extends Omit<DiffEntry, 'kind'> {
  definition: AnyDefinition;
  /** Set if it has been renamed or moved. */
  formerName?: string | undefined;
}

/** By key, such as `tokens.accessTtl`. */
type Flat = Map<string, unknown>;

/** A value that is compared, and never shown. */
class Hidden {
  constructor(readonly value: unknown) {}
}

function flat(settings: Written, prefix = '', hidden?: ReadonlySet<string>, into: Flat = new Map()): Flat {
  for (const [name, value] of Object.entries(settings)) {
    const key = prefix + name;
    if (value === undefined) continue;
    if (hidden?.has(key)) into.set(key, new Hidden(value));
    else if (isMap(value)) flat(value, `${key}.`, hidden, into);
    else into.set(key, value);
  }
  return into;
}

function differences(before: Flat, after: Flat, isNew = false): SettingChange[] {
  return [...new Set([...after.keys(), ...before.keys()])].flatMap((key): SettingChange[] => {
    const [from, to] = [before.get(key), after.get(key)];
    if (isDeepStrictEqual(from, to)) return [];
    const action = to === undefined ? 'removed' : isNew || from === undefined ? 'added' : 'changed';
    if (from instanceof Hidden || to instanceof Hidden) return [{ key, action }];
    return [{ key, action, from: isNew ? undefined : from, to }];
  });
}

export function settingChanges(before: Written, after: Written): SettingChange[] {
  return differences(flat(before), flat(after));
}

/** A list is compared whole, so one secret hides all of its list. */
function keyOfPath(path: Path): string {
  const item = path.findIndex((step) => typeof step === 'number');
  return (item < 0 ? path : path.slice(0, item)).join('.');
}

/** The keys that are secret, sealed or too long to read. */
function hiddenKeys(definition: AnyDefinition, written: Written): string[] {
  const keys = [...(definition.bulky ?? []), ...Object.keys(written).filter((key) => isSealed(definition, key))];
  mapSecrets(definition, written, (path) => keys.push(keyOfPath(path)));
  return keys;
}

function writtenInForce(definition: AnyDefinition, settings: object): Written {
  return asWritten(definition, definition.inForce?.(settings) ?? settings);
}

function flatSettings(definition: AnyDefinition, settings: object, prefix = ''): Flat {
  const written = writtenInForce(definition, settings);
  return flat(written, prefix, new Set(hiddenKeys(definition, written).map((key) => prefix + key)));
}

/** Each is compared whole. Only the API's edits count, so these keys never show in the diff of an import. */
function editsNotInFile({ notInFile = [], secrets = [] }: AnyDefinition, { layers }: Resource, prefix = ''): Flat {
  const edits = Object.entries(layers.edited ?? {}).filter(([key]) => notInFile.includes(key));
  const isSecret = (key: string): boolean => secrets.some(({ at }) => at === key);
  return new Map(edits.map(([key, value]) => [prefix + key, isSecret(key) ? new Hidden(value) : value]));
}

function flatResource(definition: AnyDefinition, resource: Resource): Flat {
  const keys = new Map([...flatSettings(definition, resource.settings), ...editsNotInFile(definition, resource)]);
  for (const { id, expiresAt } of resource.record.apiKeys ?? []) {
    keys.set(`keys.${id}.expiresAt`, expiresAt ? timestamp(expiresAt) : 'never');
  }
  return keys;
}

/** A resource as keys of its realm. One that is stored sealed is a single key, such as `webhooks.siem`. */
function flatPart(definition: AnyDefinition, resource: Resource): Flat {
  if (definition === settingsResource) return flatSettings(definition, realmSettings(resource as Resource<Settings>));
  const key = definition.name ? `${definition.kind}.${resource.name}` : definition.kind;
  if (definition.sealed) return new Map([[key, new Hidden(writtenInForce(definition, resource.settings))]]);
  const keys = flatSettings(definition, resource.settings, `${key}.`);
  // One that states nothing counts too: an empty scope replaces the standard one of its name.
  if (keys.size === 0) keys.set(key, {});
  return new Map([...keys, ...editsNotInFile(definition, resource, `${key}.`)]);
}

const defaults = new Map<AnyDefinition, Flat>();

/** What a resource has that states nothing. */
function defaultsOf(definition: AnyDefinition): Flat {
  const known = defaults.get(definition);
  if (known) return known;
  const blank = flatSettings(definition, definition === settingsResource ? REALM_DEFAULTS : combine(definition, []));
  defaults.set(definition, blank);
  return blank;
}

function compare(
  definition: AnyDefinition,
  before: Flat | undefined,
  after: Flat | undefined,
): Pick<DiffEntry, 'action' | 'settings'> {
  // If the file cannot declare the kind, the deletion's event lists its last settings, since nothing else records them.
  if (!after)
    return { action: 'deleted', settings: isInFile(definition) ? [] : differences(before as Flat, new Map()) };
  if (!before) {
    return { action: 'added', settings: differences(defaultsOf(definition), after, true) };
  }
  const settings = differences(before, after);
  const others = settings.filter(({ key, to }) => key !== 'enabled' || to !== false);
  return others.length < settings.length ? { action: 'disabled', settings: others } : { action: 'changed', settings };
}

function isInFile({ section, declaredIn }: AnyDefinition): boolean {
  return (section ?? declaredIn) !== undefined;
}

interface Sides<Side> {
  before?: Side | undefined;
  after?: Side | undefined;
}

/** The records that a transaction has changed, by kind. */
function changedRecords({ transaction }: Resources): Map<string, Sides<AnyRecord>[]> {
  const byKind = new Map<string, Sides<AnyRecord>[]>(DEFINITIONS.map(({ kind }) => [kind, []]));
  for (const { before, after } of transaction.changes(realmKind)) {
    byKind.get(settingsResource.kind)?.push({ before: isDeleting(before) ? undefined : before, after });
  }
  for (const sides of transaction.changes(resourceKind)) {
    if (sides.before ?? sides.after) byKind.get(kindIn(sides.id))?.push(sides);
  }
  return byKind;
}

export async function resourceChanges(resources: Resources): Promise<ResourceChange[]> {
  const records = changedRecords(resources);
  const [own] = records.get(settingsResource.kind) ?? [];
  const realm: Sides<Flat> = { before: own && !own.before ? undefined : new Map(), after: new Map() };
  if (own && !own.after) realm.after = undefined;
  const changes: ResourceChange[] = [];
  for (const definition of DEFINITIONS) {
    for (const sides of records.get(definition.kind) ?? []) {
      await endOfSlice();
      const before = sides.before && (await resources.open(definition, sides.before, 'last'));
      const after = sides.after && (await resources.open(definition, sides.after, 'last'));
      if (isStandalone(definition)) {
        const { name } = (after ?? before) as Resource;
        const [from, to] = [before, after].map((resource) => resource && flatResource(definition, resource));
        const formerName = before?.name === name ? undefined : before?.name;
        changes.push({ definition, name, formerName, ...compare(definition, from, to) });
        continue;
      }
      for (const [key, value] of before ? flatPart(definition, before) : []) realm.before?.set(key, value);
      for (const [key, value] of after ? flatPart(definition, after) : []) realm.after?.set(key, value);
    }
  }
  const definition = settingsResource as AnyDefinition;
  const ofRealm = { definition, name: resources.transaction.realm, ...compare(definition, realm.before, realm.after) };
  return [ofRealm as ResourceChange, ...changes].filter(
    ({ action, settings, formerName }) => action !== 'changed' || settings.length > 0 || formerName !== undefined,
  );
}

/** The lines of a diff, which has only what the file can declare. */
export async function changesIn(resources: Resources): Promise<DiffEntry[]> {
  return (await resourceChanges(resources))
    .filter(({ definition }) => isInFile(definition))
    .map(({ definition, name, action, settings }) => ({ kind: definition.noun, name, action, settings }));
}
