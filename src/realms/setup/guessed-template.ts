/**
 * The migration from format 2 does not know the templates, so it marks all that may come from one as the template's.
 * Laying the template over the realm corrects that. This file does so for a realm over which it cannot be laid.
 */
import type { Template } from '../../config/declaration.js';
import { DEFINITIONS } from '../../config/resources/all.js';
import { type AnyDefinition, declaredIn } from '../../config/resources/definition.js';
import { realmKind } from '../kinds/realm-record.js';
import { keyIn } from '../kinds/resources.js';
import type { Resources } from '../resources/resources.js';
import { keysFromTemplate, type Put } from './apply-declaration.js';

/** What the migration leaves in place of a template's fingerprint. */
export const GUESSED = '';

/** With the parents that they imply. */
function namesIn(definition: AnyDefinition, declaration: Partial<Template> | undefined): Set<string> {
  const names = new Set(declaredIn(definition, declaration).map(({ name }) => name));
  // A set's iterator also visits what is added along the way.
  for (const name of names) names.add(definition.parentOf?.(name) ?? name);
  return names;
}

/** Gives the realm back what its template does not have. It changes no settings. */
export async function releaseGuessed(resources: Resources, put: Put): Promise<void> {
  const { transaction } = resources;
  const source = (await transaction.get(realmKind, transaction.realm))?.source;
  if (source?.by !== 'api' || source.template !== GUESSED) return;
  for (const definition of DEFINITIONS) {
    const [own, shared] = [namesIn(definition, put.own), namesIn(definition, put.template)];
    for (const { id, identity, declared, declaredBy } of await resources.records(definition)) {
      if (declaredBy !== 'template') continue;
      if (definition.isDeclaredByKey) {
        const layer = declared && { ...declared, fromTemplate: keysFromTemplate(definition, put) };
        await resources.patch(definition.kind, id, { declaredBy: 'put', declared: layer });
      } else if (!shared.has(identity.name)) {
        await resources.patch(definition.kind, keyIn(id), { declaredBy: own.has(identity.name) ? 'put' : null });
      }
    }
  }
}
