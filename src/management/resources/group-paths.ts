/** Which paths the API gives to a new or moved group. A file, an import and SCIM may give others. */
import type { Path } from '../../config/faults.js';
import { groupResource, parentPath } from '../../config/resources/group.js';
import type { Resources } from '../../realms/resources/resources.js';
import { badInput } from '../input.js';

const SPACE_BESIDE_SLASH =
  'must have no space beside a slash. A slash puts one group below another, so "Sales / EMEA" would make " EMEA" below "Sales "';

/** Only the groups that are yet to be made count, so those that have such a name can still be used and built on. */
export async function requireTidyPath(resources: Resources, name: string, field: Path): Promise<void> {
  for (let path: string | undefined = name; path !== undefined; path = parentPath(path)) {
    if (await resources.has(groupResource.kind, path)) return;
    const ownName = path.slice(path.lastIndexOf('/') + 1);
    if (ownName !== ownName.trim()) throw badInput([{ path: field, message: SPACE_BESIDE_SLASH }]);
  }
}

/** The path to give for a body's `name`. Parsing drops a leading slash, but an imported group may be named "/ops". */
export async function newPath(resources: Resources, parsed: string, body: unknown): Promise<string> {
  const sent = (body as { name: string }).name.trimEnd();
  const parent = parentPath(sent);
  const path = parent && (await resources.has(groupResource.kind, parent)) ? sent : parsed;
  await requireTidyPath(resources, path, ['name']);
  return path;
}
