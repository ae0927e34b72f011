/**
 * A single-use token's home site decides which site may spend it: the first that asks. Inside that site, the usual
 * record of a spent token prevents a second use. The reservation names only the site, so a site can safely ask twice.
 */
import type { Engine, Statement } from '../store/engines/engine.js';
import { sql } from '../store/engines/sql.js';
import { DATABASE_NOW } from '../store/shards/fences.js';
import type { SingleUse } from '../store/site.js';
import { Failure } from '../telemetry/errors.js';

const MAX_IN_FLIGHT = 4;
const MAX_BATCH = 1000;
const MAX_WAITING = 20_000;
const SWEPT_AT_ONCE = 10_000;

interface Asked extends SingleUse {
  resolve(isOurs: boolean): void;
  reject(error: unknown): void;
}

export const SWEEP_RESERVATIONS: Statement = {
  sql: sql`DELETE FROM ballast_sites.spends WHERE (realm, id) IN (
    SELECT realm, id FROM ballast_sites.spends WHERE until < (SELECT ${DATABASE_NOW}) LIMIT ${SWEPT_AT_ONCE})`,
};

/**
 * Asks one home site. Waiting tokens share one statement, or the round trip would limit how many codes a site can
 * redeem each second.
 */
export class Reservations {
  readonly #waiting: Asked[] = [];
  #inFlight = 0;

  constructor(
    private readonly home: () => Engine,
    private readonly site: string,
  ) {}

  reserve(token: SingleUse): Promise<boolean> {
    return new Promise((resolve, reject) => {
      if (this.#waiting.length >= MAX_WAITING) {
        throw new Failure('unavailable', 'site_unreachable', 'Too many tokens are waiting for their home site.');
      }
      this.#waiting.push({ ...token, resolve, reject });
      if (this.#inFlight < MAX_IN_FLIGHT) void this.#sendAll();
    });
  }

  async #sendAll(): Promise<void> {
    this.#inFlight++;
    while (this.#waiting.length > 0) {
      const batch = this.#waiting.splice(0, MAX_BATCH);
      try {
        const ours = await this.#send(batch);
        for (const { realm, id, resolve } of batch) resolve(ours.has(`${realm}/${id}`));
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.#inFlight--;
  }

  /** Uses `read`, which commits in the same round trip. Sorting the rows keeps two batches from deadlocking. */
  async #send(batch: Asked[]): Promise<Set<string>> {
    const [realms, ids, untils] = (['realm', 'id', 'until'] as const).map((key) => batch.map((asked) => asked[key]));
    const rows = await this.home().read(sql<{ realm: string; id: string; site: string }>`
      INSERT INTO ballast_sites.spends
      SELECT realm, id, ${this.site}, max(until)
        FROM unnest(${realms}::text[], ${ids}::text[], ${untils}::bigint[]) asked (realm, id, until)
        GROUP BY realm, id ORDER BY realm, id
      ON CONFLICT (realm, id) DO UPDATE SET site = spends.site RETURNING realm, id, site`);
    return new Set(rows.filter(({ site }) => site === this.site).map(({ realm, id }) => `${realm}/${id}`));
  }
}
