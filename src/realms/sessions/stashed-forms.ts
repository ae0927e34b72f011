import { DAY } from '../../config/values.js';
import { digest, randomToken } from '../../crypto/secret.js';
import { STASHED_FORM_LIFE } from '../../link/contract.js';
import { WindowCounter } from '../../queues/window-counter.js';
import { stashKind } from '../kinds/gateways.js';
import type { Realm } from '../realm.js';

/** Anyone can park a form, so each node takes only this much within one stashed form's life. */
const QUOTAS = { realm: 256 * 1024 * 1024, address: 16 * 1024 * 1024 };
/** What even an empty stashed form counts for. */
const MIN_CHARGE = 16 * 1024;

/** Keeps sealed forms for the gateways while their senders sign in. Identity cannot read them. */
export class StashedForms {
  readonly #used = new WindowCounter(100_000);

  /** Gives the stashed form's id, or `null` if a quota is used up. */
  async park(realm: Realm, address: string, sealed: string): Promise<string | null> {
    const charge = Math.max(MIN_CHARGE, sealed.length);
    const accounts = [
      [`realm ${realm.name}`, QUOTAS.realm],
      // Over all realms, or each new tenant would give every address more room.
      [`address ${address}`, QUOTAS.address],
    ] as const;
    const { now } = realm.store;
    if (accounts.some(([key, quota]) => this.#used.count(key, STASHED_FORM_LIFE, now) + charge > quota)) return null;
    for (const [key] of accounts) this.#used.add(key, STASHED_FORM_LIFE, now, charge);

    const id = randomToken(18);
    await realm.store.transact(async (transaction) =>
      transaction.create(stashKind, digest(id), { sealed, expiresAt: transaction.now + STASHED_FORM_LIFE }),
    );
    return id;
  }

  /**
   * Only the first caller, at any gateway, gets the form. Later callers get an empty string, and `null` means that it
   * has expired.
   */
  collect(realm: Realm, id: string): Promise<string | null> {
    return realm.store.transact(async (transaction) => {
      const stashed = await transaction.get(stashKind, digest(id));
      if (stashed?.sealed)
        await transaction.patch(stashKind, stashed.id, { sealed: '', expiresAt: transaction.now + DAY });
      return stashed?.sealed ?? null;
    });
  }
}
