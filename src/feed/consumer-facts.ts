/** Reads consumers as gateways hold them: with their own roles, and every role that those include. */
import { definitionOf } from '../config/resources/all.js';
import { consumerResource } from '../config/resources/consumer.js';
import { roleResource } from '../config/resources/role.js';
import type { MasterKey } from '../crypto/master-key.js';
import type { ConsumerFacts } from '../link/contract.js';
import { kindIn, type ResourceRecord, referredIds, resourceId, resourceKind } from '../realms/kinds/resources.js';
import { ResourceCache } from '../realms/resources/collection.js';
import { LayerSeal } from '../realms/resources/open-resource.js';
import { RoleGraph } from '../realms/roles/role-graph.js';
import { consumerOf } from '../realms/setup/consumers.js';
import { idsWithTerms, recordsByRealm, recordsWithIds } from '../store/queries/across-realms.js';
import type { Store } from '../store/store.js';

/** What the ids of each kind's records begin with. */
const CONSUMERS = resourceId(consumerResource.kind, '');
const ROLES = resourceId(roleResource.kind, '');
/** If more roles than this include a changed one, reading all of the realm's consumers costs less than going on. */
const MAX_ROLES_FOLLOWED = 1000;

type ByRealm<Item> = Map<string, Item[]>;

/** The roles that the consumers have, directly or through other roles. */
async function rolesOf(shard: Store, consumers: ByRealm<ResourceRecord>): Promise<ByRealm<ResourceRecord>> {
  const found: ByRealm<ResourceRecord> = new Map();
  const asked = new Map([...consumers.keys()].map((realm) => [realm, new Set<string>()]));
  for (let holders = consumers; holders.size > 0; ) {
    const wanted: ByRealm<string> = new Map();
    for (const [realm, records] of holders) {
      const known = asked.get(realm) as Set<string>;
      const referred = new Set(records.flatMap((record) => referredIds(definitionOf(kindIn(record.id)), record)));
      const ids = [...referred].filter((id) => id.startsWith(ROLES) && !known.has(id));
      for (const id of ids) known.add(id);
      wanted.set(realm, ids);
    }
    holders = await recordsWithIds(shard, resourceKind, wanted);
    for (const [realm, records] of holders) found.set(realm, found.get(realm)?.concat(records) ?? records);
  }
  return found;
}

async function factsOf(
  shard: Store,
  masterKey: MasterKey,
  consumers: ByRealm<ResourceRecord>,
): Promise<ByRealm<ConsumerFacts>> {
  const roles = await rolesOf(shard, consumers);
  const facts: ByRealm<ConsumerFacts> = new Map();
  for (const [realm, records] of consumers) {
    const cache = new ResourceCache(new LayerSeal(masterKey, realm));
    for (const role of roles.get(realm) ?? []) cache.set(role.id, role);
    const roleGraph = new RoleGraph(cache);
    const enabled = records.flatMap((record) => {
      const consumer = consumerOf(cache.open(consumerResource, record), shard.now);
      const { name, rateLimit, keys, createdAt } = consumer;
      if (!consumer.enabled) return [];
      return { id: record.id, name, roles: [...roleGraph.expand(consumer.roles)], rateLimit, keys, createdAt };
    });
    facts.set(realm, enabled);
  }
  return facts;
}

/** The enabled consumers of these realms. */
export async function allConsumers(
  shard: Store,
  masterKey: MasterKey,
  realms: string[],
): Promise<ByRealm<ConsumerFacts>> {
  return factsOf(shard, masterKey, await recordsByRealm(shard, resourceKind, realms, { prefix: CONSUMERS }));
}

/** The enabled consumers among these ids. */
export async function someConsumers(
  shard: Store,
  masterKey: MasterKey,
  ids: ByRealm<string>,
): Promise<ByRealm<ConsumerFacts>> {
  return factsOf(shard, masterKey, await recordsWithIds(shard, resourceKind, ids));
}

/** The ids of the consumers that a change of these resources can affect. Gives nothing if there are too many to list. */
export async function consumersAffected(shard: Store, realm: string, ids: string[]): Promise<string[] | undefined> {
  const holdersOf = (terms: string[], prefix: string, limit: number): Promise<string[] | undefined> =>
    idsWithTerms(shard, resourceKind, realm, { terms, prefix, limit });
  const roles = new Set(ids.filter((id) => id.startsWith(ROLES)));
  for (let latest = [...roles]; latest.length > 0; ) {
    const including = roles.size <= MAX_ROLES_FOLLOWED && (await holdersOf(latest, ROLES, MAX_ROLES_FOLLOWED));
    if (!including) return undefined;
    latest = including.filter((id) => !roles.has(id));
    for (const id of latest) roles.add(id);
  }
  const holders = roles.size > 0 ? await holdersOf([...roles], CONSUMERS, consumerResource.limit) : [];
  return holders && [...new Set([...ids.filter((id) => id.startsWith(CONSUMERS)), ...holders])];
}

export function mayAffectConsumers(id: string): boolean {
  return id.startsWith(CONSUMERS) || id.startsWith(ROLES);
}
