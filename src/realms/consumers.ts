import type { Quota } from '../config/route.js';
import { digest, randomToken } from '../crypto/secret.js';
import { API_KEY_PREFIX, type ConsumerKey } from '../link/contract.js';
import { mapPage, type Page } from '../store/queries/page.js';
import type { Transaction } from '../store/transaction.js';
import { Failure } from '../telemetry/errors.js';
import { type ConsumerSettings, consumerKind } from './kinds/gateways.js';
import type { Realm } from './realm.js';
import { once, type Repeatable } from './receipts.js';
import { requireKnown } from './users/users.js';

/** Every gateway holds them all. */
const MAX_CONSUMERS = 10_000;
const MAX_KEYS = 10;

/** A program that calls the gateway with an API key. */
export type Consumer = ConsumerSettings & { name: string; keys: ConsumerKey[] };

export interface ConsumerChanges {
  enabled?: boolean;
  roles?: string[];
  rateLimit?: Quota | null;
}

/** The key is missing when a repeated request is answered, since it is stored nowhere. */
export type Issued = { consumer: Consumer; key?: string | undefined };

/** Throws if the consumer, as the transaction finds it, must not be changed. */
type Check = (before: Consumer) => void;

function isLive({ expiresAt }: ConsumerKey, now: number): boolean {
  return expiresAt === undefined || expiresAt > now;
}

export async function getConsumer(records: Pick<Transaction, 'get' | 'now'>, name: string): Promise<Consumer> {
  const { settings, keys = [] } = (await records.get(consumerKind, name)) ?? {};
  if (!settings) throw new Failure('not-found', 'unknown_consumer', 'The realm has no such consumer.');
  return { name, ...settings, keys: keys.filter((key) => isLive(key, records.now)) };
}

export async function listConsumers(
  { store }: Realm,
  after: string | undefined,
  limit: number,
): Promise<Page<Consumer>> {
  const page = await store.page(consumerKind, { orderBy: 'name', after, limit });
  return mapPage(page, ({ id, settings, keys = [] }) => ({
    name: id,
    ...(settings as ConsumerSettings),
    keys: keys.filter((key) => isLive(key, store.now)),
  }));
}

function settingsAfter(
  realm: Realm,
  { enabled, roles, rateLimit, createdAt }: ConsumerSettings,
  changes: ConsumerChanges,
): ConsumerSettings {
  requireKnown('role', changes.roles, realm.roleGraph.roles);
  return {
    enabled: changes.enabled ?? enabled,
    roles: changes.roles ?? roles,
    rateLimit: changes.rateLimit === undefined ? rateLimit : (changes.rateLimit ?? undefined),
    createdAt,
  };
}

/** Runs `write` with a new key, unless the request is a repeat. */
function withNewKey(
  realm: Realm,
  name: string,
  repeatable: Repeatable | undefined,
  write: (transaction: Transaction, key: ConsumerKey) => Promise<unknown>,
): Promise<Issued> {
  const [id, key] = [randomToken(9), API_KEY_PREFIX + randomToken()];
  return realm.store.transact(async (transaction) => {
    const made = await once(realm, transaction, repeatable, async () => {
      await write(transaction, { id, digest: digest(key), createdAt: transaction.now });
      return id;
    });
    return { consumer: await getConsumer(transaction, name), key: made === id ? key : undefined };
  });
}

export function createConsumer(
  realm: Realm,
  name: string,
  changes: ConsumerChanges,
  repeatable?: Repeatable,
): Promise<Issued> {
  return withNewKey(realm, name, repeatable, async (transaction, key) => {
    if ((await transaction.get(consumerKind, name))?.settings) {
      throw new Failure('conflict', 'consumer_taken', 'The realm has a consumer of that name.');
    }
    const { total } = await realm.store.slice(consumerKind, { orderBy: 'name', offset: 0, limit: 0 });
    if (total >= MAX_CONSUMERS) {
      throw new Failure('conflict', 'too_many_consumers', `A realm has at most ${MAX_CONSUMERS} consumers.`);
    }
    const settings = settingsAfter(realm, { enabled: true, roles: [], createdAt: transaction.now }, changes);
    await transaction.patch(consumerKind, name, { settings, keys: [key] });
  });
}

export function updateConsumer(realm: Realm, name: string, changes: ConsumerChanges, check?: Check): Promise<Consumer> {
  return realm.store.transact(async (transaction) => {
    const before = await getConsumer(transaction, name);
    check?.(before);
    const settings = settingsAfter(realm, before, changes);
    await transaction.patch(consumerKind, name, { settings });
    return getConsumer(transaction, name);
  });
}

export async function deleteConsumer(realm: Realm, name: string, check?: Check): Promise<void> {
  await realm.store.transact(async (transaction) => {
    const before = await getConsumer(transaction, name);
    check?.(before);
    await transaction.patch(consumerKind, name, { settings: null, keys: null });
  });
}

/** Adds a key. Those before it keep working for `overlap`, so that the consumer can be redeployed. */
export function rotateApiKey(realm: Realm, name: string, overlap: number, repeatable?: Repeatable): Promise<Issued> {
  return withNewKey(realm, name, repeatable, async (transaction, key) => {
    const end = transaction.now + overlap;
    const { keys } = await getConsumer(transaction, name);
    const kept = keys
      .map((old) => ({ ...old, expiresAt: Math.min(old.expiresAt ?? end, end) }))
      .filter((old) => isLive(old, transaction.now));
    if (kept.length >= MAX_KEYS)
      throw new Failure('conflict', 'too_many_keys', `A consumer has at most ${MAX_KEYS} keys. Revoke one first.`);
    await transaction.patch(consumerKind, name, { keys: [...kept, key] });
  });
}

export async function revokeApiKey(realm: Realm, name: string, keyId: string): Promise<void> {
  await realm.store.transact(async (transaction) => {
    const { keys } = await getConsumer(transaction, name);
    if (!keys.some(({ id }) => id === keyId))
      throw new Failure('not-found', 'unknown_key', 'The consumer has no such key.');
    await transaction.patch(consumerKind, name, { keys: keys.filter(({ id }) => id !== keyId) });
  });
}
