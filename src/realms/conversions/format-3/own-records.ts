/** Clients, roles, groups and consumers, each of which had a record of its own. Tombstones do not come here. */
import { digest } from '../../../crypto/secret.js';
import type { Layer, OldClient, OldConsumer, OldGroup, OldRole, Resource, Values } from './formats.js';
import type { Origins } from './origins.js';
import { invented, mapRegister, type Register, shownIn } from './registers.js';

const MAX_KEY_STEM = 255;

function layersOf(kind: string, register: Register<Values | null> | undefined): Register<Layer | null> | undefined {
  return mapRegister(register, (values) => values && { kind, values });
}

/** A layer that says only who has written the resource. */
function emptyLayer(kind: string): Register<Layer> {
  return invented({ kind, values: {} });
}

/** A record without any layer is only an epoch, and stays one. */
export function hasLayers({ base, declared, edited }: OldClient): boolean {
  return (base ?? declared ?? edited) !== undefined;
}

export function clientFrom(name: string, old: OldClient, origins: Origins): Resource {
  return {
    imported: layersOf('clients', old.base),
    declared: layersOf('clients', old.declared),
    edited: layersOf('clients', old.edited),
    declaredBy: origins.orTemplate(origins.declaredBy('clients', name, old.declaredBy), old.declaredBy),
    suspended: old.suspended,
    serviceAccountId: old.serviceAccountId,
  };
}

/** A role whose client is missing lies under the key that the next client of that name gets. */
function roleIdentity(name: string, old: OldRole, clients: ReadonlySet<string>): Resource['identity'] {
  const { client, name: ownName = name } = shownIn(old.identity) ?? {};
  if (client !== undefined && !clients.has(client)) {
    const parent = `${client.length > MAX_KEY_STEM ? digest(client) : client}\t1`;
    return invented({ name, parent, ownName }, old.identity);
  }
  return mapRegister(old.identity, (own) =>
    own.client === undefined ? { name } : { name, parent: own.client, ownName: own.name },
  );
}

export function roleFrom(name: string, old: OldRole, origins: Origins, clients: ReadonlySet<string>): Resource {
  const declaredBy = origins.declaredBy('roles', name, old.declaredBy);
  return {
    identity: roleIdentity(name, old, clients),
    // Marks a role that the API may have made, even in an imported realm. The file can take over such a role's name.
    edited: old.includes && shownIn(old.declaredBy) === 'api' ? emptyLayer('roles') : undefined,
    // An import and the API always wrote `includes`, even an empty one. A declaration never did.
    [origins.undeclaredLayer]: old.includes && emptyLayer('roles'),
    [`${origins.undeclaredLayer}Members`]: old.includes,
    declared: shownIn(declaredBy) && emptyLayer('roles'),
    declaredMembers: old.declaredIncludes,
    declaredBy: origins.orTemplate(declaredBy, old.declaredBy),
  };
}

function attributeLayers(register: OldGroup['attributes']): Register<Layer> | undefined {
  return mapRegister(register, (attributes) => ({ kind: 'groups', values: attributes ? { attributes } : {} }));
}

export function groupFrom(name: string, old: OldGroup, origins: Origins): Resource {
  const declaredBy = origins.declaredBy('groups', name, old.declaredBy);
  const undeclared = attributeLayers(old.attributes) ?? (old.roles && emptyLayer('groups'));
  // SCIM deletes a group that has no layer. One that an operator has given members must outlive that.
  const isAdopted = shownIn(old.declaredBy) === 'api' && !shownIn(declaredBy);
  return {
    identity: mapRegister(old.parent, (parent) =>
      parent === null ? { name } : { name, parent, ownName: name.slice(parent.length + 1) },
    ),
    ...(undeclared ? { [origins.undeclaredLayer]: undeclared } : isAdopted && { edited: emptyLayer('groups') }),
    [`${origins.undeclaredLayer}Members`]: old.roles,
    declared: attributeLayers(old.declaredAttributes) ?? (shownIn(declaredBy) && emptyLayer('groups')),
    declaredMembers: old.declaredRoles,
    declaredBy: origins.orTemplate(declaredBy, old.declaredBy),
  };
}

export function consumerFrom({ settings, keys }: OldConsumer): Resource {
  return shownIn(settings) ? { edited: layersOf('consumers', settings), apiKeys: keys } : { deleted: true };
}
