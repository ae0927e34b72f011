/** Charges all the CPU time of both servers and of PostgreSQL to one server or the other, while they take turns. */
import { setTimeout as pause } from 'node:timers/promises';
import { cpuSoFar } from '../measure.js';
import { postmasterOf } from '../scale/rig.js';
import type { Rig } from './rig.js';
import type { Server } from './server.js';

/** Longer than PostgreSQL's WAL writer and Ballast's journal reader sleep. */
const SETTLE_MS = 300;

/** The tables that autovacuum would analyze, by its default threshold. */
const CHANGED_TABLES =
  'SELECT relid::regclass AS name FROM pg_stat_user_tables WHERE n_mod_since_analyze > 50 + n_live_tup / 10';

/** CPU seconds. */
export interface Charge {
  server: number;
  postgres: number;
}

/** Makes PostgreSQL do now what it would otherwise put off, perhaps until the other server's turn. */
export async function settle({ contender: { database } }: Server): Promise<void> {
  await pause(SETTLE_MS);
  const { rows } = await database.query(CHANGED_TABLES);
  for (const { name } of rows) await database.query(`VACUUM ANALYZE ${name}`);
  await database.query('CHECKPOINT');
}

export class CpuLedger {
  /** By process id. */
  readonly #lastReadings = new Map<number, number>();
  /** What each server's own backends have spent since its last turn. */
  readonly #owed = new Map<Server, number>();

  private constructor(
    private readonly servers: Server[],
    private readonly postmaster: number,
  ) {}

  /** Nothing before this counts. */
  static async open({ postgres, servers }: Rig): Promise<CpuLedger> {
    const ledger = new CpuLedger(servers, await postmasterOf(postgres));
    for (const server of servers) await ledger.endTurn(server);
    ledger.#owed.clear();
    return ledger;
  }

  /**
   * Gives what a server has cost since its last turn ended, so what it put off until the other's turn counts too.
   * A backend that lives is charged to its database's server. The rest of PostgreSQL's time in this turn, such as
   * that of the checkpointer and of backends that have exited, is charged to the server whose turn it was.
   */
  async endTurn(server: Server): Promise<Charge> {
    await settle(server);
    let postgres = this.#spentBy(this.postmaster);
    for (const owner of this.servers) {
      const spent = await this.#spentByBackendsOf(owner);
      this.#owed.set(owner, (this.#owed.get(owner) ?? 0) + spent);
      postgres -= spent;
    }
    postgres += this.#owed.get(server) ?? 0;
    this.#owed.delete(server);
    return { server: this.#spentBy(server.pid), postgres };
  }

  async #spentByBackendsOf({ contender: { database } }: Server): Promise<number> {
    const { rows } = await database.query('SELECT pid FROM pg_stat_activity WHERE datname = current_database()');
    return rows.reduce((sum, { pid }) => sum + this.#spentBy(pid), 0);
  }

  /** Since the last reading. A process that has just exited reads as zero, and its time is in its parent's. */
  #spentBy(pid: number): number {
    const last = this.#lastReadings.get(pid) ?? 0;
    const now = Math.max(last, cpuSoFar(pid));
    this.#lastReadings.set(pid, now);
    return now - last;
  }
}
