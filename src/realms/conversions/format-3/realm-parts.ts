import { digest } from '../../../crypto/secret.js';
import type {
  Layer,
  Lifecycle,
  NamedResource,
  NewSource,
  OldRealm,
  OldRealmLayer,
  Resource,
  Source,
  Values,
} from './formats.js';
import type { Origins } from './origins.js';
import { invented, mapRegister, type Register, shownIn } from './registers.js';
import type { Seals } from './seals.js';

const KINDS = ['delegate', 'identityProviders', 'webhooks', 'clientScopes'];
const DECLARERS = { file: 'file', api: 'put', import: null } as const;

function settingsLayer(layer: OldRealmLayer | null, seals: Seals): Layer | null {
  if (!layer) return null;
  const { sealed, ownMail: _, clientScopes: __, ...values } = layer;
  const opened = seals.settings(sealed);
  if (!opened) return { kind: 'settings', values, sealed: sealed as string };
  const stored = seals.layer('settings', values, { legacy: opened.legacy, mail: opened.mail }, sealed);
  const sealedKeys = ['legacy', 'mail'].filter((key) => opened[key] !== undefined).map((key) => [key, true]);
  return stored.sealed === undefined ? stored : { ...stored, sealedKeys: Object.fromEntries(sealedKeys) };
}

/** Without its template's fingerprint, the realm is declared again at the next start. See `Origins.orTemplate`. */
function newSource(source: Source | null): NewSource | null {
  return source?.by === 'api' ? { by: 'api', declaration: digest(source.sealed), template: '' } : source;
}

/** What a `PUT` declared moves to a record of its own. Two sites' `PUT`s may have left several. By id. */
export function declarationsIn({ source }: OldRealm): Map<string, Lifecycle & { sealed: Register<string> }> {
  const texts = source?.values.flatMap(({ value }) => (value?.by === 'api' ? value.sealed : [])) ?? [];
  return new Map(texts.map((sealed) => [digest(sealed), { sealed: invented(sealed) }]));
}

/** Its epoch, its counters and `suspended` stay as they are. */
export function settingsFrom(
  realm: OldRealm,
  seals: Seals,
  origins: Origins,
): Resource & { source: Register<NewSource | null> | undefined } {
  const { base, declared, source, edited: _, edits: __, ...kept } = realm;
  return {
    ...kept,
    source: mapRegister(source, newSource),
    imported: mapRegister(base, (layer) => settingsLayer(layer, seals)),
    declared: mapRegister(declared, (layer) => settingsLayer(layer, seals)),
    declaredBy: origins.hasTemplate
      ? invented('template', source)
      : mapRegister(source, (own) => own && DECLARERS[own.by]),
  };
}

/** By name. */
function partsIn(layer: OldRealmLayer | null, kind: string, seals: Seals): Record<string, Values> {
  if (kind === 'clientScopes') return layer?.clientScopes ?? {};
  const section = seals.settings(layer?.sealed)?.[kind];
  return ((kind === 'delegate' ? section && { delegate: section } : section) ?? {}) as Record<string, Values>;
}

function partLayer(layer: OldRealmLayer | null, kind: string, name: string, seals: Seals): Layer | null {
  const parts = partsIn(layer, kind, seals);
  if (!Object.hasOwn(parts, name)) return null;
  const values = parts[name] as Values;
  return kind === 'clientScopes' ? { kind, values } : seals.serverLayer(kind, values, layer?.sealed);
}

/** An edit whose seal does not open must not pass for one that removes the server. */
function editedLayer(edit: OldRealmLayer | null, kind: string, name: string, seals: Seals): Layer | null {
  if (seals.settings(edit?.sealed)) return partLayer(edit, kind, name, seals);
  return { kind, values: {}, sealed: edit?.sealed as string };
}

/** Whether the master key opens all the settings that the realm's own record seals. */
export function opensAll({ base, declared, edited = {} }: OldRealm, seals: Seals): boolean {
  const written = [base, declared, ...Object.values(edited)].flatMap((register) => register?.values ?? []);
  return written.every(({ value }) => seals.settings(value?.sealed));
}

function editsOf({ edited = {} }: OldRealm, kind: string): Map<string, Register<OldRealmLayer | null>> {
  const edits = Object.entries(edited).flatMap(([place, register]) => {
    // A name may have dots.
    const [section, name = 'delegate'] = place.split(/\.(.+)/, 2);
    return section === kind ? [[name, register] as const] : [];
  });
  return new Map(edits);
}

export function* resourcesIn(realm: OldRealm, seals: Seals, origins: Origins): Generator<NamedResource> {
  for (const kind of KINDS) {
    const edits = editsOf(realm, kind);
    const written = [realm.base, realm.declared].flatMap((register) => register?.values ?? []);
    const names = written.flatMap(({ value }) => Object.keys(partsIn(value, kind, seals)));
    for (const name of new Set([...names, ...edits.keys()])) {
      const edit = edits.get(name);
      const [imported, declared] = [realm.base, realm.declared].map((register) =>
        mapRegister(register, (layer) => partLayer(layer, kind, name, seals)),
      );
      const edited = mapRegister(edit, (layer) => editedLayer(layer, kind, name, seals));
      // An edit replaces the layers below it, even if it removes the server.
      const exists = shownIn(edit) ? shownIn(edited) : (shownIn(declared) ?? shownIn(imported));
      const declarer = origins.declarerOfPart(kind, name);
      const declaredBy = shownIn(declared) && declarer && invented<typeof declarer>(declarer, declared);
      yield { kind, name, state: exists ? { imported, declared, edited, declaredBy } : { deleted: true } };
    }
  }
}
