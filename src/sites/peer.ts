import { SECOND } from '../config/values.js';
import type { Engine } from '../store/engines/engine.js';
import { sql } from '../store/engines/sql.js';
import type { SingleUse } from '../store/site.js';
import { openEngine } from '../store/store.js';
import { coalesce } from '../store/turns.js';
import { Failure } from '../telemetry/errors.js';
import { Reservations } from './reservations.js';

const CONNECTIONS = 8;
/** A new connection takes eight round trips, with TLS and a password. This covers them between any two continents. */
const HOME_DEADLINE = 3 * SECOND;

/** This process's connection to one shard of another site. While that is known to be down, calls fail at once. */
export class Peer {
  #engine: Engine | undefined;
  #fault: unknown = new Error('not connected yet');
  /** Until a first connection attempt has ended, the peer does not count as down. */
  #wasTried = false;
  #isClosed = false;
  readonly #reservations: Reservations;

  /** Finds out whether the peer answers. It never rejects. */
  readonly check = coalesce(() => this.#check());

  /** @param url Missing if this node's file lacks the site. */
  constructor(
    readonly name: string,
    readonly url: string | undefined,
    ownSite: string,
  ) {
    this.#reservations = new Reservations(() => this.engine, ownSite);
  }

  get engine(): Engine {
    if (!this.#engine || this.#fault !== undefined) throw this.#unreachable(this.#fault);
    return this.#engine;
  }

  reserve(token: SingleUse): Promise<boolean> {
    // Fails at once, or the token would wait behind statements that are stuck on the dead link.
    if (this.#wasTried && this.#fault !== undefined) return Promise.reject(this.#unreachable(this.#fault));
    return new Promise((resolve, reject) => {
      const deadline = setTimeout(() => {
        this.#fault = new Error('it did not answer in time');
        this.#wasTried = true;
        reject(this.#unreachable(this.#fault));
      }, HOME_DEADLINE);
      // A node serves before it has connected to its peers. It waits for the first attempt, or it would assume a split
      // and spend a code without asking its home.
      Promise.resolve(this.#wasTried || this.check())
        .then(() => this.#reservations.reserve(token))
        .then(resolve, reject)
        .finally(() => clearTimeout(deadline));
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.check();
    await this.#engine?.close();
  }

  async #check(): Promise<void> {
    if (this.#isClosed) return;
    try {
      if (this.url === undefined) throw new Error("this node's file does not list it under sites");
      this.#engine ??= await openEngine({ postgres: this.url, connections: CONNECTIONS });
      if (this.#fault !== undefined || this.#engine.primary?.isReplaced) await this.#engine.connect();
      const standby = await this.#engine.read(sql`SELECT WHERE pg_is_in_recovery()`);
      this.#fault = standby.length > 0 ? new Error('its database is a standby') : undefined;
    } catch (error) {
      this.#fault = error instanceof Failure ? (error.cause ?? error) : error;
    }
    this.#wasTried = true;
  }

  #unreachable(cause: unknown): Failure {
    return new Failure('unavailable', 'site_unreachable', `The site ${this.name} cannot be reached.`, { cause });
  }
}
