import type { z } from 'zod';
import type { RealmDeclaration, Template } from './declaration.js';
import { suggestion } from './faults.js';
import { checkReferences } from './realm-references.js';
import { DEFINITIONS } from './resources/all.js';
import type { AnyDefinition } from './resources/definition.js';
import { settingsResource } from './resources/settings.js';

export type Templates = Record<string, Template>;

type Written = Record<string, unknown>;
type Named = { name: string };
type ByName = Record<string, Written>;

/** The template's items come last, and only those that the realm does not have itself. */
function byName(own: Named[], shared: Named[] = []): Named[] {
  const taken = new Set(own.map(({ name }) => name));
  return [...own, ...shared.filter(({ name }) => !taken.has(name))];
}

/** One resource's own keys over those that the template gives it. */
function overlay({ kind, layering, sections = [] }: AnyDefinition, own: Written, shared: Written | undefined): Written {
  if (!shared || layering === 'whole') return own;
  const merged = { ...shared, ...own };
  for (const key of sections) {
    if (merged[key]) merged[key] = { ...(shared[key] as Written), ...(own[key] as Written) };
  }
  // Such as a client's roles.
  for (const { kind: key } of DEFINITIONS.filter(({ parent }) => parent?.kind === kind)) {
    if (own[key]) merged[key] = byName(own[key] as Named[], shared[key] as Named[]);
  }
  return merged;
}

function mergeSection(definition: AnyDefinition, own: object, shared: object): object {
  if (Array.isArray(own)) return byName(own, shared as Named[]);
  if (!definition.name) return overlay(definition, own as Written, shared as Written);
  const merged = new Map(Object.entries(shared as ByName));
  for (const [name, settings] of Object.entries(own as ByName))
    merged.set(name, overlay(definition, settings, merged.get(name)));
  return Object.fromEntries(merged);
}

/** A realm's own keys go over its template's, and the resources of the two add up. Other lists are replaced whole. */
export function withTemplate(own: RealmDeclaration, template: Template | undefined): RealmDeclaration {
  if (!template) return own;
  const merged = overlay(settingsResource, own, template);
  for (const definition of DEFINITIONS) {
    const [ours, shared] = [own, template].map((part: Written) => part[definition.kind]);
    if (ours && shared) merged[definition.kind] = mergeSection(definition, ours, shared);
  }
  return merged as RealmDeclaration;
}

export function templateOf({ template }: RealmDeclaration, templates: Templates): Template | undefined {
  return template !== undefined && Object.hasOwn(templates, template) ? templates[template] : undefined;
}

/** Checks a realm together with its template. @param rule See `checkReferences`. */
export function checkTemplated(
  realm: RealmDeclaration,
  templates: Templates,
  context: z.RefinementCtx,
  at: string[] = [],
  rule = '',
): void {
  const template = templateOf(realm, templates);
  if (realm.template === undefined || template)
    return void checkReferences(withTemplate(realm, template), context, at, rule);
  const message = `the file has no template "${realm.template}"${suggestion(realm.template, Object.keys(templates))}`;
  context.addIssue({ code: 'custom', path: [...at, 'template'], message });
}
