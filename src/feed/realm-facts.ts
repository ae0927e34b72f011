import { consumerResource } from '../config/resources/consumer.js';
import { roleResource } from '../config/resources/role.js';
import type { ConsumerFacts, RealmFacts } from '../link/contract.js';
import { consumerOf } from '../realms/consumers.js';
import { resourceId, resourceKind } from '../realms/kinds/resources.js';
import { keyKind, type RealmRecord, realmKind } from '../realms/kinds/setup.js';
import type { Realms } from '../realms/realms.js';
import { Collection, ResourceCache } from '../realms/resources/collection.js';
import { LayerSeal } from '../realms/resources/resource.js';
import { RoleGraph } from '../realms/roles.js';
import { tokenHorizon } from '../realms/sessions/revocations.js';
import { plainSettings, sealedSettings } from '../realms/settings.js';
import { KeyRing } from '../realms/tokens/keys.js';
import { recordsByRealm } from '../store/queries/across-realms.js';
import { everyPage } from '../store/queries/page.js';
import type { Store } from '../store/store.js';

function consumerFacts(cache: ResourceCache, now: number): ConsumerFacts[] {
  const roleGraph = new RoleGraph(cache);
  const consumers = Collection.of(cache, consumerResource, (resource) => consumerOf(resource, now)).values();
  return consumers.flatMap(({ name, enabled, roles, rateLimit, keys, createdAt }) =>
    enabled ? { name, roles: [...roleGraph.expand(roles)], rateLimit, keys, createdAt } : [],
  );
}

/** The facts of those of the realms that live on this shard. It takes a few queries, and loads no realm. */
export async function readFacts(realms: Realms, shard: Store, names: string[]): Promise<Map<string, RealmFacts>> {
  const { masterKey } = realms;
  const keys = await recordsByRealm(shard, keyKind, names);
  const consumers = await recordsByRealm(shard, resourceKind, names, { prefix: resourceId(consumerResource.kind, '') });
  const roles = await recordsByRealm(shard, resourceKind, [...consumers.keys()], {
    prefix: resourceId(roleResource.kind, ''),
  });
  const facts = new Map<string, RealmFacts>();
  // Last, so that a realm that is still here was here for all that was read before.
  const records = everyPage<RealmRecord>((last) => shard.realmPage(realmKind, { ids: names, after: last?.id }));
  for await (const page of records)
    for (const record of page) {
      const { id: name, epoch } = record;
      const { enabled, template } = plainSettings(record);
      const { legacy } = sealedSettings(record, masterKey);
      const cache = new ResourceCache(new LayerSeal(masterKey, name));
      for (const resource of [consumers, roles].flatMap((byRealm) => byRealm.get(name) ?? []))
        cache.set(resource.id, resource);
      facts.set(name, {
        issuer: realms.issuerOf(record),
        epoch,
        enabled,
        template,
        keys: new KeyRing(name, masterKey, keys.get(name) ?? [], tokenHorizon(record), shard.identity.peers).published(
          shard.now,
        ),
        legacy: legacy && { cookie: legacy.cookie, header: legacy.header?.toLowerCase() },
        consumers: consumerFacts(cache, shard.now),
      });
    }
  return facts;
}
