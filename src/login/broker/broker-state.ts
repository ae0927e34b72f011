/** What is kept while a browser is at a provider, and until its answer is used. Each is for one browser, and is used once. */
import { MINUTE } from '../../config/values.js';
import type { Memo } from '../../connectors/providers/provider.js';
import { Sealer } from '../../crypto/sealer.js';
import { digest, sameSecret } from '../../crypto/secret.js';
import { stashKind } from '../../realms/kinds/gateways.js';
import type { Realm } from '../../realms/realm.js';
import type { BrokeredIdentity } from '../../realms/users/federated-identities.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { type Cookie, readCookie, setCookie } from '../cookie-jar.js';
import type { Flow } from '../flow.js';
import type { RequestContext } from '../request-context.js';

export const BROKER_STATE_LIFE = 30 * MINUTE;

export interface BrokerState {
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

/**
 * A broker state with what the provider vouched for. The key `outsider` holds the identity, and cannot be renamed
 * because stored records have it.
 */
export type Welcome = BrokerState & { outsider: BrokeredIdentity; authenticatedAt: number | undefined };
export type Setback = 'declined' | 'invalid' | 'notFresh' | 'unavailable' | 'throttled';
export type BrokerResult = Welcome | (BrokerState & { setback: Setback });

/** Sealed records, each found by a random key that only its browser has seen. */
class Shelf<Content> {
  constructor(private readonly purpose: string) {}

  put(realm: Realm, transaction: Transaction, key: string, content: Content): void {
    const sealed = this.#sealer(realm).seal(realm.name, content);
    transaction.create(stashKind, this.#id(key), { sealed, expiresAt: transaction.now + BROKER_STATE_LIFE });
  }

  async find(realm: Realm, records: Records, key: string): Promise<Content | undefined> {
    const stashed = await records.get(stashKind, this.#id(key));
    return stashed && this.#sealer(realm).open(realm.name, stashed.sealed);
  }

  /** Tells whether it was still there. Of two transactions that spend it, one commits. */
  async spend(transaction: Transaction, key: string): Promise<boolean> {
    if (!(await transaction.get(stashKind, this.#id(key)))) return false;
    await transaction.delete(stashKind, this.#id(key));
    return true;
  }

  #id(key: string): string {
    return `${this.purpose}/${digest(key)}`;
  }

  #sealer({ masterKey }: Realm): Sealer<Content> {
    return new Sealer(masterKey, this.purpose);
  }
}

/** Logins that are waiting at a provider, keyed by their `state`. */
export const departures = new Shelf<BrokerState & { memo: Memo }>('departure');
/** Answers that came without cookies. */
export const brokerResults = new Shelf<BrokerResult>('arrival');
/** Answers that name another user than the one whose address was typed, kept while the user decides. */
export const otherUsers = new Shelf<Welcome>('other user');
/** Identities that have no account yet, while their holder decides. */
export const offers = new Shelf<Welcome>('offer');

/**
 * Two tabs that open at the same instant each give the browser an id, and only the last id is kept. So each id under
 * which a login went to a provider gets a cookie of its own.
 */
function cookieOf({ masterKey }: Realm, { browser }: Flow): [cookie: Cookie, value: string] {
  return [{ name: `ballast_trip_${digest(browser).slice(0, 8)}` }, masterKey.mac('outside login', browser)];
}

export function markBrowser(context: RequestContext, { flow }: BrokerState): void {
  setCookie(context, ...cookieOf(context.realm, flow), 2 * BROKER_STATE_LIFE);
}

export function isOwnBrokerState(context: RequestContext, { flow }: BrokerState): boolean {
  const [cookie, value] = cookieOf(context.realm, flow);
  return sameSecret(readCookie(context, cookie) ?? '', value);
}
