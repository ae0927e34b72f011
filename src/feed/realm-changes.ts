/** Works out what gateways must hear of changes to realms' setups. It reads only what the changes touch. */
import { consumerResource } from '../config/resources/consumer.js';
import type { FeedMessage } from '../link/contract.js';
import { realmKind } from '../realms/kinds/realm-record.js';
import { resourceId, resourceKind } from '../realms/kinds/resources.js';
import { keyKind } from '../realms/kinds/signing-keys.js';
import type { Realms } from '../realms/registry/realms.js';
import { isRoleOrGroup, topicsOf } from '../realms/users/account-basis.js';
import type { JournalEntry } from '../store/engines/engine.js';
import { listRealms, realmsWithPrefix, recordsWithIds } from '../store/queries/across-realms.js';
import type { Store } from '../store/store.js';
import { consumersAffected, mayAffectConsumers, someConsumers } from './consumer-facts.js';
import { readFacts, readOwnFacts } from './realm-facts.js';

export interface RealmChange {
  realm: string;
  /** Whether the realm's own record or one of its signing keys has changed. */
  isOwn: boolean;
  /** The ids of the changed resources that can matter to a gateway. */
  ids: string[];
}

export function changesIn(entries: JournalEntry[]): RealmChange[] {
  const changes = new Map<string, RealmChange>();
  for (const { realm, kind, record } of entries) {
    const isOwn = kind === realmKind.table || kind === keyKind.table;
    if (!isOwn && !(kind === resourceKind.table && (mayAffectConsumers(record) || topicsOf(record).length > 0)))
      continue;
    const change = changes.get(realm) ?? { realm, isOwn, ids: [] };
    if (isOwn) change.isOwn = true;
    else change.ids.push(record);
    changes.set(realm, change);
  }
  return [...changes.values()];
}

/** By realm, the ids of the consumers to send again. Without ids, all of them. */
async function consumersToSend(shard: Store, changes: RealmChange[]): Promise<Map<string, string[] | undefined>> {
  const relevant = changes.filter(({ ids }) => ids.some(mayAffectConsumers));
  const names = relevant.map(({ realm }) => realm);
  const withConsumers = await realmsWithPrefix(shard, resourceKind, names, resourceId(consumerResource.kind, ''));
  const affected = new Map<string, string[] | undefined>();
  for (const { realm, ids } of relevant) {
    // A template changes the roles of thousands of realms at once, and most have no consumer that could hold one.
    const causes = withConsumers.has(realm) ? ids : ids.filter((id) => !isRoleOrGroup(id));
    affected.set(realm, await consumersAffected(shard, realm, causes));
  }
  return affected;
}

/** The messages for each of the realms that still live on this shard. */
export async function readChanges(
  realms: Realms,
  shard: Store,
  changes: RealmChange[],
): Promise<Map<string, FeedMessage[]>> {
  const renamable = new Map(changes.map(({ realm, ids }) => [realm, ids.filter(isRoleOrGroup)]));
  const records = await recordsWithIds(shard, resourceKind, renamable);
  const affected = await consumersToSend(shard, changes);
  const listed = new Map([...affected].map(([realm, ids = []]) => [realm, ids]));
  const consumers = await someConsumers(shard, realms.masterKey, listed);
  const unlisted = [...affected].flatMap(([realm, ids]) => (ids ? [] : realm));
  const whole = unlisted.length > 0 ? await readFacts(realms, shard, unlisted) : undefined;
  const withOwn = changes.flatMap(({ realm, isOwn }) => (isOwn ? realm : []));
  const own = withOwn.length > 0 ? await readOwnFacts(realms, shard, withOwn) : undefined;
  // Last, so that a realm that is still here was here for all that was read before.
  const homes = await listRealms(shard, { names: changes.map(({ realm }) => realm) });
  const present = new Set(homes.flatMap(({ name, isHome }) => (isHome ? name : [])));

  const messages = new Map<string, FeedMessage[]>();
  for (const { realm, isOwn, ids } of changes) {
    const [facts, all] = [own?.get(realm), whole?.get(realm)];
    if (!present.has(realm) || (isOwn && !facts) || (unlisted.includes(realm) && !all)) continue;
    const byId = new Map(records.get(realm)?.map((record) => [record.id, record]));
    const topics = [...new Set(ids.flatMap((id) => topicsOf(id, byId.get(id))))];
    const replaced = { ids: listed.get(realm) ?? [], by: consumers.get(realm) ?? [] };
    const changed: FeedMessage = { type: 'changed', realm, topics, facts, consumers: replaced };
    messages.set(realm, all ? [{ type: 'realm', realm, facts: all }, changed] : [changed]);
  }
  return messages;
}
