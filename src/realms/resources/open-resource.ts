/** Turns a stored record into a resource as code reads it, and a layer's settings into what is stored. */
import { isDeepStrictEqual } from 'node:util';
import { type AnyDefinition, isSealed, type ResourceDefinition } from '../../config/resources/definition.js';
import { mapReferences } from '../../config/resources/paths.js';
import { settingsResource } from '../../config/resources/settings.js';
import type { MasterKey } from '../../crypto/master-key.js';
import type { Sealer } from '../../crypto/sealer.js';
import type { Layer } from '../kinds/layers.js';
import { combine, LAYERS, type LayerName, type Values } from '../kinds/layers.js';
import { keyIn, type Layered, type ResourceRecord, storedLayer } from '../kinds/resources.js';
import { storedSealer } from '../kinds/stored-seals.js';
import { nameInKey, numberInKey } from './resource-keys.js';

/** In the API's layer, `null` takes away what a lower one states. */
export type Edits<Settings> = { [Key in keyof Settings]?: Settings[Key] | null | undefined };

export interface Layers<Settings> {
  imported?: Partial<Settings> | undefined;
  declared?: Partial<Settings> | undefined;
  edited?: Edits<Settings> | undefined;
}

/** A realm's own record, which holds its settings, lacks the fields that only other kinds have. */
export type AnyRecord = Layered & Partial<Pick<ResourceRecord, 'serviceAccountId' | 'apiKeys'>>;

export interface Resource<Settings = object> {
  key: string;
  name: string;
  /** The parent's full name, and the rest of its own. */
  parent: string | undefined;
  ownName: string;
  /** What its layers add up to. These have no defaults, and names for references. */
  settings: Settings;
  layers: Layers<Settings>;
  record: AnyRecord;
}

/** Gives the name that a key has now, or `undefined` if its resource is deleted. */
export type NameOf = (kind: string, key: string) => string | undefined;

/** Seals a realm's layers. Equal settings give equal texts, so sites that write the same ones have no conflict. */
export class LayerSeal {
  readonly #sealer: Sealer<Values>;

  constructor(
    masterKey: MasterKey,
    private readonly realm: string,
  ) {
    this.#sealer = storedSealer(masterKey, 'realm settings');
  }

  open(layer: Pick<Layer, 'sealed'> | undefined): Values {
    const opened = layer?.sealed === undefined ? {} : this.#sealer.open(this.realm, layer.sealed);
    // Going on without them would turn a delegated realm into one that rejects every password.
    if (!opened) throw new Error(`the master key does not open the settings of realm ${this.realm}`);
    return opened;
  }

  /** @param current Keeps its text if it holds the same, even under the previous master key. */
  seal(definition: AnyDefinition, settings: Values, current?: Layer): Layer {
    const { kind } = definition;
    // JSON drops what is `undefined`, which a comparison would take for a difference.
    const entries = Object.entries(JSON.parse(JSON.stringify(settings)) as Values);
    const isSecret = ([key, value]: [string, unknown]): boolean => value !== null && isSealed(definition, key);
    const values = Object.fromEntries(entries.filter((entry) => !isSecret(entry)));
    const secret = Object.fromEntries(entries.filter(isSecret));
    if (Object.keys(secret).length === 0) return { kind, values };
    const isSame = isDeepStrictEqual(this.open(current), secret);
    const sealed = isSame ? current?.sealed : this.#sealer.sealAlike(this.realm, secret);
    if (!definition.sealed || !('only' in definition.sealed)) return { kind, values, sealed };
    return { kind, values, sealed, sealedKeys: Object.fromEntries(Object.keys(secret).map((key) => [key, true])) };
  }
}

export function openResource<Settings>(
  typed: ResourceDefinition<Settings>,
  record: AnyRecord,
  seal: LayerSeal,
  nameOf: NameOf,
): Resource<Settings> {
  const definition = typed as AnyDefinition;
  const open = (layer: LayerName): Values | undefined => {
    const stored = storedLayer(definition, record, layer);
    const named = mapReferences(definition, stored, ({ reference: { to, isOptional, whenDeleted }, name: key }) => {
      if (isOptional) return key;
      return nameOf(to, key) ?? (whenDeleted === 'keep-name' ? nameInKey(key) : undefined);
    });
    return named && { ...named, ...seal.open(record[layer]) };
  };
  const [imported, declared, edited] = LAYERS.map(open);
  const isSettings = definition.kind === settingsResource.kind;
  const { name, ownName = name } = isSettings ? { name: record.id, ownName: undefined } : record.identity;
  return {
    key: isSettings ? record.id : keyIn(record.id),
    name,
    parent: ownName === name ? undefined : name.slice(0, -(ownName.length + 1)),
    ownName,
    settings: combine(definition, [imported, declared, edited], record.suspended) as Settings,
    layers: { imported, declared, edited } as Layers<Settings>,
    record,
  };
}

/** A site can hear of a name's next resource before it hears that the last was deleted. The name means the newer. */
export function newest<Item extends { id: string }>(namesakes: Item[]): Item | undefined {
  return namesakes.toSorted((first, second) => numberInKey(second.id) - numberInKey(first.id))[0];
}
