/** Puts a conflict in the words that the file and the API use: names in place of keys, and no secrets. */
import { asWritten } from '../../config/as-written.js';
import { definitionOf } from '../../config/resources/all.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { mapReferences, mapSecrets, NOBODY, referencesIn } from '../../config/resources/paths.js';
import { settingsResource } from '../../config/resources/settings.js';
import type { ConsumerKey } from '../../link/contract.js';
import type { RecordKey } from '../../store/queries/conflicted.js';
import type { RecordConflict } from '../../store/records/join.js';
import type { Layer } from '../kinds/layers.js';
import { LAYERS } from '../kinds/layers.js';
import { realmKind } from '../kinds/realm-record.js';
import { keyIn, kindIn, type ResourceName, resourceId, resourceKind } from '../kinds/resources.js';
import { userKind } from '../kinds/users.js';
import type { Resources } from '../resources/resources.js';
import { HELD_KINDS } from '../resources/user-holders.js';

const HIDDEN = '(hidden)';

/** What a conflict is about. */
export interface ConflictSubject {
  /** As the file has it, such as `clients` or `users`. */
  kind: string;
  /** A user's id, or a resource's name. */
  record: string;
  /** What people call the record. */
  name: string;
  field: string;
  /** Which member of a set. The values then say whether it belongs. */
  member?: string | undefined;
}

/** Nothing if the record is no resource's. */
export function definitionAt({ table, id }: RecordKey): AnyDefinition | undefined {
  if (table === realmKind.table) return settingsResource;
  return table === resourceKind.table ? definitionOf(kindIn(id)) : undefined;
}

/** The kind of resource whose keys a set holds, if it holds any. */
export function kindOfMembers(key: RecordKey, field: string): string | undefined {
  const definition = definitionAt(key);
  if (definition) return definition.references?.find(({ at }) => at === definition.members)?.to;
  return HELD_KINDS.find((kind) => kind === field);
}

function fieldOf({ members = '', section, declaredIn }: AnyDefinition, field: string): string {
  const names: Record<string, string> = {
    identity: 'name',
    // What only the API can write has no other layer to be told from.
    edited: (section ?? declaredIn) ? 'edited' : 'settings',
    importedMembers: members,
    editedMembers: members,
    declaredMembers: `declared${members.charAt(0).toUpperCase()}${members.slice(1)}`,
    apiKeys: 'keys',
  };
  return names[field] ?? field;
}

export async function subjectOf(
  resources: Resources,
  key: RecordKey,
  conflict: RecordConflict,
): Promise<ConflictSubject> {
  const { table, id } = key;
  const [definition, held, { field }] = [definitionAt(key), kindOfMembers(key, conflict.field), conflict];
  const member = held && conflict.member ? await resources.lastNameOf(held, conflict.member) : conflict.member;
  if (!definition) {
    const user = table === userKind.table ? await resources.transaction.get(userKind, id) : undefined;
    return { kind: table, record: id, name: user?.username ?? id, field, member };
  }
  const isRealm = definition === settingsResource;
  const name = isRealm ? id : await resources.lastNameOf(definition.kind, keyIn(id));
  return { kind: isRealm ? table : definition.kind, record: name, name, field: fieldOf(definition, field), member };
}

async function showLayer(resources: Resources, definition: AnyDefinition, layer: Layer): Promise<unknown> {
  const names = new Map<string, string>();
  for (const { reference, name: key } of referencesIn(definition, layer.values)) {
    if (!reference.isOptional) names.set(resourceId(reference.to, key), await resources.lastNameOf(reference.to, key));
  }
  const settings = {
    ...mapReferences(
      definition,
      layer.values,
      ({ reference, name }) => names.get(resourceId(reference.to, name)) ?? name,
    ),
    ...resources.seal.open(layer),
  };
  // The keys that no file has stay, since two values may differ only in when a secret was set.
  const shown = mapSecrets(definition, { ...settings, ...asWritten(definition, settings) }, () => HIDDEN);
  return JSON.parse(JSON.stringify(shown, (_, part) => (part === NOBODY ? '(nobody)' : part)));
}

/** One of the values that a field holds. */
export async function showValue(resources: Resources, key: RecordKey, field: string, value: unknown): Promise<unknown> {
  if (value === null) return value;
  const definition = definitionAt(key);
  if (!definition) return field === 'password' ? HIDDEN : value;
  if (field === 'identity') return (value as ResourceName).name;
  if (field === 'apiKeys') return (value as ConsumerKey[]).map((apiKey) => ({ ...apiKey, digest: HIDDEN }));
  return LAYERS.some((layer) => layer === field) ? showLayer(resources, definition, value as Layer) : value;
}
