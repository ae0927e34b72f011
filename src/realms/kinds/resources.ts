/**
 * The stored format of resources. Every kind has the same fields, and all but a realm's settings share one table.
 *
 * A resource's settings lie in three layers, which record who set what: an import, a declaration (the file, a template
 * or a `PUT` of the whole realm), and the API's edits. So `apply` can run at any time without undoing an admin's work.
 */

import { z } from 'zod';
import { DEFINITIONS, definitionOf } from '../../config/resources/all.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { referencesIn } from '../../config/resources/paths.js';
import type { ConsumerKey } from '../../link/contract.js';
import { counter, flag, set, value } from '../../store/records/fields.js';
import { defineKind, type RecordOf, type View } from '../../store/records/kind.js';
import { type Rules, registerSchema } from '../../store/records/register.js';
import { withLatestKeys } from './key-times.js';
import { combine, LAYERS, type Layer, type LayerName, type Values } from './layers.js';
import { type MergeRule, safeIf } from './merge-rules.js';

export interface ResourceName {
  /** The full name, such as `eng/web` or `shop:editor`. */
  name: string;
  /** The parent's key, and the part of the name that follows the parent's. */
  parent?: string | undefined;
  ownName?: string | undefined;
}

/** What declares a resource. `file` stays on one that has left the file, until it is pruned. */
export type Declarer = 'file' | 'template' | 'put';

const LAYER_RULES: Rules<Layer | null> = {
  ...safeIf<Layer>((layer) => layer?.values.enabled === false),
  gist(layer) {
    const ignored = (layer && definitionOf(layer.kind).merge?.ignoring) ?? [];
    return (
      layer && {
        ...layer,
        keyTimes: 0,
        values: { ...layer.values, ...Object.fromEntries(ignored.map((key) => [key, 0])) },
      }
    );
  },
  amend(winner, all) {
    if (winner?.keyTimes) return withLatestKeys(winner, all);
    const { amend, sealedFollows: key } = (winner && definitionOf(winner.kind).merge) ?? {};
    if (!winner || !amend) return winner;
    const rivals = all.map((layer) => layer?.values);
    const values = amend(winner.values, rivals) as Values;
    if (key === undefined || values[key] === winner.values[key]) return { ...winner, values };
    const { sealed, sealedKeys } = all.find((layer) => layer?.values[key] === values[key]) ?? {};
    const { sealed: _, sealedKeys: __, ...unsealed } = winner;
    return { ...unsealed, values, ...(sealed !== undefined && { sealed, sealedKeys }) };
  },
};

/** A site sets aside a layer of a kind that it does not know. */
const layerSchema = z.looseObject({
  kind: z.enum(DEFINITIONS.map(({ kind }) => kind)),
  values: z.record(z.string(), z.unknown()),
});

const layer = { ...value<Layer | undefined>(LAYER_RULES), schema: () => registerSchema(layerSchema.nullable()) };

export const RESOURCE_FIELDS = {
  identity: value<ResourceName>(),
  /** The id that the API shows. An import keeps Keycloak's. */
  uid: value<string>(),
  imported: layer,
  declared: layer,
  edited: layer,
  /** Each layer's part of the definition's `members`. */
  importedMembers: set(),
  declaredMembers: set(),
  editedMembers: set(),
  declaredBy: value<Declarer | undefined>(),
  /** Disabled through the API, whatever the layers say. */
  suspended: value<boolean | undefined>(safeIf((isSuspended) => isSuspended === true)),
};

export const CONFLICTING_FIELDS = ['identity', ...LAYERS, ...LAYERS.map(membersField), 'suspended'] as const;

export type Layered = View<typeof RESOURCE_FIELDS>;

export function membersField<Name extends LayerName>(layer: Name): `${Name}Members` {
  return `${layer}Members`;
}

/** A resource's record has this id. The index finds whatever refers to the resource by the same text. */
export function resourceId(kind: string, key: string): string {
  return `${kind}/${key}`;
}

export function kindIn(id: string): string {
  return id.slice(0, id.indexOf('/'));
}

export function keyIn(id: string): string {
  return id.slice(id.indexOf('/') + 1);
}

export function parentIdOf({ id, identity }: Layered): string | undefined {
  const kind = identity?.parent === undefined ? undefined : definitionOf(kindIn(id)).parent?.kind;
  return kind && resourceId(kind, identity.parent as string);
}

/** One layer with its members, without its sealed keys. */
export function storedLayer({ members }: AnyDefinition, record: Layered, name: LayerName): Values | undefined {
  const [values, listed] = [record[name]?.values, record[membersField(name)]];
  return members && (values || listed.length > 0) ? { ...values, [members]: listed } : values;
}

/** The settings in force, as they are stored: with keys for names, and without what is sealed. */
export function storedSettings(definition: AnyDefinition, record: Layered): Values {
  const layers = LAYERS.map((name) => storedLayer(definition, record, name));
  return combine(definition, layers, record.suspended);
}

/** The ids of the resources that any layer refers to, and of the parent. */
export function referredIds(definition: AnyDefinition, record: Layered): string[] {
  const named = LAYERS.flatMap((name) => referencesIn(definition, storedLayer(definition, record, name)));
  const ids = named.flatMap(({ reference, name }) => (reference.isOptional ? [] : resourceId(reference.to, name)));
  return ids.concat(parentIdOf(record) ?? []);
}

/** What the index finds resources by, besides the ids that they refer to. No kind has a colon, so the two never meet. */
export const TERMS = {
  uid: (kind: string, uid: string): string => `uid:${kind}/${uid}`,
  childOf: (parentId: string): string => `child:${parentId}`,
  /** For a reference that is stored as a name. */
  naming: (kind: string, name: string): string => `naming:${kind}/${name}`,
  unique: (kind: string, what: string, value: string): string => `unique:${kind}/${what}/${value}`,
  own: (kind: string, term: string): string => `own:${kind}/${term}`,
  signingWith: (algorithm: string): string => `algorithm:${algorithm}`,
  apiKey: (digest: string): string => `api key:${digest}`,
};

function* termsOf(record: Layered & { apiKeys: ConsumerKey[] | undefined }): Generator<string> {
  const definition = definitionOf(kindIn(record.id));
  const { kind } = definition;
  const [{ name }, parentId] = [record.identity, parentIdOf(record)];
  const settings = storedSettings(definition, record);
  yield* referredIds(definition, record);
  yield TERMS.uid(kind, record.uid);
  if (parentId !== undefined) yield TERMS.childOf(parentId);
  for (const { reference, name } of referencesIn(definition, settings)) {
    if (reference.isOptional) yield TERMS.naming(reference.to, name);
  }
  for (const { what, value } of definition.unique?.(settings, name) ?? []) yield TERMS.unique(kind, what, value);
  for (const term of definition.terms?.(settings, name) ?? []) yield TERMS.own(kind, term);
  const { algorithm } = definition.tokens?.(settings) ?? {};
  if (algorithm) yield TERMS.signingWith(algorithm);
  for (const { digest } of record.apiKeys ?? []) yield TERMS.apiKey(digest);
}

/** A key stays only if every site has it, and ends at the earliest time that any gave it. */
const CONSUMER_KEYS: MergeRule<ConsumerKey[]> = {
  amend: (winner, all) =>
    (winner ?? []).flatMap((key) => {
      const copies = all.map((keys) => keys?.find(({ id }) => id === key.id));
      const end = Math.min(...copies.map((copy) => copy?.expiresAt ?? Infinity));
      return copies.includes(undefined) ? [] : { ...key, expiresAt: end === Infinity ? undefined : end };
    }),
};

/** The id is the kind and the key. `resources/resource-keys.ts` explains keys. */
export const resourceKind = defineKind({
  table: 'resources',
  announced: true,
  fields: {
    ...RESOURCE_FIELDS,
    /** Only a client has this. */
    serviceAccountId: value<string | undefined>(),
    /** Only a consumer has these. They merge apart from its settings, so that no edit can bring back a revoked key. */
    apiKeys: value<ConsumerKey[] | undefined>(CONSUMER_KEYS),
  },
  listsConflicts: [...CONFLICTING_FIELDS, 'apiKeys'],
  columns: {
    type: ({ id }) => kindIn(id),
    name: ({ identity }) => identity.name,
    lower_name: ({ identity }) => identity.name.toLowerCase(),
  },
  terms: termsOf,
});

export type ResourceRecord = RecordOf<typeof resourceKind>;

/** The id is the client's. A token names its client by that alone, so the epoch must outlive the client. */
export const clientEpochKind = defineKind({
  table: 'clients',
  announced: true,
  fields: {
    epoch: counter(),
    /**
     * Raised when a client is made. A site that is still in format 2 keeps whole clients in this table. It sets aside a
     * record with this field, which it would otherwise take for a client that needs no secret.
     */
    isEpochOnly: flag(),
  },
});

export interface Totals {
  /** By kind. */
  counts: Record<string, number>;
  bytes: number;
  /** Changes with any resource, and is the same at sites that hold the same ones. */
  checksum: number;
}

/** One record for each realm, which stays at its site. Every change of a resource writes it, so changes take turns. */
export const totalsKind = defineKind({ table: 'resource_totals', fields: { totals: value<Totals | undefined>() } });
