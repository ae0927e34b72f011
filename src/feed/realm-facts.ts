import type { OwnFacts, RealmFacts } from '../link/contract.js';
import { KeyRing } from '../realms/keys/signing-keys.js';
import { damagedRowKind } from '../realms/kinds/damaged-rows.js';
import { type RealmRecord, realmKind } from '../realms/kinds/realm-record.js';
import { keyKind } from '../realms/kinds/signing-keys.js';
import type { Realms } from '../realms/registry/realms.js';
import { plainSettings, sealedSettings } from '../realms/resources/realm-settings.js';
import { tokenHorizon } from '../realms/revocations/revocations.js';
import { accountPolicyOf } from '../realms/users/account-basis.js';
import { recordsByRealm } from '../store/queries/across-realms.js';
import { everyPage } from '../store/queries/page.js';
import type { Store } from '../store/store.js';
import { allConsumers } from './consumer-facts.js';

/** The facts, without consumers, of each named realm that lives on this shard. It loads no realm into the cache. */
export async function readOwnFacts(realms: Realms, shard: Store, names: string[]): Promise<Map<string, OwnFacts>> {
  const { masterKey } = realms;
  const keys = await recordsByRealm(shard, keyKind, names);
  const damaged = await recordsByRealm(shard, damagedRowKind, names);
  const facts = new Map<string, OwnFacts>();
  // Last, so that a realm that is still here was here for all that was read before.
  const records = everyPage<RealmRecord>((last) => shard.realmPage(realmKind, { ids: names, after: last?.id }));
  for await (const page of records)
    for (const record of page) {
      const { id: name, epoch } = record;
      const settings = plainSettings(record);
      const { legacy } = damaged.has(name) ? { legacy: undefined } : sealedSettings(record, masterKey);
      facts.set(name, {
        issuer: realms.issuerOf(record),
        epoch,
        enabled: settings.enabled && !damaged.has(name),
        template: settings.template,
        keys: new KeyRing(name, masterKey, keys.get(name) ?? [], tokenHorizon(record), shard.identity.peers).published(
          shard.now,
        ),
        legacy: legacy && { cookie: legacy.cookie, header: legacy.header?.toLowerCase() },
        accountPolicy: accountPolicyOf(settings),
      });
    }
  return facts;
}

/** As `readOwnFacts`, with each realm's consumers. */
export async function readFacts(realms: Realms, shard: Store, names: string[]): Promise<Map<string, RealmFacts>> {
  const consumers = await allConsumers(shard, realms.masterKey, names);
  const own = await readOwnFacts(realms, shard, names);
  return new Map([...own].map(([name, facts]) => [name, { ...facts, consumers: consumers.get(name) ?? [] }]));
}
