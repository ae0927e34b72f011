import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import pg from 'pg';
import { beforeAll, describe, onTestFinished } from 'vitest';
import { MasterKey } from '../../src/crypto/master-key.js';
import { Secret } from '../../src/crypto/secret.js';
import { conversionsWith } from '../../src/realms/conversions/all.js';
import { counter, flag, maximum, set, value } from '../../src/store/records/fields.js';
import { defineKind } from '../../src/store/records/kind.js';
import { Store, type StoreOptions } from '../../src/store/store.js';
import { createLog } from '../../src/telemetry/log.js';
import { temporaryFolder } from './cleanup.js';
import { describeWith } from './needs.js';
import { Postgres } from './postgres.js';

/** One field of each sort, in a table that has indexed columns. */
export const thingKind = defineKind({
  table: 'users',
  announced: true,
  fields: {
    name: value<string | undefined>(),
    email: value<string | undefined>(),
    tags: set(),
    hits: counter(),
    peak: maximum(),
    spent: flag(),
  },
  columns: { username: (thing) => thing.name, email: (thing) => thing.email },
  terms: (thing) => thing.tags,
  listedBy: 'username',
  phrases: ({ name, email }) => [name, email].filter((text) => text !== undefined),
});

export const noteKind = defineKind({ table: 'receipts', fields: { text: value<string>() } });

/** An empty database. Each store opened on it stands for one process, and all share a clock that the test moves. */
export class TestDatabase {
  now = Date.UTC(2030, 0, 1);
  readonly logLines: Record<string, unknown>[] = [];
  readonly #stores = new Set<Store>();

  constructor(readonly location: StoreOptions['location']) {
    onTestFinished(() => this.closeStores());
  }

  async open(keyId = 'key'): Promise<Store> {
    const log = createLog('info', { write: (line) => this.logLines.push(JSON.parse(line)) });
    const masterKey = new MasterKey(new Secret(keyId));
    const store = await Store.open({
      location: this.location,
      masterKey,
      conversions: conversionsWith(masterKey),
      log,
      clock: () => this.now,
    });
    this.#stores.add(store);
    return store;
  }

  async closeStores(): Promise<void> {
    await Promise.all([...this.#stores].map((store) => store.close()));
    this.#stores.clear();
  }

  /** Runs one statement behind the stores' backs. */
  async sql(text: string): Promise<Record<string, unknown>[]> {
    if ('sqlite' in this.location) {
      const database = new Sqlite(this.location.sqlite);
      const statement = database.prepare(text);
      const rows = statement.reader ? statement.all() : [statement.run()];
      database.close();
      return rows;
    }
    const client = new pg.Client(this.location.postgres);
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  }

  async countRows(table: string): Promise<number> {
    return Number((await this.sql(`SELECT count(*) AS total FROM ${table}`))[0].total);
  }
}

export function newSqliteDatabase(): TestDatabase {
  return new TestDatabase({ sqlite: join(temporaryFolder(), 'ballast.db') });
}

type NewDatabase = () => Promise<TestDatabase>;

/** Runs `suite` on both engines, and `postgresOnly` on the same server. */
export function onEachEngine(
  suite: (newDatabase: NewDatabase) => void,
  postgresOnly?: (newDatabase: NewDatabase, server: () => Postgres) => void,
): void {
  describe('on SQLite', () => suite(async () => newSqliteDatabase()));
  describeWith(['postgresql'], 'on PostgreSQL', () => {
    let server: Postgres;
    beforeAll(async () => {
      server = await Postgres.start();
    });
    const newDatabase = async () => new TestDatabase({ postgres: await server.createDatabase() });
    suite(newDatabase);
    postgresOnly?.(newDatabase, () => server);
  });
}
