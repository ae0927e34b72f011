/** Works off the backlog. It writes no record, so nothing is replicated, and each step commits with its progress. */
import type { Engine, Statement } from '../engines/engine.js';
import { list, name, sql } from '../engines/sql.js';
import type { AnyKind } from '../records/kind.js';
import { ELSEWHERE } from '../shards/fences.js';
import { readableState, reindexStatements } from './entries.js';

/** A step that finds one of its records changed is tried again with fewer, so that a busy record stops no other. */
const STEP_SIZES = [100, 10, 1];
const CHANGED = 'changed';

interface Lane {
  realm: string;
  kind: string;
  next_id: string;
}

interface StoredRecord {
  id: string;
  revision: number;
  fields: string;
}

export class Backfill {
  /** Whose turn it was last. */
  #last = { realm: '', kind: '' };

  constructor(
    private readonly engine: Engine,
    private readonly kinds: readonly AnyKind[],
  ) {}

  /**
   * Indexes a few records of the realm and kind whose turn it is. Tells whether to go on at once: not if all is done,
   * nor if another node is at the same work.
   */
  async step(): Promise<boolean> {
    const lane = (await this.#laneAfter(this.#last)) ?? (await this.#laneAfter({ realm: '', kind: '' }));
    if (!lane) return false;
    this.#last = lane;
    for (const size of STEP_SIZES) {
      const failed = await this.#index(lane, size);
      if (failed !== CHANGED) return failed === undefined;
    }
    return true;
  }

  async #laneAfter({ realm, kind }: Omit<Lane, 'next_id'>): Promise<Lane | undefined> {
    const [lane] = await this.engine.read(sql<Lane>`SELECT realm, kind, next_id FROM unindexed
      WHERE (realm, kind) > (${realm}, ${kind}) AND realm NOT IN (${ELSEWHERE})
        AND kind IN (${list([null, ...this.kinds.map(({ table }) => table)])})
      ORDER BY realm, kind LIMIT 1`);
    return lane;
  }

  /** Gives the guard that failed, if one did. */
  async #index(lane: Lane, limit: number): Promise<string | undefined> {
    const { engine } = this;
    const { realm } = lane;
    const kind = this.kinds.find(({ table }) => table === lane.kind) as AnyKind;
    const select = sql<StoredRecord>`SELECT id, revision, fields FROM ${name(kind.table)}
      WHERE realm = ${realm} AND id >= ${lane.next_id}`;
    const { items: rows, isLast } = await engine.readPage(
      { select, orderBy: sql`id`, limit },
      { realm, byIndex: true },
    );

    const isAsFound = sql`realm = ${realm} AND kind = ${lane.kind} AND next_id = ${lane.next_id}`;
    // No id has a NUL, so none lies between the last and this.
    const advance = isLast
      ? sql`DELETE FROM unindexed WHERE ${isAsFound}`
      : sql`UPDATE unindexed SET next_id = ${`${rows.at(-1)?.id}\x01`} WHERE ${isAsFound}`;
    const records = rows.map(({ id, fields }) => ({ kind, id, after: readableState(fields) }));
    const statements = [
      ...engine.fence(realm),
      { sql: sql`UPDATE unindexed SET next_id = next_id WHERE ${isAsFound}`, guard: 'taken' },
      ...(rows.length > 0 ? [this.#holdUnchanged(lane, rows)] : []),
      ...reindexStatements(realm, records),
      { sql: advance },
    ];
    return engine.commit(statements, { realm, byIndex: true });
  }

  /**
   * A writer removes only the entries that it sees, so it must not come between reading a record and indexing it.
   * A record that is made meanwhile needs no check: its writer indexes it whole.
   */
  #holdUnchanged({ realm, kind }: Lane, rows: StoredRecord[]): Statement {
    const unchanged = sql`SELECT id FROM ${name(kind)}
      WHERE realm = ${realm} AND id BETWEEN ${rows[0]?.id} AND ${rows.at(-1)?.id}
        AND revision || ' ' || id IN (${list(rows.map(({ id, revision }) => `${revision} ${id}`))})
      ORDER BY id ${this.engine.holdRows}`;
    return {
      sql: sql`UPDATE unindexed SET next_id = next_id
        WHERE realm = ${realm} AND kind = ${kind} AND (SELECT count(*) FROM (${unchanged}) held) = ${rows.length}`,
      guard: CHANGED,
    };
  }
}
