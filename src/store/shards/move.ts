/**
 * Moves a realm to another shard. It is copied while it serves, and its writes pause only for what changed meanwhile.
 * One commit on the old shard decides the move. Before that commit a mover's death changes nothing, since its pause
 * lapses. After it, any node that looks for the realm finishes the move.
 */

import { setTimeout as pause } from 'node:timers/promises';
import { MINUTE, SECOND } from '../../config/values.js';
import { randomToken } from '../../crypto/secret.js';
import { batchesOf } from '../../queues/batches.js';
import { Failure } from '../../telemetry/errors.js';
import type { Statement } from '../engines/engine.js';
import { list, name, type Sql, sql } from '../engines/sql.js';
import { JOURNAL_RETENTION, MAX_LAG } from '../journal.js';
import type { AnyKind } from '../records/kind.js';
import type { Store } from '../store.js';
import { insertRows, RECORD_TABLES, type Row, removeRows, rowPages, VACATED_TABLES } from '../tables.js';
import { readableState, reindexStatements } from '../terms/entries.js';
import { DATABASE_NOW, type FenceState, fenceLock } from './fences.js';
import { changeEventOf, completeArrival } from './placement.js';
import type { Shards } from './shards.js';

/** A fence lapses this long after its mover last renewed it. */
const FENCE_LIFE = 10 * SECOND;
const RENEW_EVERY = 2 * SECOND;
/** Writes are paused once a round of catching up finds no more changes than this. */
const FEW_CHANGES = 500;
const CATCH_UP_EVERY = 10 * SECOND;
const MAX_ROUNDS = 20;
const MAX_CHANGES = 1_000_000;
const CHANGES_PER_COMMIT = 500;

export type MoveProgress = (step: string, rows: number) => void;

export interface MoveReport {
  from: string;
  to: string;
  rows: number;
  pausedMs: number;
}

function lost(): Failure {
  return new Failure('conflict', 'move_lost', 'The move lapsed, or another has begun. The realm stays where it was.');
}

class Move {
  readonly #id = randomToken(12);
  /**
   * Jobs are not in the journal, so they must be copied while writes are paused. Those that finished a while ago never
   * change again, and are copied before the pause.
   */
  readonly #longDone = sql`state = 'done' AND run_at < ${Date.now() - MINUTE}`;
  #cursor: string | undefined;
  #readAt = 0;
  #rows = 0;

  constructor(
    private readonly realm: string,
    private readonly from: Store,
    private readonly to: Store,
    private readonly indexedKinds: readonly AnyKind[],
    private readonly progress: MoveProgress,
  ) {}

  async run(): Promise<MoveReport> {
    const { realm, from, to } = this;
    await this.#announce();
    const renewing = setInterval(() => this.#renew().catch(() => {}), RENEW_EVERY);
    try {
      // By then every node has heard, and asks where the realm is before each request.
      await Promise.all([this.#copyAll(), pause(2 * MAX_LAG)]);
      for (let round = 0; round < MAX_ROUNDS && (await this.#catchUp()) > FEW_CHANGES; round++);

      const pausedAt = performance.now();
      await this.#setFence('paused');
      await this.#catchUp();
      await this.#copyTable('jobs', sql`NOT (${this.#longDone})`);
      await this.#setFence('left');
      await completeArrival(to, realm, this.#id);
      return { from: from.name, to: to.name, rows: this.#rows, pausedMs: Math.round(performance.now() - pausedAt) };
    } catch (error) {
      await this.#abandon().catch(() => {});
      throw error;
    } finally {
      clearInterval(renewing);
      await Promise.all([from.journal.announce(), to.journal.announce()]);
    }
  }

  async #announce(): Promise<void> {
    const { realm, from, to } = this;
    const leave = sql`INSERT INTO fences VALUES (${realm}, 'leaving', ${this.#id}, ${DATABASE_NOW} + ${FENCE_LIFE})
      ON CONFLICT (realm) DO UPDATE SET state = excluded.state, move = excluded.move, until = excluded.until
      WHERE fences.state IN ('leaving', 'paused') AND fences.until <= ${DATABASE_NOW}`;
    if (
      await from.engine.commit([
        fenceLock(realm, 'alone'),
        { sql: leave, guard: 'busy' },
        changeEventOf(realm, from.now),
      ])
    ) {
      throw new Failure(
        'conflict',
        'realm_moving',
        `${realm} is being moved. If that move has died, try again in ten seconds.`,
      );
    }
    await from.journal.announce();
    // The target must hold no rows of the realm, or only fenced ones. Rows without a fence belong to a live realm of
    // the same name.
    const arrive = sql`INSERT INTO fences SELECT ${realm}, 'arriving', ${this.#id}, 0
      WHERE EXISTS (SELECT FROM fences WHERE realm = ${realm} AND state IN ('left', 'arriving'))
         OR NOT EXISTS (SELECT FROM realms WHERE realm = ${realm})
      ON CONFLICT (realm) DO UPDATE SET state = excluded.state, move = excluded.move, until = 0`;
    if (await to.engine.commit([{ sql: arrive, guard: 'taken' }])) {
      await this.#abandon();
      throw new Failure('conflict', 'realm_taken', `The shard ${to.name} has a realm ${realm} of its own.`);
    }
  }

  #isOurs(): Sql {
    return sql`realm = ${this.realm} AND move = ${this.#id} AND state IN ('leaving', 'paused') AND until > ${DATABASE_NOW}`;
  }

  /** A fence that has lapsed stays so, since writes may have passed it. */
  async #renew(): Promise<void> {
    const renew = sql`UPDATE fences SET until = ${DATABASE_NOW} + ${FENCE_LIFE} WHERE ${this.#isOurs()}`;
    await this.from.engine.commit([fenceLock(this.realm, 'alone'), { sql: renew }]);
  }

  async #setFence(state: FenceState): Promise<void> {
    const { realm, from } = this;
    const update = sql`UPDATE fences SET state = ${state}, until = ${DATABASE_NOW} + ${FENCE_LIFE} WHERE ${this.#isOurs()}`;
    const statements = [fenceLock(realm, 'alone'), { sql: update, guard: 'lapsed' }, changeEventOf(realm, from.now)];
    if (await from.engine.commit(statements)) throw lost();
  }

  /**
   * Lifts the fence, and removes the copy. If the fence is no longer there to lift, the move may have been decided, and
   * the copy stays.
   */
  async #abandon(): Promise<void> {
    const { realm, from } = this;
    const lift = sql`DELETE FROM fences WHERE realm = ${realm} AND move = ${this.#id} AND state IN ('leaving', 'paused')`;
    if (await from.engine.commit([{ sql: lift, guard: 'decided' }, changeEventOf(realm, from.now)])) return;
    for (const table of VACATED_TABLES.toReversed()) await this.#empty(table);
  }

  /** Commits on the new shard, unless another move has taken it over. Gives the guard that failed, if another did. */
  async #write(statements: Statement[]): Promise<string | undefined> {
    const held = sql`SELECT FROM fences WHERE realm = ${this.realm} AND state = 'arriving' AND move = ${this.#id} FOR SHARE`;
    const failed = await this.to.engine.commit([{ sql: held, guard: 'taken over' }, ...statements]);
    if (failed === 'taken over') throw lost();
    return failed;
  }

  async #empty(table: string): Promise<void> {
    while ((await this.#write([removeRows(table, this.realm)])) === undefined);
  }

  /** Adds the index entries of rows that the new shard gets, or removes those of rows that it loses. */
  #reindex(table: string, rows: Row[], side: 'before' | 'after'): Statement[] {
    const kind = this.#indexedKind(table);
    if (!kind) return [];
    const transitions = rows.map(({ id, fields }) => ({ kind, id, [side]: readableState(fields as string) }));
    return reindexStatements(this.realm, transitions);
  }

  #indexedKind(table: string): AnyKind | undefined {
    return this.indexedKinds.find((kind) => kind.table === table);
  }

  /** Leaves out the rows that catching up has brought already. Those stay as they are, and so must their entries. */
  async #notYetCopied(table: string, rows: Row[]): Promise<Row[]> {
    const select = sql<{ id: string }>`SELECT id FROM ${name(table)}
      WHERE realm = ${this.realm} AND id BETWEEN ${rows[0]?.id} AND ${rows.at(-1)?.id} ORDER BY id`;
    const copied = new Set((await this.to.engine.read(select, { byIndex: true })).map(({ id }) => id));
    return rows.filter(({ id }) => !copied.has(id));
  }

  async #copyTable(table: string, condition?: Sql): Promise<void> {
    for await (const rows of rowPages(this.from.engine, table, this.realm, condition)) {
      const fresh = this.#indexedKind(table) ? await this.#notYetCopied(table, rows) : [];
      await this.#write([insertRows(table, rows), ...this.#reindex(table, fresh, 'after')]);
      // The journal is trimmed after an hour, and a large realm may take longer than that.
      if (this.from.now - this.#readAt > CATCH_UP_EVERY) await this.#catchUp();
      this.#rows += rows.length;
      this.progress(`copying ${table}`, this.#rows);
    }
  }

  async #copyAll(): Promise<void> {
    this.#readAt = this.from.now;
    this.#cursor = (await this.from.engine.readJournal(undefined, [], 1)).cursor;
    for (const table of VACATED_TABLES) await this.#empty(table);
    for (const table of RECORD_TABLES) await this.#copyTable(table);
    await this.#copyTable('jobs', this.#longDone);
  }

  /** Copies the records that have changed since the last time, and gives how many there were. */
  async #catchUp(): Promise<number> {
    const { realm, from } = this;
    const { cursor, entries } = await from.engine.readJournal(this.#cursor, RECORD_TABLES, MAX_CHANGES, realm);
    const mayBeTrimmed = from.now - this.#readAt > JOURNAL_RETENTION / 2;
    if (!entries || entries.length === MAX_CHANGES || mayBeTrimmed) throw lost();
    [this.#cursor, this.#readAt] = [cursor, from.now];
    for (const table of RECORD_TABLES) {
      const changed = [...new Set(entries.filter(({ kind }) => kind === table).map(({ record }) => record))];
      for (const ids of batchesOf(changed, CHANGES_PER_COMMIT)) {
        const these = sql`realm = ${realm} AND id IN (${list(ids)})`;
        // The old rows go with the first page of new ones, since the realm's writes may be waiting for this.
        const statements: Statement[] = [{ sql: sql`DELETE FROM ${name(table)} WHERE ${these}` }];
        if (this.#indexedKind(table)) {
          for await (const rows of rowPages(this.to.engine, table, realm, these)) {
            statements.push(...this.#reindex(table, rows, 'before'));
          }
        }
        for await (const rows of rowPages(from.engine, table, realm, these)) {
          await this.#write([...statements.splice(0), insertRows(table, rows), ...this.#reindex(table, rows, 'after')]);
        }
        if (statements.length > 0) await this.#write(statements);
      }
    }
    return entries.length;
  }
}

/** Gives nothing if the realm is there already. What it leaves behind is removed by housekeeping. */
export async function moveRealm(
  shards: Shards,
  realm: string,
  to: Store,
  indexedKinds: readonly AnyKind[],
  progress: MoveProgress,
): Promise<MoveReport | undefined> {
  const from = (await shards.find(realm))?.shard;
  if (!from) throw new Failure('not-found', 'unknown_realm', `There is no realm "${realm}".`);
  to.journal.requireFollowing();
  if (from.identity.site ?? to.identity.site) {
    throw new Failure('conflict', 'several_sites', 'A realm cannot move while there are several sites.');
  }
  if (
    [from, to].some(
      ({ installation }) => installation.previous_key_id || installation.key_id !== from.installation.key_id,
    )
  ) {
    throw new Failure('conflict', 'rotation_unfinished', 'Finish "ballast secret rotate" first.');
  }
  const report = from === to ? undefined : await new Move(realm, from, to, indexedKinds, progress).run();
  const record = sql`INSERT INTO placements VALUES (${realm}, ${to.name}) ON CONFLICT (realm) DO UPDATE SET shard = ${to.name}`;
  // A realm is found by asking the shards, and not by this row. So a main shard that is down does not fail the move.
  await shards.main.engine.commit([{ sql: record }]).catch(() => {});
  return report;
}
