import type { z } from 'zod';
import type { MergePolicy } from '../config/sites.js';
import type { Statement } from '../store/engines/engine.js';
import { sql } from '../store/engines/sql.js';
import { stateSchema } from '../store/records/join.js';
import type { AnyKind, State } from '../store/records/kind.js';
import { recordPlacement } from '../store/shards/placement.js';
import type { Shards } from '../store/shards/shards.js';
import type { Store } from '../store/store.js';
import { recordName, Transaction } from '../store/transaction.js';
import { explain, Failure, isUnavailable } from '../telemetry/errors.js';
import type { Log } from '../telemetry/log.js';
import { skipReplicationTo } from './schema.js';

/** A batch that meets other writers' changes this often is divided, so that one busy record holds up no others. */
const ATTEMPTS_FOR_BATCH = 2;
const MAX_ATTEMPTS = 50;
const MAX_SET_ASIDE = 10_000;
const MAX_REASON_LENGTH = 500;
/** The classes of SQLSTATE that blame the data: its form, a constraint or its size. */
const BAD_DATA = /^(22|23|54)/;

/** A record's state at another site. */
export interface ReplicatedRecord {
  kind: string;
  realm: string;
  id: string;
  fields: string;
}

/** What the realms' rules add to the merge. */
export interface Replicated {
  /** In the order in which they are copied. */
  kinds: readonly AnyKind[];
  /** Runs after one realm's records are joined, in the same transaction, and writes what must follow from them. */
  afterJoin(transaction: Transaction, where: { shard: Store; own: string; sender: string }): Promise<void>;
}

export interface MergerParts extends Replicated {
  shards: Shards;
  shard: Store;
  policy(): MergePolicy;
  log: Log;
}

/** How many records changed, or else the names of those that another writer got to first. */
type Attempt = { changed: number } | { busy: string[] };

/**
 * Divides a batch in two, with the busy records in the second part. If all or none are busy, it halves the batch. Each
 * record's states stay together, unless the batch has only one record.
 */
function divide(received: ReplicatedRecord[], busy: Set<string>): [ReplicatedRecord[], ReplicatedRecord[]] {
  const names = [...new Set(received.map(recordName))];
  if (names.length === 1) {
    const half = Math.ceil(received.length / 2);
    return [received.slice(0, half), received.slice(half)];
  }
  const calm = names.filter((name) => !busy.has(name));
  const isMixed = calm.length > 0 && calm.length < names.length;
  const first = new Set(isMixed ? calm : names.slice(0, Math.ceil(names.length / 2)));
  const isFirst = (record: ReplicatedRecord): boolean => first.has(recordName(record));
  return [received.filter(isFirst), received.filter((record) => !isFirst(record))];
}

function isOutage(error: unknown): boolean {
  return isUnavailable(error) && !BAD_DATA.test((error.cause as { code?: string } | undefined)?.code ?? '');
}

/** Joins other sites' records with one shard's. Doing so twice, or in two processes at once, does no harm. */
export class Merger {
  readonly #schemas = new Map<string, { kind: AnyKind; schema: z.ZodType }>();

  constructor(private readonly parts: MergerParts) {
    for (const kind of parts.kinds) this.#schemas.set(kind.table, { kind, schema: stateSchema(kind) });
  }

  /** Gives how many records changed. One that cannot be merged is set aside, and the rest go on. Throws in an outage. */
  async merge(sender: string, received: ReplicatedRecord[]): Promise<number> {
    const isOneRecord = new Set(received.map(recordName)).size === 1;
    const busy = new Set<string>();
    try {
      for (let left = isOneRecord ? MAX_ATTEMPTS : ATTEMPTS_FOR_BATCH; left > 0; left--) {
        const attempt = await this.#attempt(sender, received);
        if ('changed' in attempt) return attempt.changed;
        for (const name of attempt.busy) busy.add(name);
      }
      if (isOneRecord) throw new Failure('unavailable', 'write_contention', 'A record keeps changing.');
    } catch (error) {
      if (isOutage(error)) throw error;
      if (received.length === 1) return this.#setAside(sender, received[0] as ReplicatedRecord, error);
    }
    const [first, second] = divide(received, busy);
    return (await this.merge(sender, first)) + (await this.merge(sender, second));
  }

  async #attempt(sender: string, received: ReplicatedRecord[]): Promise<Attempt> {
    const { engine, journal } = this.parts.shard;
    const byRealm = new Map<string, ReplicatedRecord[]>(received.map(({ realm }) => [realm, []]));
    for (const record of received) byRealm.get(record.realm)?.push(record);
    const inLockOrder = [...byRealm].sort(([first], [second]) => (first < second ? -1 : 1));
    const transactions = await Promise.all(inLockOrder.map(([realm, own]) => this.#join(sender, realm, own)));

    const statements: Statement[] = [];
    let [changed, isAnnounced] = [0, false];
    for (const transaction of transactions) {
      const finished = await transaction.finish();
      if (finished.statements.length === 0) continue;
      statements.push(skipReplicationTo(transaction.hasChangesForSender ? '' : sender), ...finished.statements);
      changed += transaction.joinedCount;
      isAnnounced ||= finished.announced;
    }
    const lost = statements.length > 0 ? await engine.commit(statements) : undefined;
    if (lost !== undefined) {
      // A failed commit names only the first stale record. Finding the others now saves one attempt for each.
      const others = await Promise.all(transactions.map((transaction) => transaction.findStale()));
      return { busy: [lost, ...others.flat()] };
    }
    if (isAnnounced) await journal.announce();
    return { changed };
  }

  async #join(sender: string, realm: string, received: ReplicatedRecord[]): Promise<Transaction> {
    const { shard, policy, afterJoin } = this.parts;
    const { site, writer, peers } = shard.identity;
    const transaction = new Transaction(shard.engine, realm, { writer, now: shard.now }, peers);
    const copies = received.map((record) => this.#read(record));
    await transaction.readAhead(...copies.map(({ kind, id }): [AnyKind, string] => [kind, id]));
    for (const { kind, id, state } of copies) {
      if (kind.table === 'realms' && !(await transaction.knows(kind, id))) await this.#place(realm);
      await transaction.join(kind, id, state, policy());
    }
    await afterJoin(transaction, { shard, own: site as string, sender });
    return transaction;
  }

  #read({ kind: table, id, fields }: ReplicatedRecord): { kind: AnyKind; id: string; state: State } {
    const known = this.#schemas.get(table);
    if (!known) throw new Error('this kind of record is from another release');
    let state: State;
    try {
      state = JSON.parse(fields);
    } catch {
      // The parser's message would quote the record.
      throw new Error('it is not JSON');
    }
    const [issue] = known.schema.safeParse(state).error?.issues ?? [];
    if (issue?.code === 'unrecognized_keys') throw new Error(`${issue.keys.join(', ')} is from another release`);
    if (issue) throw new Error(`${String(issue.path[0] ?? 'the record')} is malformed`);
    return { kind: known.kind, id, state };
  }

  /**
   * Records the realm's shard. Two sites may have made the realm on different shards, and it must not be on both here.
   */
  async #place(realm: string): Promise<void> {
    const { shards, shard } = this.parts;
    // A shard must go on merging while the main one is down.
    const placed = await recordPlacement(shards.main, realm, shard.name).catch(() => shard.name);
    if (placed !== shard.name) throw new Error(`this site has the realm on the shard ${placed}`);
  }

  /**
   * Notes a record that cannot be merged, by its key alone. The sender still has it, and the next repair fetches it
   * again.
   */
  async #setAside(sender: string, { kind, realm, id }: ReplicatedRecord, error: unknown): Promise<0> {
    const reason = explain(error).slice(0, MAX_REASON_LENGTH);
    const insert = sql`INSERT INTO ballast_sites.set_aside SELECT ${sender}, ${kind}, ${realm}, ${id}, ${reason}
      WHERE (SELECT count(*) FROM ballast_sites.set_aside) < ${MAX_SET_ASIDE} ON CONFLICT DO NOTHING`;
    if ((await this.parts.shard.engine.commit([{ sql: insert, guard: 'known' }])) === undefined) {
      this.parts.log.error(
        { site: sender, kind, realm, reason },
        'set aside a record from another site; see sites status',
      );
    }
    return 0;
  }
}
