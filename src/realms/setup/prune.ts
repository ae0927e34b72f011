/** Deletes the resources that the file once declared and no longer does. */
import { DEFINITIONS } from '../../config/resources/all.js';
import { deleteResource } from '../resources/delete.js';
import { type Applying, wantedIn } from './apply-declaration.js';

export async function prune({ resources, declaration }: Applying): Promise<void> {
  for (const definition of DEFINITIONS.filter(({ name }) => name)) {
    const wanted = await wantedIn(resources, definition, declaration);
    const left = (await resources.records(definition))
      .filter(({ declaredBy, identity }) => declaredBy === 'file' && !wanted.has(identity.name))
      // Children come first.
      .sort((first, second) => second.identity.name.length - first.identity.name.length);
    for (const { id, identity } of left) {
      const resource = await resources.get(definition, identity.name);
      const hasChildren = definition.parentOf !== undefined && (await resources.childrenOf(id)).length > 0;
      // What stays is the API's from now on.
      if (resource.layers.imported || hasChildren)
        await resources.patch(definition.kind, resource.key, { declaredBy: null });
      else await deleteResource(resources, definition, resource);
    }
  }
}
