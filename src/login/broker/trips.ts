/** What is kept while a browser is at a provider, and until its answer is used. Each is for one browser, and is used once. */
import { MINUTE } from '../../config/values.js';
import type { Memo } from '../../connectors/providers/provider.js';
import { Sealer } from '../../crypto/sealer.js';
import { digest, sameSecret } from '../../crypto/secret.js';
import { parcelKind } from '../../realms/kinds/gateways.js';
import type { Realm } from '../../realms/realm.js';
import type { Outsider } from '../../realms/users/outside-accounts.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { type Cookie, readCookie, setCookie } from '../cookie-jar.js';
import type { Flow } from '../flow.js';
import type { Visit } from '../visit.js';

export const TRIP_LIFE = 30 * MINUTE;

export interface Trip {
  alias: string;
  flow: Flow;
  startedAt: number;
  /** Whether the provider was asked for a fresh login. */
  isFresh: boolean;
  /** Whether the user came from the account page, to link this provider. */
  isLinking: boolean;
  /** The address that the user, or their app, gave beforehand. */
  typed?: string | undefined;
}

/** `outsider` and the time are what the provider vouched for. */
export type Welcome = Trip & { outsider: Outsider; authenticatedAt: number | undefined };
export type Setback = 'declined' | 'invalid' | 'notFresh' | 'unavailable' | 'throttled';
export type Arrival = Welcome | (Trip & { setback: Setback });

/** Sealed records, each found by a random key that only its browser has seen. */
class Shelf<Content> {
  constructor(private readonly purpose: string) {}

  put(realm: Realm, transaction: Transaction, key: string, content: Content): void {
    const sealed = this.#sealer(realm).seal(realm.name, content);
    transaction.create(parcelKind, this.#id(key), { sealed, expiresAt: transaction.now + TRIP_LIFE });
  }

  async find(realm: Realm, records: Records, key: string): Promise<Content | undefined> {
    const parcel = await records.get(parcelKind, this.#id(key));
    return parcel && this.#sealer(realm).open(realm.name, parcel.sealed);
  }

  /** Tells whether it was still there. Of two transactions that spend it, one commits. */
  async spend(transaction: Transaction, key: string): Promise<boolean> {
    if (!(await transaction.get(parcelKind, this.#id(key)))) return false;
    await transaction.delete(parcelKind, this.#id(key));
    return true;
  }

  #id(key: string): string {
    return `${this.purpose}/${digest(key)}`;
  }

  #sealer({ masterKey }: Realm): Sealer<Content> {
    return new Sealer(masterKey, this.purpose);
  }
}

/** By their `state`. */
export const departures = new Shelf<Trip & { memo: Memo }>('departure');
/** Answers that came without cookies. */
export const arrivals = new Shelf<Arrival>('arrival');
/** Answers for someone else than was typed, while the user decides. */
export const otherUsers = new Shelf<Welcome>('other user');
/** Identities that have no account yet, while their holder decides. */
export const offers = new Shelf<Welcome>('offer');

/**
 * Two tabs that open at the same instant each name the browser, and only the last name is kept. So each name that has
 * gone on a trip has a cookie of its own.
 */
function cookieOf({ masterKey }: Realm, { browser }: Flow): [cookie: Cookie, value: string] {
  return [{ name: `ballast_trip_${digest(browser).slice(0, 8)}` }, masterKey.mac('outside login', browser)];
}

export function markBrowser(visit: Visit, { flow }: Trip): void {
  setCookie(visit, ...cookieOf(visit.realm, flow), 2 * TRIP_LIFE);
}

export function isOwnTrip(visit: Visit, { flow }: Trip): boolean {
  const [cookie, value] = cookieOf(visit.realm, flow);
  return sameSecret(readCookie(visit, cookie) ?? '', value);
}
