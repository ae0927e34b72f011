/** Changes one part of a realm's setup. Whatever the change, the whole must then pass the checks that a file does. */
import { z } from 'zod';
import { type Fault, formatFault, validate } from '../../config/faults.js';
import type { RealmDeclaration } from '../../config/realm.js';
import { checkReferences } from '../../config/realm-references.js';
import type { Templates } from '../../config/template.js';
import type { MasterKey } from '../../crypto/master-key.js';
import type { Fields, Kind, View } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import { BadFields, Failure } from '../../telemetry/errors.js';
import { statedSettings } from '../clients.js';
import { clientKind, groupKind, keyKind, type RealmRecord, realmKind, roleKind } from '../kinds/setup.js';
import { type Realm, secretSettingsOf } from '../realm.js';
import { realmSettings } from '../settings.js';
import { algorithmsWithKey } from '../tokens/keys.js';
import { scheduleRecheck } from '../users/recheck-schedule.js';
import { completeSetup } from './provision.js';
import { dropHolders, type Pruned } from './prune.js';
import { type Part, readSetup, type Section, type Setup, type SetupRecords } from './setup.js';

/** Every node holds a realm's setup in memory. */
const MAX_ITEMS: Record<Section, number> = {
  clients: 10_000,
  roles: 50_000,
  groups: 50_000,
  identityProviders: 1000,
  webhooks: 20,
};
/** A removal is remembered, for the other sites' sake. */
const MAX_SERVER_NAMES = 2000;
const MAX_SETUP_LENGTH = 32_000_000;
/** Each edit reads the XML and the certificates in them. */
const MAX_SAML_LENGTH = 2_000_000;
const MAX_REPORTED_FAULTS = 20;

export interface Editing {
  realm: Realm;
  templates: Templates;
  part: Part;
}

export type Edit = (transaction: Transaction, before: Setup) => Promise<unknown>;

/** The setup as one declaration, with clients' roles among the realm's. */
function asDeclared({ realm, clients, roles, groups }: SetupRecords, masterKey: MasterKey): RealmDeclaration {
  const stated = [...clients.values()].map((client) => {
    const settings = statedSettings(client);
    return [client.id, { ...settings, secret: settings.secretDigest, roles: [] }];
  });
  return {
    ...realmSettings(realm),
    ...secretSettingsOf(realm, masterKey),
    clients: Object.fromEntries(stated),
    roles: [...roles.values()].map((role) => ({
      name: role.id,
      includes: [...role.includes, ...role.declaredIncludes],
    })),
    groups: [...groups.values()].map(({ id, roles, declaredRoles, attributes }) => ({
      name: id,
      roles: [...roles, ...declaredRoles],
      attributes,
    })),
    users: [],
  };
}

const consistent = z.custom<RealmDeclaration>().superRefine((realm, context) => checkReferences(realm, context));

/** Roles and groups are placed by name, since their positions shift. */
function faultsIn(realm: RealmDeclaration): Fault[] {
  return (validate(consistent, realm).faults ?? []).map(({ path: [section = '', ...below], message }) => {
    if (section === 'roles' || section === 'groups') below[0] = realm[section][below[0] as number]?.name ?? '';
    return { path: [section, ...below], message };
  });
}

/** An import may have left faults. They are no reason to refuse a change that adds none. */
function requireNoNewFault(before: RealmDeclaration, after: RealmDeclaration, part: Part): void {
  const gist = ({ path, message }: Fault): string =>
    JSON.stringify([path.filter((key) => typeof key === 'string'), message.split(';')[0]]);
  const old = new Set(faultsIn(before).map(gist));
  const faults = faultsIn(after)
    .filter((fault) => !old.has(gist(fault)))
    .slice(0, MAX_REPORTED_FAULTS);
  const own = faults.filter(({ path }) => part.every((key, index) => path[index] === key));
  if (own.length > 0) {
    const placed = own.map(({ path, message }) => ({
      field: z.core.toDotPath(path.slice(part.length)),
      detail: message,
    }));
    throw new BadFields('invalid_input', placed);
  }
  if (faults.length > 0) {
    throw new Failure('conflict', 'in_use', `That would break ${faults.map(formatFault).join('. ')}`);
  }
}

function requireRoom(before: RealmDeclaration, after: RealmDeclaration, [section]: Part): void {
  const grewPast = (limit: number, measure: (realm: RealmDeclaration) => number): boolean =>
    measure(after) > limit && measure(after) > measure(before);
  if (section !== 'delegate' && grewPast(MAX_ITEMS[section], (realm) => Object.keys(realm[section] ?? {}).length)) {
    throw new Failure('conflict', 'realm_full', `The API adds no ${section} beyond ${MAX_ITEMS[section]} in a realm.`);
  }
  const samlOf = ({ clients }: RealmDeclaration): unknown[] => Object.values(clients).flatMap(({ saml }) => saml ?? []);
  if (grewPast(MAX_SAML_LENGTH, (realm) => JSON.stringify(samlOf(realm)).length)) {
    const message = `The SAML settings of a realm's clients may take ${MAX_SAML_LENGTH / 1e6} MB. Use metadataUrl.`;
    throw new Failure('conflict', 'realm_full', message);
  }
  if (grewPast(MAX_SETUP_LENGTH, (realm) => JSON.stringify(realm).length)) {
    throw new Failure('conflict', 'realm_full', `A realm's setup may take ${MAX_SETUP_LENGTH / 1e6} MB.`);
  }
}

function withChanges<Own extends Fields>(
  transaction: Transaction,
  kind: Kind<Own>,
  records: Map<string, View<Own>>,
): Map<string, View<Own>> {
  const changed = new Map(records);
  for (const { id, after } of transaction.changes(kind)) {
    if (after) changed.set(id, after);
    else changed.delete(id);
  }
  return changed;
}

async function attempt({ realm, templates, part }: Editing, transaction: Transaction, edit: Edit): Promise<Setup> {
  const { name, masterKey, store } = realm;
  // Every edit writes the realm's record, so of two at once the second starts again, and is checked against the first.
  await transaction.patch(realmKind, name, { edits: 1 });
  const before = await readSetup(realm, templates);
  await edit(transaction, before);
  const after = {
    ...before,
    realm: (await transaction.get(realmKind, name)) as RealmRecord,
    clients: withChanges(transaction, clientKind, before.clients),
    roles: withChanges(transaction, roleKind, before.roles),
    groups: withChanges(transaction, groupKind, before.groups),
  };
  if (Object.keys(after.realm.edited).length > MAX_SERVER_NAMES) {
    throw new Failure(
      'conflict',
      'realm_full',
      `The API has used ${MAX_SERVER_NAMES} names for servers. Use one of those again.`,
    );
  }
  const declarations = [asDeclared(before, masterKey), asDeclared(after, masterKey)] as const;
  requireRoom(...declarations, part);
  requireNoNewFault(...declarations, part);

  const algorithms = algorithmsWithKey(await store.find(keyKind));
  await completeSetup(transaction, masterKey, { realm: after.realm, clients: [...after.clients.values()], algorithms });
  await scheduleRecheck(transaction, masterKey);
  return { ...after, clients: withChanges(transaction, clientKind, after.clients) };
}

/** Gives the setup as the edit has left it. */
export function editSetup(editing: Editing, edit: Edit): Promise<Setup> {
  return editing.realm.store.transact((transaction) => attempt(editing, transaction, edit));
}

/**
 * As `editSetup`, for an edit that may delete roles or groups. Their holders lose them first, so that an interruption
 * leaves something to delete again, and then those who got them meanwhile.
 */
export async function shrinkSetup(editing: Editing, edit: Edit): Promise<void> {
  const { store } = editing.realm;
  const deletions = async (transaction: Transaction): Promise<Pruned> => {
    await attempt(editing, transaction, edit);
    const gone = (changes: { id: string; after?: object }[]): Set<string> =>
      new Set(changes.filter(({ after }) => !after).map(({ id }) => id));
    return { roles: gone(transaction.changes(roleKind)), groups: gone(transaction.changes(groupKind)) };
  };
  await dropHolders(store, await store.dryRun(deletions));
  await dropHolders(store, await store.transact(deletions));
}
