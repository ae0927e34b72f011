/**
 * Holds one edit to the rules that a file must pass. It reads only what the edit names, and what the index says names
 * the edited resource, so it costs the same in a realm of any size.
 */

import { z } from 'zod';
import { type Fault, formatFault, MAX_HINTS, suggestion } from '../../config/faults.js';
import { DEFINITIONS, definitionOf, missingTarget } from '../../config/resources/all.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { type Named, referencesIn } from '../../config/resources/paths.js';
import { settingsResource } from '../../config/resources/settings.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { BadFields, Failure } from '../../telemetry/errors.js';
import { resourceKind, TERMS } from '../kinds/resources.js';
import { type Use, usesOf } from './holders.js';
import type { Resource } from './open-resource.js';
import { ofKind, type Resources } from './resources.js';
import { readTotals, totalsAfter } from './totals.js';

const MAX_REPORTED_FAULTS = 20;
/** A node holds much of a realm's setup in memory. */
const MAX_SETUP_MEGABYTES = 32;
/** Every read of a resource looks each of them up. */
const MAX_REFERENCES = 10_000;
/** A hint is looked for among this many names. */
const MAX_HINT_NAMES = 1000;

function wouldBreak(faults: Fault[]): Failure {
  return new Failure(
    'conflict',
    'in_use',
    `That would break ${faults.slice(0, MAX_REPORTED_FAULTS).map(formatFault).join('. ')}`,
  );
}

/** The refusal to delete what these still name. */
export function stillInUse(uses: Use[]): Failure {
  const sentences = uses
    .slice(0, MAX_REPORTED_FAULTS)
    .map(
      ({ reference, name, path }) =>
        `The ${definitionOf(reference.to).noun} "${name}" is still used by ${z.core.toDotPath(path)}.`,
    );
  return new Failure('conflict', 'in_use', `${sentences.join(' ')} Take it out there first.`);
}

/** @param without A kind to count as absent, which gives the faults from before its one resource was made. */
async function ownFaults(
  resources: Resources,
  definition: AnyDefinition,
  resource: Resource | undefined,
  without?: string,
): Promise<Fault[]> {
  if (!definition.check || !resource) return [];
  const present = new Set<string>();
  for (const { kind, name } of DEFINITIONS)
    if (!name && kind !== without && (await resources.has(kind))) present.add(kind);
  const faults: Fault[] = [];
  definition.check(
    resource.settings,
    (path, message) => faults.push({ path, message }),
    (kind) => present.has(kind),
  );
  return faults;
}

/** An import may have left faults. They are no reason to refuse a change that adds none. */
function added<Item>(before: Item[], after: Item[], gist: (item: Item) => string): Item[] {
  const old = new Set(before.map(gist));
  return after.filter((item) => !old.has(gist(item)));
}

async function unknownNames(
  resources: Resources,
  definition: AnyDefinition,
  before: Resource | undefined,
  after: Resource,
): Promise<Fault[]> {
  const [had, has] = [referencesIn(definition, before?.settings), referencesIn(definition, after.settings)];
  const faults: Fault[] = [];
  for (const named of added(had, has, ({ reference, name }) => `${reference.at} ${name}`)) {
    const { reference, name, path } = named;
    if (faults.length === MAX_HINTS) continue;
    await endOfSlice();
    if (reference.isOptional) {
      // Another site would take it for an assignment that met the deletion, and remove it.
      if (!(await resources.isNameDeleted(reference.to, name))) continue;
      faults.push({
        path,
        message: `the ${definitionOf(reference.to).noun} "${name}" was deleted; make it again first`,
      });
      continue;
    }
    const target = await resources.find(definitionOf(reference.to), name);
    if (target && (reference.only?.accepts(target.settings as never) ?? true)) continue;
    const query = { ...ofKind(definitionOf(reference.to)), limit: MAX_HINT_NAMES };
    const known = target ? [] : await resources.transaction.findStored(resourceKind, query);
    faults.push({
      path,
      message:
        missingTarget(named) +
        suggestion(
          name,
          known.map(({ identity }) => identity.name),
        ),
    });
  }
  return faults;
}

async function takenValues(
  resources: Resources,
  definition: AnyDefinition,
  before: Resource | undefined,
  after: Resource,
): Promise<Fault[]> {
  const [had = [], has = []] = [before, after].map(
    (resource) => resource && definition.unique?.(resource.settings, resource.name),
  );
  const faults: Fault[] = [];
  for (const { what, value, path } of added(had, has, ({ what, value }) => `${what} ${value}`)) {
    const rivals = await resources.withTerm(TERMS.unique(definition.kind, what, value), 2);
    if (rivals.some(({ id }) => id !== after.record.id))
      faults.push({ path, message: `"${value}" appears twice in this realm` });
  }
  return faults;
}

/** What the edit breaks in other resources. */
async function faultsElsewhere(
  resources: Resources,
  definition: AnyDefinition,
  before: Resource | undefined,
  after: Resource,
): Promise<Fault[]> {
  if (!before) {
    if (definition.name) return [];
    const settings = await resources.find(settingsResource);
    const had = await ownFaults(resources, settingsResource, settings, definition.kind);
    return added(had, await ownFaults(resources, settingsResource, settings), formatFault);
  }
  const stopsFitting = ({ to, only }: Named['reference']): boolean =>
    to === definition.kind && !!only?.accepts(before.settings as never) && !only.accepts(after.settings as never);
  if (!DEFINITIONS.some(({ references }) => references?.some(stopsFitting))) return [];
  const uses = (await usesOf(resources, definition, after)).filter(({ reference }) => stopsFitting(reference));
  return uses.map((use) => ({ path: use.path, message: missingTarget(use) }));
}

/** It comes before any of them is looked up. An import may have brought more, and such a resource can still be edited. */
export function requireFewReferences(
  definition: AnyDefinition,
  before: Resource | undefined,
  edits: object | undefined,
): void {
  const [had, has] = [before?.settings, { ...before?.settings, ...edits }].map(
    (one) => referencesIn(definition, one).length,
  ) as [number, number];
  if (has <= Math.max(had, MAX_REFERENCES)) return;
  const detail = `A ${definition.noun} may name at most ${MAX_REFERENCES} roles, groups and other resources in all.`;
  throw new BadFields('invalid_input', [{ field: '', detail }]);
}

async function requireRoom({ transaction }: Resources, { kind, limit }: AnyDefinition): Promise<void> {
  const [before, after] = [await readTotals(transaction), await totalsAfter(transaction)];
  const grewPast = (most: number, from = 0, to = 0): boolean => to > most && to > from;
  if (grewPast(limit, before.counts[kind], after.counts[kind])) {
    throw new Failure('conflict', 'realm_full', `The API adds no ${kind} beyond ${limit} in a realm.`);
  }
  if (grewPast(MAX_SETUP_MEGABYTES * 1e6, before.bytes, after.bytes)) {
    throw new Failure('conflict', 'realm_full', `A realm's setup may take ${MAX_SETUP_MEGABYTES} MB.`);
  }
}

export async function checkEdit(
  resources: Resources,
  definition: AnyDefinition,
  before: Resource | undefined,
  after: Resource,
): Promise<void> {
  await requireRoom(resources, definition);
  const own = [
    ...added(
      await ownFaults(resources, definition, before),
      await ownFaults(resources, definition, after),
      formatFault,
    ),
    ...(await unknownNames(resources, definition, before, after)),
    ...(await takenValues(resources, definition, before, after)),
  ];
  if (own.length > 0) {
    const reported = own.slice(0, MAX_REPORTED_FAULTS);
    throw new BadFields(
      'invalid_input',
      reported.map(({ path, message }) => ({ field: z.core.toDotPath(path), detail: message })),
    );
  }
  const others = await faultsElsewhere(resources, definition, before, after);
  if (others.length > 0) throw wouldBreak(others);
}
