/** A site on SQLite in the test's own process. The test carries its records to the others, in any order that it likes. */

import { loadConfig } from '../../src/config/load.js';
import { REPLICATED_KINDS } from '../../src/realms/kinds/all.js';
import { replicatedRecords } from '../../src/realms/merging/after-join.js';
import type { Realms } from '../../src/realms/registry/realms.js';
import { openRealms } from '../../src/service/open-realms.js';
import type { ReplicatedRecord } from '../../src/sites/merger.js';
import { name, sql } from '../../src/store/engines/sql.js';
import type { Store } from '../../src/store/store.js';
import { Transaction } from '../../src/store/transaction.js';
import { createLog } from '../../src/telemetry/log.js';
import { atEnd } from '../support/cleanup.js';
import { Installation } from '../support/command.js';

export class LocalSite {
  private constructor(readonly realms: Realms) {}

  static async open(): Promise<LocalSite> {
    const { file, variables } = await Installation.create({});
    const options = { publicUrl: 'https://login.test', duty: 'command', log: createLog('error') } as const;
    const { realms, close } = await openRealms(loadConfig(file, 'all', variables).config, variables, options);
    atEnd(close);
    return new LocalSite(realms);
  }

  get shard(): Store {
    return this.realms.shards.main;
  }

  /** With the markers. */
  async records(realm: string): Promise<ReplicatedRecord[]> {
    const read = ({ table }: { table: string }) =>
      this.shard.engine.read(
        sql<ReplicatedRecord>`SELECT ${table} AS kind, realm, id, fields FROM ${name(table)} WHERE realm = ${realm} ORDER BY id`,
      );
    return (await Promise.all(REPLICATED_KINDS.map(read))).flat();
  }

  /** As the merger does. Tells whether anything changed. */
  async merge(realm: string, arrivals: ReplicatedRecord[]): Promise<boolean> {
    const { shard } = this;
    const transaction = new Transaction(shard.engine, realm, { writer: shard.identity.writer, now: shard.now });
    for (const { kind: table, id, fields } of arrivals) {
      const kind = REPLICATED_KINDS.find((candidate) => candidate.table === table);
      await transaction.join(kind, id, JSON.parse(fields), { merge: 'latest' });
    }
    await replicatedRecords(this.realms.masterKey).afterJoin(transaction, { shard, own: 'own', sender: 'other' });
    const { statements } = await transaction.finish();
    if (statements.length === 0) return false;
    const lost = await shard.engine.commit(statements);
    if (lost !== undefined) throw new Error(`another writer changed ${lost}`);
    await shard.journal.announce();
    return true;
  }
}
