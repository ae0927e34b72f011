/** What each sort of writer does to a resource's layers. These are pure functions. */
import { isMap } from '../../config/as-written.js';
import type { AnyDefinition, Name } from '../../config/resources/definition.js';
import { combine, type Values } from '../kinds/layers.js';
import type { Declarer } from '../kinds/resources.js';
import type { Edits, Layers } from './open-resource.js';
import { heldByDeclaration, managesAll, statedKeys } from './ownership.js';

export interface Import<Settings> {
  by: 'import';
  settings: Partial<Settings>;
  uid?: string | undefined;
  /** The account that an imported client comes with. */
  serviceAccountId?: string | undefined;
}

export interface Declaration<Settings> {
  by: Declarer;
  /** Missing if the declaration no longer has the resource. */
  settings: Partial<Settings> | undefined;
  /** The keys whose edits by the API it undoes: all, if it manages all. Left out: the edits stay. */
  overrules?: string[] | undefined;
  /** Set if the declaration is as it was, so that only the edits are to change. */
  keepsDeclaration?: true;
  /** See `Layer`. */
  fromTemplate?: string[] | undefined;
}

export interface Edit<Settings> {
  /** A group that SCIM makes has no layer, and so is the directory's to delete until someone else writes it. */
  by: 'api' | 'scim';
  /** Each key replaces the one before, and a section's keys do so one by one. With `layering: 'whole'`, all the settings. */
  settings?: Edits<Settings> | undefined;
  /** Disables it whatever a declaration says, or ends that. */
  suspended?: boolean | undefined;
  /** A new full name, with its parent if that is not the one that the name implies. */
  name?: string | Name | undefined;
  /** For a new resource whose id the caller chooses. */
  uid?: string | undefined;
}

export type Change<Settings> = Import<Settings> | Declaration<Settings> | Edit<Settings>;

export function isEdit<Settings>(change: Change<Settings>): change is Edit<Settings> {
  return change.by === 'api' || change.by === 'scim';
}

function filterKeys(
  { sections = [] }: AnyDefinition,
  values: Values,
  keeps: (key: string, value: unknown) => boolean,
): Values {
  const entries = Object.entries(values).flatMap(([key, value]) => {
    if (!sections.includes(key) || !isMap(value)) return keeps(key, value) ? [[key, value]] : [];
    const left = Object.entries(value).filter(([own, part]) => keeps(`${key}.${own}`, part));
    return left.length > 0 ? [[key, Object.fromEntries(left)]] : [];
  });
  return Object.fromEntries(entries);
}

function afterDeclaration(
  definition: AnyDefinition,
  layers: Layers<Values>,
  change: Declaration<Values>,
): Layers<Values> {
  const { by, settings, overrules } = change;
  const { imported, declared, edited } = layers;
  if (!settings && definition.whenUndeclared === 'disable') {
    if (!declared || declared.enabled === false) return layers;
    // Once it is disabled, the API may enable it again.
    return {
      imported,
      declared: { ...declared, enabled: false },
      edited: edited?.enabled ? { ...edited, enabled: false } : edited,
    };
  }
  if (!overrules || !edited) return { imported, declared: settings, edited };
  if (managesAll(definition, imported !== undefined, by)) return { imported, declared: settings };
  return { imported, declared: settings, edited: filterKeys(definition, edited, (key) => !overrules.includes(key)) };
}

/** The API can take away what was imported, but not what is declared. */
function withMembers(key: string, layers: Layers<Values>, wanted: string[]): Layers<Values> {
  const [imported = [], declared = []] = [layers.imported?.[key], layers.declared?.[key]] as (string[] | undefined)[];
  const [kept, below] = [new Set(wanted), new Set([...imported, ...declared])];
  const lost = declared.find((member) => !kept.has(member));
  if (lost !== undefined) throw heldByDeclaration(`the role ${lost} here`);
  return {
    imported: layers.imported && { ...layers.imported, [key]: imported.filter((member) => kept.has(member)) },
    declared: layers.declared,
    edited: { ...layers.edited, [key]: wanted.filter((member) => !below.has(member)) },
  };
}

function afterEdit(definition: AnyDefinition, layers: Layers<Values>, settings: Values): Layers<Values> {
  const { layering, sections = [], members } = definition;
  if (layering === 'whole') return { ...layers, edited: settings };
  const edited = { ...layers.edited };
  for (const [key, value] of Object.entries(settings)) {
    if (value === undefined || key === members) continue;
    edited[key] = sections.includes(key) ? { ...(edited[key] as Values), ...(value as Values) } : value;
  }
  // A `null` is needed only where it hides something.
  const below = new Set(statedKeys(definition, combine(definition, [layers.imported, layers.declared])));
  const after = { ...layers, edited: filterKeys(definition, edited, (key, value) => value !== null || below.has(key)) };
  return members && settings[members] ? withMembers(members, after, settings[members] as string[]) : after;
}

/** A layer that the change leaves alone is the same object afterwards. */
export function layersAfter(definition: AnyDefinition, layers: Layers<Values>, change: Change<Values>): Layers<Values> {
  if (change.by === 'import') return { ...layers, imported: change.settings };
  if (!isEdit(change)) return afterDeclaration(definition, layers, change);
  return change.settings ? afterEdit(definition, layers, change.settings) : layers;
}
