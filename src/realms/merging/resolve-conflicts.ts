/** Resolving a conflict is an ordinary write. It has seen all the values, so it replaces them at every site. */

import { isDeepStrictEqual } from 'node:util';
import { definitionOf } from '../../config/resources/all.js';
import type { Actor } from '../../store/actor.js';
import type { RecordKey } from '../../store/queries/conflicted.js';
import type { RecordConflict } from '../../store/records/join.js';
import type { Kind } from '../../store/records/kind.js';
import { siteOf } from '../../store/records/register.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { recordEvent } from '../audit/events.js';
import { MIXED, realmKind } from '../kinds/realm-record.js';
import { keyIn, resourceId } from '../kinds/resources.js';
import { CLASHES, nameKind, type User, userKind } from '../kinds/users.js';
import type { Realms } from '../registry/realms.js';
import { Resources } from '../resources/resources.js';
import { restoreValue } from '../resources/restore.js';
import { completeSetup } from '../setup/complete-setup.js';
import { moveNames, namesOf, requireFree, surrender } from '../users/names.js';
import { definitionAt, kindOfMembers } from './conflict-wording.js';
import { allConflicts, type Conflict, conflictId, type Found, LISTED_KINDS, withLiveClaims } from './conflicts.js';

const DECLARED_FIELDS = ['declared', 'declaredMembers'];

function noValueFrom(site: string | undefined): Failure {
  return new Failure('conflict', 'unknown_site', `It has no value from ${site}.`);
}

/** The claimants who lose keep their accounts, without the name. */
async function resolveClaim(
  transaction: Transaction,
  nameId: string,
  found: RecordConflict,
  site?: string,
): Promise<void> {
  const conflict = await withLiveClaims(transaction, nameId, found);
  if (!conflict) return;
  const winner = conflict.entries.find(({ writer }) => site === undefined || siteOf(writer) === site);
  if (!winner) throw noValueFrom(site);
  for (const claim of conflict.entries) {
    const hasLost = claim !== winner && CLASHES[found.field as keyof typeof CLASHES]([winner, claim]);
    const loser = hasLost && (await transaction.get(userKind, claim.value as string));
    if (loser) await surrender(transaction, loser, [conflict.name]);
  }
}

/** The realm now differs from the file that was applied last, and `apply` must not pass it over. */
async function forgetFingerprint(transaction: Transaction): Promise<void> {
  const source = (await transaction.get(realmKind, transaction.realm))?.source;
  if (source?.by !== 'file' || !source.fingerprint) return;
  await transaction.patch(realmKind, transaction.realm, { source: { ...source, fingerprint: MIXED } });
}

async function requireUndeleted(resources: Resources, kind: string | undefined, key: string): Promise<void> {
  if (kind === undefined || !(await resources.isDeleted(resourceId(kind, key)))) return;
  throw new Failure('conflict', 'deleted', `That ${definitionOf(kind).noun} has been deleted since.`);
}

async function resolveValue(
  resources: Resources,
  kind: Kind,
  key: RecordKey,
  found: RecordConflict,
  site?: string,
): Promise<void> {
  const [{ transaction }, { id }] = [resources, key];
  const { field, member, entries, shown } = found;
  const chosen = site === undefined ? shown : entries.find(({ writer }) => siteOf(writer) === site)?.value;
  const isChange = !isDeepStrictEqual(chosen, shown);
  if (isChange && field === 'password') {
    throw new Failure('conflict', 'password_voided', 'A password that lost cannot come back. Set a new one.');
  }
  if (isChange && DECLARED_FIELDS.includes(field)) await forgetFingerprint(transaction);
  if (isChange && chosen && member !== undefined) await requireUndeleted(resources, kindOfMembers(key, field), member);
  const patch = { [field]: member === undefined ? chosen : { [chosen ? 'add' : 'remove']: [member] } };
  const definition = definitionAt(key);
  if (definition && isChange) {
    await restoreValue(resources, definition, keyIn(id), patch);
    return completeSetup(resources);
  }
  const before = await transaction.get(kind, id);
  const after = await transaction.patch(kind, id, patch);
  if (kind.table !== userKind.table) return;
  const [oldNames, newNames] = [namesOf(before as unknown as User), namesOf(after as unknown as User)];
  await requireFree(transaction, id, oldNames, newNames);
  await moveNames(transaction, id, oldNames, newNames);
  if (oldNames.email !== newNames.email) await transaction.patch(userKind, id, { linkEpoch: 1 });
}

/** Tells whether the conflict was still as it is listed. */
async function resolve(
  { shards, masterKey }: Realms,
  { conflict, key }: Found,
  site: string | undefined,
  actor?: Actor,
): Promise<boolean> {
  const { realm, table, id } = key;
  const kind = LISTED_KINDS.find((listed) => listed.table === table) as Kind;
  const store = await shards.locate(realm);
  const resolving = store?.as(actor).transact(async (transaction) => {
    const found = (await transaction.conflicts(kind, id)).find((one) => conflictId(key, one) === conflict.id);
    if (!found) return false;
    if (table === nameKind.table) await resolveClaim(transaction, id, found, site);
    else await resolveValue(Resources.of(transaction, masterKey), kind, key, found, site);
    const record = `${conflict.kind}/${conflict.record}`;
    recordEvent(transaction, { type: 'conflict.resolved', record, field: conflict.field, site });
    return true;
  });
  return (await resolving) ?? false;
}

function hasValueOf({ values }: Conflict, site: string): boolean {
  return values.some((value) => value.site === site);
}

/** @param site Whose value is to hold. Left out: the one that holds now. */
export async function resolveConflict(realms: Realms, id: string, site?: string, actor?: Actor): Promise<Conflict> {
  for await (const found of allConflicts(realms)) {
    const { conflict } = found;
    if (conflict.id !== id) continue;
    if (site !== undefined && !hasValueOf(conflict, site)) {
      const sites = conflict.values.map((value) => value.site).join(' and ');
      throw new Failure('invalid', 'unknown_site', `This conflict is between ${sites}.`);
    }
    if (await resolve(realms, found, site, actor)) return conflict;
  }
  throw new Failure(
    'not-found',
    'unknown_conflict',
    'There is no such conflict. It may have changed, or been resolved.',
  );
}

export interface Resolved {
  resolved: number;
  /** Those for which the site's value could not be taken. */
  left: { id: string; reason: string }[];
}

/** With a site, its values hold. But a choice that nobody looked at never overrules the safe side. */
export async function resolveAllConflicts(
  realms: Realms,
  { realm, site }: { realm?: string | undefined; site?: string | undefined },
  actor?: Actor,
): Promise<Resolved> {
  const outcome: Resolved = { resolved: 0, left: [] };
  for await (const found of allConflicts(realms, realm)) {
    const { conflict } = found;
    const isOpen = conflict.decidedBy !== 'safe-side' && conflict.field !== 'password';
    try {
      if (site !== undefined && isOpen && !hasValueOf(conflict, site)) throw noValueFrom(site);
      if (await resolve(realms, found, isOpen ? site : undefined, actor)) outcome.resolved++;
    } catch (error) {
      if (!(error instanceof Failure) || error.kind !== 'conflict') throw error;
      outcome.left.push({ id: conflict.id, reason: error.message });
    }
  }
  return outcome;
}
