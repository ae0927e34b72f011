/** One realm's setup, from format 2 to format 3. It is a pure function of the records and the master key. */

import { derivedId, type Keys } from '../../../crypto/secret.js';
import type { Lifecycle, NamedResource, OldClient, OldConsumer, OldGroup, OldRealm, OldRole } from './formats.js';
import { Origins } from './origins.js';
import { clientFrom, consumerFrom, groupFrom, hasLayers, roleFrom } from './own-records.js';
import { declarationsIn, opensAll, resourcesIn, settingsFrom } from './realm-parts.js';
import { invented } from './registers.js';
import { Seals } from './seals.js';

/** The records are by id. */
export interface OldSetup {
  realm: OldRealm;
  clients: Map<string, OldClient>;
  /** The ids of those that could not be read. Their roles stay theirs, as at a site whose copy is whole. */
  damagedClients: string[];
  roles: Iterable<[string, OldRole]>;
  groups: Iterable<[string, OldGroup]>;
  consumers: Iterable<[string, OldConsumer]>;
}

export interface NewSetup {
  realm: Lifecycle;
  /** Each is converted when it is asked for, since a realm may have a hundred thousand. */
  resources: Iterable<NamedResource>;
  clientEpochs: Map<string, Lifecycle>;
  declarations: Map<string, Lifecycle>;
  hasBrokenSeal: boolean;
}

function lifecycleOf({ lives, deleted, released }: Lifecycle): Lifecycle {
  return { lives, deleted, released };
}

/** The `uid` also makes a site that is still in format 2 set the record aside, and not misread its layers. */
function identified(realm: string, { kind, name, state }: NamedResource, key = name): NamedResource {
  if (state.deleted) return { kind, name, state };
  const { identity = invented({ name }), ...rest } = state;
  const uid = invented(derivedId('resource', realm, '0', `${kind}/${key}`));
  return { kind, name, state: { identity, uid, ...rest } };
}

function* converted<Old extends Lifecycle>(
  kind: string,
  records: Iterable<[string, Old]>,
  convert: (name: string, old: Old) => NamedResource['state'],
): Generator<NamedResource> {
  for (const [name, old] of records) {
    yield { kind, name, state: { ...lifecycleOf(old), ...(!old.deleted && convert(name, old)) } };
  }
}

function* resourcesOf(realm: string, old: OldSetup, seals: Seals, origins: Origins): Generator<NamedResource> {
  const clients = [...old.clients].filter(([, client]) => client.deleted || hasLayers(client));
  const liveClients = new Set(
    clients.flatMap(([name, { deleted }]) => (deleted ? [] : name)).concat(old.damagedClients),
  );
  const sources = [
    resourcesIn(old.realm, seals, origins),
    converted('clients', clients, (name, client) => clientFrom(name, client, origins)),
    converted('roles', old.roles, (name, role) => roleFrom(name, role, origins, liveClients)),
    converted('groups', old.groups, (name, group) => groupFrom(name, group, origins)),
    converted('consumers', old.consumers, (_, consumer) => consumerFrom(consumer)),
  ];
  for (const source of sources) for (const resource of source) yield identified(realm, resource);
}

export function convertSetup(realm: string, keys: Keys, old: OldSetup): NewSetup {
  const seals = new Seals(keys, realm);
  const origins = new Origins(old.realm, seals);
  const settings = { kind: 'settings', name: 'settings', state: settingsFrom(old.realm, seals, origins) };
  return {
    realm: identified(realm, settings, realm).state,
    resources: resourcesOf(realm, old, seals, origins),
    hasBrokenSeal: !opensAll(old.realm, seals),
    declarations: declarationsIn(old.realm),
    clientEpochs: new Map(
      [...old.clients].map(([name, client]) => [name, { epoch: client.epoch, ...lifecycleOf(client) }]),
    ),
  };
}
