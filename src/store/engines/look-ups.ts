import type { StoredRow } from './engine.js';
import { list, name, opaque, type Sql, sql } from './sql.js';

const MAX_BATCH = 1000;

type FoundRow = StoredRow & { source: number; id: string };

interface Batch {
  size: number;
  /** By table. */
  ids: Map<string, string[]>;
  rows: Promise<Map<string, StoredRow>>;
}

/**
 * Gathers the records that one realm asks for in one turn of the event loop into one query. A round trip costs
 * this process far more than a row does. No read joins a query that was sent before it was asked for.
 */
export class LookUps {
  /** By realm. */
  readonly #open = new Map<string, Batch>();

  constructor(private readonly read: (realm: string, query: Sql<FoundRow>) => Promise<FoundRow[]>) {}

  async get(table: string, realm: string, id: string): Promise<StoredRow | undefined> {
    const batch = this.#open.get(realm) ?? this.#begin(realm);
    if (batch.ids.has(table)) batch.ids.get(table)?.push(id);
    else batch.ids.set(table, [id]);
    if (++batch.size === MAX_BATCH) this.#open.delete(realm);
    return (await batch.rows).get(`${table}/${id}`);
  }

  #begin(realm: string): Batch {
    const ids = new Map<string, string[]>();
    const rows = new Promise(setImmediate).then(() => {
      if (this.#open.get(realm) === batch) this.#open.delete(realm);
      return this.#send(realm, [...ids]);
    });
    const batch = { size: 0, ids, rows };
    this.#open.set(realm, batch);
    return batch;
  }

  async #send(realm: string, asked: [table: string, ids: string[]][]): Promise<Map<string, StoredRow>> {
    const selects = asked.map(
      ([table, ids], source) => sql`SELECT ${source}::integer AS source, id, revision, fields FROM ${name(table)}
        WHERE realm = ${opaque(realm)} AND id = ANY (${ids})`,
    );
    const rows = await this.read(realm, list(selects, ' UNION ALL ') as Sql<FoundRow>);
    return new Map(rows.map((row) => [`${asked[row.source]?.[0]}/${row.id}`, row]));
  }
}
