import { MINUTE } from '../config/values.js';
import { randomToken } from '../crypto/secret.js';
import type { Clock } from './clock.js';
import type { Engine, Statement } from './engines/engine.js';
import { sql } from './engines/sql.js';

export const LEASE_TIME = 2 * MINUTE;
export const LEASE_LOST = 'lease';

/** Picks the one node that does a piece of periodic work. */
export class Lease {
  readonly #engine: Engine;
  readonly #clock: Clock;
  readonly #name: string;
  readonly #holder = randomToken(12);

  constructor(
    engine: Engine,
    clock: Clock,
    name: string,
    private readonly time: number = LEASE_TIME,
  ) {
    this.#engine = engine;
    this.#clock = clock;
    this.#name = name;
  }

  /**
   * A statement that takes or renews the lease. If another node holds the lease, the whole commit fails. So a holder
   * that was paused and replaced can do no harm.
   */
  hold(): Statement {
    const now = this.#clock();
    const hold = sql`INSERT INTO leases (name, holder, expires_at)
      VALUES (${this.#name}, ${this.#holder}, ${now + this.time})
      ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
      WHERE leases.holder = excluded.holder OR leases.expires_at <= ${now}`;
    return { sql: hold, guard: LEASE_LOST };
  }

  /** Commits `statements` under the lease, and tells whether this node holds it. */
  async commit(statements: Statement[]): Promise<boolean> {
    return (await this.#engine.commit([this.hold(), ...statements])) !== LEASE_LOST;
  }

  /** Lets another node take over at once. */
  async release(): Promise<void> {
    await this.#engine.commit([
      { sql: sql`DELETE FROM leases WHERE name = ${this.#name} AND holder = ${this.#holder}` },
    ]);
  }
}
