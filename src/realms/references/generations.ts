/** Binds references as they are written, and drops the stale ones. `bindings.ts` explains the terms. */
import { digest } from '../../crypto/secret.js';
import { batchesOf } from '../../store/batches.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Fields, Kind, View } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import { clientKind, groupKind, realmKind, roleKind } from '../kinds/setup.js';
import { userKind } from '../kinds/users.js';
import { bindingTo, readBindings, type Target } from './bindings.js';
import { firstLifeOfEra } from './eras.js';
import { HOLDERS, type Holder, SETUP_HOLDERS, USERS } from './references.js';

export const DROP_STALE_REFERENCES_JOB = 'drop-stale-references';
const USERS_PER_COMMIT = 500;

const TARGETS = { roles: roleKind, groups: groupKind, clients: clientKind } as Record<Target, Kind>;

type Name = [target: Target, id: string];
type Holding = View<Fields>;
type Unbound = { name: Name; generation: number };

function keyOf([target, id]: Name): string {
  return `${target}/${id}`;
}

function namesIn({ references }: Holder, record: Holding | undefined): Name[] {
  if (!record) return [];
  return references.flatMap((reference) => reference.names(record).map((id): Name => [reference.target, id]));
}

function addedNames(holder: Holder, before: Holding | undefined, after: Holding | undefined): Name[] {
  const had = new Set(namesIn(holder, before).map(keyOf));
  return namesIn(holder, after).filter((name) => !had.has(keyOf(name)));
}

/**
 * A deleted name is at the generation that it will have when it is made again.
 *
 * @param holderLife That of the record which names it. What was deleted in an earlier realm is nothing to that record.
 */
async function generationOf(transaction: Transaction, [target, id]: Name, holderLife: number): Promise<number> {
  const kind = TARGETS[target];
  const record = await transaction.get(kind, id);
  const life = await transaction.lifeOf(kind, id);
  if (life < firstLifeOfEra(holderLife) || !(await transaction.knows(kind, id))) return 0;
  return record ? ((record.generation as number | undefined) ?? 0) : life - firstLifeOfEra(life) + 1;
}

/** Those of the names whose present generation the record is not bound to. */
async function unbound(transaction: Transaction, { kind }: Holder, record: Holding, names: Name[]): Promise<Unbound[]> {
  const [life, boundTo] = [await transaction.lifeOf(kind, record.id), readBindings(record.bindings as string[])];
  const all = await Promise.all(
    names.map(async (name) => ({ name, generation: await generationOf(transaction, name, life) })),
  );
  return all.filter(({ name, generation }) => boundTo(...name) < generation);
}

/** Every name that the transaction's records take up, if they are not bound to its present generation. */
async function unboundAdditions(transaction: Transaction, holder: Holder): Promise<{ id: string; found: Unbound[] }[]> {
  const all = await Promise.all(
    transaction.changes(holder.kind).map(async ({ id, before, after }) => ({
      id,
      found: after ? await unbound(transaction, holder, after, addedNames(holder, before, after)) : [],
    })),
  );
  return all.filter(({ found }) => found.length > 0);
}

/** Another site may have changed the record meanwhile, and tidying up must not undo that. */
async function drop(transaction: Transaction, { kind, references }: Holder, id: string, stale: Name[]): Promise<void> {
  const keys = new Set(stale.map(keyOf));
  for (const reference of references) {
    const record = await transaction.get(kind, id);
    const gone = record ? reference.names(record).filter((name) => keys.has(keyOf([reference.target, name]))) : [];
    if (!record || gone.length === 0) continue;
    if (!reference.without) return transaction.release(kind, id);
    const change = reference.without(record, gone);
    const write = (): Promise<unknown> => transaction.patch(kind, id, { [reference.field]: change });
    // A value holds other things too, such as `enabled: false`, which a weak write would give up without a conflict.
    await (kind.fields[reference.field]?.sort === 'set' ? transaction.weakly(write) : transaction.backdated(write));
  }
}

async function dropIfStale(transaction: Transaction, holder: Holder, id: string, keys: Set<string>): Promise<void> {
  const record = await transaction.get(holder.kind, id);
  const suspects = namesIn(holder, record).filter((name) => keys.has(keyOf(name)));
  const stale = record ? await unbound(transaction, holder, record, suspects) : [];
  await drop(
    transaction,
    holder,
    id,
    stale.map(({ name }) => name),
  );
}

/** The names whose generation the transaction has moved on, and whether the earlier one was still there. */
function renewedNames(transaction: Transaction): { name: Name; wasThere: boolean }[] {
  return Object.entries(TARGETS).flatMap(([target, kind]) =>
    transaction
      .changes(kind)
      .filter(({ before, after }) => !after || after.generation !== before?.generation)
      .map(({ id, before }) => ({ name: [target, id] as Name, wasThere: before !== undefined })),
  );
}

/** The setup loses the names that the transaction deletes at once, and the users by a job. */
async function clearAfterDeletions(transaction: Transaction): Promise<void> {
  const done = new Set<string>();
  // A deletion can cause others: a group takes its children along, and a client its roles.
  for (;;) {
    const ended = renewedNames(transaction).flatMap(({ name, wasThere }) => (wasThere ? keyOf(name) : []));
    const keys = new Set(ended.filter((key) => !done.has(key)));
    if (keys.size === 0) break;
    for (const holder of SETUP_HOLDERS) {
      for (const record of await transaction.findStored(holder.kind)) {
        const isSuspect = namesIn(holder, record).some((name) => keys.has(keyOf(name)));
        if (isSuspect) await dropIfStale(transaction, holder, record.id, keys);
      }
    }
    for (const key of keys) done.add(key);
  }
  const names = renewedNames(transaction).flatMap(({ name }) => (name[0] === 'clients' ? [] : [name]));
  if (names.length === 0) return;
  const key = digest(JSON.stringify([names, transaction.now]));
  transaction.enqueue({ type: DROP_STALE_REFERENCES_JOB, key, payload: names });
}

/**
 * A request that began before a deletion may give a user the deleted name afterwards. Only a directory means a deleted
 * name on purpose: its groups need not exist in the realm.
 */
async function dropLateMappedRoles(transaction: Transaction): Promise<void> {
  for (const { id, found } of await unboundAdditions(transaction, USERS)) {
    const fromDirectory = (await transaction.get(userKind, id))?.delegated?.groups ?? [];
    const late: Name[] = [];
    for (const { name } of found) {
      const [target, named] = name;
      const isMeant = target === 'groups' && fromDirectory.includes(named);
      if (!isMeant && !(await transaction.get(TARGETS[target], named))) late.push(name);
    }
    await drop(transaction, USERS, id, late);
  }
}

/** Runs just before each of this site's own transactions commits, so that no writer can forget a binding. */
export async function bindReferences(transaction: Transaction): Promise<void> {
  for (const kind of Object.values(TARGETS)) {
    for (const { id, after, life, formerLife } of transaction.changes(kind)) {
      const generation = life - firstLifeOfEra(life);
      if (after && life > formerLife && generation > 0) await transaction.patch(kind, id, { generation });
    }
  }
  await dropLateMappedRoles(transaction);
  for (const holder of HOLDERS) {
    for (const { id, found } of await unboundAdditions(transaction, holder)) {
      const add = found.map(({ name, generation }) => bindingTo(...name, generation));
      await transaction.patch(holder.kind, id, { bindings: { add } });
    }
  }
  await clearAfterDeletions(transaction);
}

/** After a merge. Either the reference or the deletion may be the one that has just arrived. */
export async function dropStaleReferences({ transaction }: { transaction: Transaction }): Promise<void> {
  for (const holder of HOLDERS) {
    for (const { id, found } of await unboundAdditions(transaction, holder)) {
      const stale = found.map(({ name }) => name);
      await drop(transaction, holder, id, stale);
    }
  }
  await clearAfterDeletions(transaction);
}

/** The job. No index tells who holds a role, so it reads every user. Until then, `RoleGraph` passes over what is stale. */
export async function dropStaleFromUsers(store: RealmStore, payload: unknown): Promise<void> {
  const generations = await store.dryRun(async (transaction) => {
    const life = await transaction.lifeOf(realmKind, store.realm);
    const entryOf = async (name: Name) => [keyOf(name), await generationOf(transaction, name, life)] as const;
    return new Map(await Promise.all((payload as Name[]).map(entryOf)));
  });
  const keys = new Set(generations.keys());
  for await (const page of store.pages(userKind)) {
    const due = page.filter((user) => {
      const boundTo = readBindings(user.bindings);
      return namesIn(USERS, user).some((name) => boundTo(...name) < (generations.get(keyOf(name)) ?? 0));
    });
    for (const batch of batchesOf(due, USERS_PER_COMMIT)) {
      await store.transact(async (transaction) => {
        await transaction.readAhead(...batch.map(({ id }): [Kind, string] => [USERS.kind, id]));
        for (const { id } of batch) await dropIfStale(transaction, USERS, id, keys);
      });
    }
  }
}
