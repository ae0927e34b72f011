/**
 * The schemas trim names, and take a leading slash off a group's path. A file can still make "Sales " beside
 * "Sales", and an import "/ops" beside "ops". So a name that exists exactly as it was sent wins over its tidied form.
 */
import type { ResourceDefinition } from '../config/resources/definition.js';
import { mapReferences } from '../config/resources/paths.js';
import type { Realm } from '../realms/realm.js';
import { valueAt } from './resources/merge-patch.js';

/** A copy of `parsed` with each such role and group as `sent` has it. */
export function withExactNames<Parsed>(
  { roleGraph }: Realm,
  holder: Pick<ResourceDefinition, 'references'>,
  parsed: Parsed,
  sent: unknown,
): Parsed {
  return mapReferences(holder, parsed, ({ reference: { to }, name, path }) => {
    const exact = valueAt(sent, path);
    return typeof exact === 'string' && (to === 'roles' || to === 'groups') && roleGraph[to].has(exact) ? exact : name;
  });
}
