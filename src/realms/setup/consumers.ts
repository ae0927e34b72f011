import { type ConsumerSettings, consumerResource } from '../../config/resources/consumer.js';
import type { Quota } from '../../config/route.js';
import { digest, randomToken } from '../../crypto/secret.js';
import { API_KEY_PREFIX, type ConsumerKey } from '../../link/contract.js';
import { Failure } from '../../telemetry/errors.js';
import { TERMS } from '../kinds/resources.js';
import { once, type Repeatable } from '../limits/receipts.js';
import type { Realm } from '../realm.js';
import type { Resource } from '../resources/open-resource.js';
import type { Resources } from '../resources/resources.js';
import { readTotals } from '../resources/totals.js';
import { writeResource } from '../resources/write.js';
import { keysOfKnown } from '../users/users.js';
import { editResources } from './edit.js';

const MAX_KEYS = 10;

/** A program that calls the gateway with an API key. */
export type Consumer = ConsumerSettings & { name: string; uid: string; keys: ConsumerKey[] };

export interface ConsumerChanges {
  enabled?: boolean;
  roles?: string[];
  rateLimit?: Quota | null;
}

/** The key is missing when a repeated request is answered, since it is stored nowhere. */
export type Issued = { consumer: Consumer; key?: string | undefined };

function isLive({ expiresAt }: ConsumerKey, now: number): boolean {
  return expiresAt === undefined || expiresAt > now;
}

export function consumerOf({ name, settings, record }: Resource<ConsumerSettings>, now: number): Consumer {
  return { name, uid: record.uid, ...settings, keys: record.apiKeys?.filter((key) => isLive(key, now)) ?? [] };
}

async function getConsumer(resources: Resources, name: string): Promise<Consumer> {
  return consumerOf(await resources.get(consumerResource, name), resources.transaction.now);
}

export async function consumerWithKey(resources: Resources, key: string): Promise<Consumer | undefined> {
  const keyDigest = digest(key);
  const [record] = await resources.withTerm(TERMS.apiKey(keyDigest), 1);
  const consumer = record && consumerOf(await resources.open(consumerResource, record), resources.transaction.now);
  return consumer?.keys.some((live) => live.digest === keyDigest) ? consumer : undefined;
}

async function setKeys(resources: Resources, name: string, apiKeys: ConsumerKey[]): Promise<void> {
  await resources.patch(consumerResource.kind, await resources.keyFor(consumerResource.kind, name), { apiKeys });
}

/** Runs `issue` with a new key, unless the request is a repeat. */
function withNewKey(
  realm: Realm,
  name: string,
  repeatable: Repeatable | undefined,
  issue: (resources: Resources, key: ConsumerKey) => Promise<unknown>,
): Promise<Issued> {
  const [id, key] = [randomToken(9), API_KEY_PREFIX + randomToken()];
  return editResources(realm, async (resources) => {
    const { transaction } = resources;
    const made = await once(realm, transaction, repeatable, async () => {
      await issue(resources, { id, digest: digest(key), createdAt: transaction.now });
      return id;
    });
    return { consumer: await getConsumer(resources, name), key: made === id ? key : undefined };
  });
}

export function createConsumer(
  realm: Realm,
  name: string,
  changes: ConsumerChanges,
  repeatable?: Repeatable,
): Promise<Issued> {
  return withNewKey(realm, name, repeatable, async (resources, key) => {
    const { kind, limit } = consumerResource;
    if (await resources.has(kind, name))
      throw new Failure('conflict', 'consumer_taken', 'The realm has a consumer of that name.');
    if (((await readTotals(resources.transaction)).counts[kind] ?? 0) >= limit) {
      throw new Failure('conflict', 'too_many_consumers', `A realm has at most ${limit} consumers.`);
    }
    keysOfKnown('role', changes.roles ?? [], realm.roleGraph.roles);
    const settings = { enabled: true, roles: [], createdAt: key.createdAt, ...changes };
    await writeResource(resources, consumerResource, name, { by: 'api', settings });
    await setKeys(resources, name, [key]);
  });
}

/** Adds a key. Those before it keep working for `overlap`, so that the consumer can be redeployed. */
export function rotateApiKey(realm: Realm, name: string, overlap: number, repeatable?: Repeatable): Promise<Issued> {
  return withNewKey(realm, name, repeatable, async (resources, key) => {
    const { now } = resources.transaction;
    const end = now + overlap;
    const { keys } = await getConsumer(resources, name);
    const kept = keys
      .map((old) => ({ ...old, expiresAt: Math.min(old.expiresAt ?? end, end) }))
      .filter((old) => isLive(old, now));
    if (kept.length >= MAX_KEYS)
      throw new Failure('conflict', 'too_many_keys', `A consumer has at most ${MAX_KEYS} keys. Revoke one first.`);
    await setKeys(resources, name, [...kept, key]);
  });
}

export function revokeApiKey(realm: Realm, name: string, keyId: string): Promise<void> {
  return editResources(realm, async (resources) => {
    const { keys } = await getConsumer(resources, name);
    if (!keys.some(({ id }) => id === keyId))
      throw new Failure('not-found', 'unknown_key', 'The consumer has no such key.');
    await setKeys(
      resources,
      name,
      keys.filter(({ id }) => id !== keyId),
    );
  });
}
