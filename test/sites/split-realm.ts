/** Three sites change one realm apart. Their records then arrive in any order. */

import fc from 'fast-check';
import { expect } from 'vitest';
import { realmSchema } from '../../src/config/declaration.js';
import type { Resources } from '../../src/realms/resources/resources.js';
import { wantedByApi } from '../../src/realms/setup/api-declarations.js';
import { declare } from '../../src/realms/setup/declare.js';
import { editResources } from '../../src/realms/setup/edit.js';
import { removeRealm } from '../../src/realms/setup/remove-realm.js';
import type { ReplicatedRecord } from '../../src/sites/merger.js';
import type { Transaction } from '../../src/store/transaction.js';
import { LocalSite } from './local-site.js';
export const RUNS = { numRuns: Number(process.env.MERGE_RUNS ?? 12), seed: Number(process.env.MERGE_SEED ?? 1) };
const DECLARATION = realmSchema.parse({ tokens: { algorithm: 'ES256' } });
/** Who gets which state next, and how many in one batch. */
export const deliveries = fc.array(
  fc.record({ to: fc.nat(2), picks: fc.array(fc.nat(), { minLength: 1, maxLength: 4 }) }),
  {
    maxLength: 25,
    size: 'max',
  },
);
type Edit = (resources: Resources) => Promise<unknown>;
type Deliveries = { to: number; picks: number[] }[];

let realms = 0;

export function openSites(): Promise<LocalSite[]> {
  return Promise.all([LocalSite.open(), LocalSite.open(), LocalSite.open()]);
}

/** A realm that every site has, and every state that any has had of its records since. */
export class Split {
  readonly realm = `realm${++realms}`;
  readonly #states = new Map<string, ReplicatedRecord>();
  #shared = 0;

  private constructor(private readonly sites: LocalSite[]) {}

  static async after(sites: LocalSite[], setUp: Edit = async () => {}): Promise<Split> {
    const split = new Split(sites);
    await split.declare(sites[0]);
    await split.edit(sites[0], setUp);
    await split.settle();
    split.#shared = split.#states.size;
    return split;
  }

  async declare(site: LocalSite): Promise<void> {
    await declare(site.realms, wantedByApi(site.realms.masterKey, this.realm, DECLARATION, {}));
    await this.#note(site);
  }

  async declareByFile(site: LocalSite, stated: object): Promise<void> {
    const declaration = realmSchema.parse({ tokens: { algorithm: 'ES256' }, ...stated });
    await declare(site.realms, { name: this.realm, declaration, source: { by: 'file', fingerprint: 'any' } });
    await this.#note(site);
  }

  async remove(site: LocalSite): Promise<void> {
    await removeRealm(site.realms, this.realm, { withUsers: true, option: '' });
    await this.#note(site);
  }

  async write(site: LocalSite, work: (transaction: Transaction) => Promise<unknown>): Promise<void> {
    await site.shard.realm(this.realm).transact(work);
    await this.#note(site);
  }

  /** As the API does. */
  async edit(site: LocalSite, work: Edit): Promise<void> {
    await editResources(await site.realms.get(this.realm), work);
    await this.#note(site);
  }

  async deliver(plan: Deliveries, check: (site: LocalSite) => Promise<void> = async () => {}): Promise<void> {
    for (const { to, picks } of plan) {
      const states = [...this.#states.values()].slice(this.#shared);
      const batch = picks.flatMap((pick) => states[pick % states.length] ?? []);
      if (await this.sites[to].merge(this.realm, batch)) await this.#note(this.sites[to]);
      await check(this.sites[to]);
    }
  }

  /** Exchanges everything until nothing is news. The sites must then be equal. */
  async settle(): Promise<void> {
    for (let rounds = 0, hasNews = true; hasNews; rounds++) {
      expect(rounds).toBeLessThan(8);
      hasNews = false;
      for (const from of this.sites) {
        const records = await from.records(this.realm);
        for (const to of this.sites) if (to !== from && (await to.merge(this.realm, records))) hasNews = true;
      }
    }
    const parsed = async (site: LocalSite) => (await site.records(this.realm)).map(({ fields }) => JSON.parse(fields));
    const [first, ...others] = await Promise.all(this.sites.map(parsed));
    expect(others).toEqual([first, first]);
    await this.#note(this.sites[0]);
  }

  async #note(site: LocalSite): Promise<void> {
    for (const record of await site.records(this.realm)) this.#states.set(JSON.stringify(record), record);
  }
}
