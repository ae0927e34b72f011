import { expect, test } from 'vitest';
import { configSchema } from '../../src/config/schema.js';
import { DAY } from '../../src/config/values.js';
import { MasterKey } from '../../src/crypto/master-key.js';
import { Secret } from '../../src/crypto/secret.js';
import { keyRotation } from '../../src/realms/keys/signing-key-rotation.js';
import { Realms } from '../../src/realms/registry/realms.js';
import { applyFile } from '../../src/realms/setup/apply-file.js';
import { LEASE_TIME } from '../../src/store/lease.js';
import { Shards } from '../../src/store/shards/shards.js';
import { noteKind, onEachEngine } from '../support/databases.js';

const masterKey = new MasterKey(new Secret('key'));

onEachEngine((newDatabase) => {
  test('keys are replaced on schedule by one node, a day after they are published, and do not pile up', async () => {
    const database = await newDatabase();
    const nodes = [await database.open(), await database.open()];
    const realms = await Realms.open(new Shards(nodes[0]), masterKey, '');
    const declared = {
      acme: { tokens: { algorithm: 'ES256', keyRotation: '30d' } },
      fixed: { tokens: { algorithm: 'ES256' } },
    };
    await applyFile(realms, configSchema.parse({ realms: declared }));
    const after = async (days: number, realm = 'acme') => {
      database.now += days * DAY;
      await Promise.all(nodes.map((node) => keyRotation(masterKey)(node)));
      await nodes[0].journal.catchUp();
      const { keys } = await realms.get(realm);
      return {
        published: keys.published(database.now).length,
        signing: keys.signer('ES256', database.now).kid,
        kept: keys.keys.length,
      };
    };

    const first = await after(28);
    expect(first.published).toBe(1);
    expect(await after(1)).toMatchObject({ published: 2, signing: first.signing });
    expect((await after(1)).signing).not.toBe(first.signing);
    expect((await after(1)).published).toBe(1);
    for (let month = 0; month < 4; month++) await after(31);
    expect((await after(0)).kept).toBe(2);
    expect((await after(0, 'fixed')).kept).toBe(1);
  });

  test('a holder that was paused and replaced commits nothing', async () => {
    const database = await newDatabase();
    const [former, next] = [await database.open(), await database.open()];
    expect(await former.lease.commit([])).toBe(true);
    const work = former.realm('acme').transact(async (transaction) => {
      await transaction.patch(noteKind, 'late', { text: 'stale' });
      database.now += LEASE_TIME;
      expect(await next.lease.commit([])).toBe(true);
    }, former.lease);
    await expect(work).rejects.toMatchObject({ code: 'lease_lost' });
    expect(await next.realm('acme').get(noteKind, 'late')).toBeUndefined();
  });
});
