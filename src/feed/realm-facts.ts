import type { ConsumerFacts, RealmFacts } from '../link/contract.js';
import { consumerKind } from '../realms/kinds/gateways.js';
import { keyKind, type RealmRecord, realmKind, roleKind } from '../realms/kinds/setup.js';
import { secretSettingsOf } from '../realms/realm.js';
import type { Realms } from '../realms/realms.js';
import { RoleGraph } from '../realms/roles.js';
import { tokenHorizon } from '../realms/sessions/revocations.js';
import { realmSettings } from '../realms/settings.js';
import { KeyRing } from '../realms/tokens/keys.js';
import { recordsByRealm } from '../store/queries/across-realms.js';
import { everyPage } from '../store/queries/page.js';
import type { RecordOf } from '../store/records/kind.js';
import type { Store } from '../store/store.js';

function consumerFacts(records: RecordOf<typeof consumerKind>[], roleGraph: RoleGraph, now: number): ConsumerFacts[] {
  return records.flatMap(({ id, settings, keys = [] }) => {
    if (!settings?.enabled) return [];
    const { roles, rateLimit, createdAt } = settings;
    const live = keys.filter(({ expiresAt }) => expiresAt === undefined || expiresAt > now);
    return { name: id, roles: [...roleGraph.expand(roles)], rateLimit, keys: live, createdAt };
  });
}

/** The facts of those of the realms that live on this shard. It takes a few queries, and loads no realm. */
export async function readFacts(realms: Realms, shard: Store, names: string[]): Promise<Map<string, RealmFacts>> {
  const { masterKey } = realms;
  const keys = await recordsByRealm(shard, keyKind, names);
  const consumers = await recordsByRealm(shard, consumerKind, names);
  const roles = await recordsByRealm(shard, roleKind, [...consumers.keys()]);
  const facts = new Map<string, RealmFacts>();
  // Last, so that a realm that is still here was here for all that was read before.
  const records = everyPage<RealmRecord>((last) => shard.realmPage(realmKind, { ids: names, after: last?.id }));
  for await (const page of records)
    for (const record of page) {
      const { id: name, epoch } = record;
      const { enabled, template } = realmSettings(record);
      const { legacy } = secretSettingsOf(record, masterKey);
      facts.set(name, {
        issuer: realms.issuerOf(record),
        epoch,
        enabled,
        template,
        keys: new KeyRing(name, masterKey, keys.get(name) ?? [], tokenHorizon(record), shard.identity.peers).published(
          shard.now,
        ),
        legacy: legacy && { cookie: legacy.cookie, header: legacy.header?.toLowerCase() },
        consumers: consumerFacts(consumers.get(name) ?? [], new RoleGraph(roles.get(name) ?? [], []), shard.now),
      });
    }
  return facts;
}
