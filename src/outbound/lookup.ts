import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import type { LookupFunction } from 'node:net';
import { LRUCache } from 'lru-cache';
import { SECOND } from '../config/values.js';
import { within } from '../queues/deadline.js';
import { FairQueue } from '../queues/fair-queue.js';

/** How long a new answer is waited for when there is an old one. */
const TIMEOUT_MS = 250;

/** By default only two threads resolve names, which is half of libuv's. So a tenant may use only one at a time. */
const tenantQuestions = new FairQueue({
  concurrency: Number.POSITIVE_INFINITY,
  concurrencyPerRealm: 1,
  maxWaitingPerRealm: 1000,
  maxWaiting: 10_000,
  maxWait: 10 * SECOND,
  refusal: () => Object.assign(new Error("too many of the realm's names are waiting for DNS"), { code: 'EAI_AGAIN' }),
});

/**
 * The system's resolver blocks one of a few threads for each query, so a burst for a host whose DNS hangs would stall
 * every other host. This cache keeps at most one query open for a host, and one more for each tenant that names it.
 */
const addresses = new LRUCache<string, LookupAddress[], () => Promise<LookupAddress[]>>({
  max: 10_000,
  ttl: 5 * SECOND,
  ttlResolution: 0,
  noDeleteOnFetchRejection: true,
  ignoreFetchAbort: true,
  fetchMethod: (_key, _last, { context: ask }) => ask(),
});

/** An expired address may be someone else's by now, so it is used only while DNS is slow or failing. */
function addressesOf(hostname: string, realm: string | undefined): Promise<LookupAddress[]> {
  // A tenant's query is not shared with anyone else, since it may be queued behind that tenant's other queries.
  const key = realm === undefined ? hostname : `${hostname} ${realm}`;
  const last = addresses.peek(key, { allowStale: true });
  if (last && addresses.getRemainingTTL(key) > 0) return Promise.resolve(last);
  const ask = (): Promise<LookupAddress[]> => lookup(hostname, { all: true });
  const asked = addresses.forceFetch(key, {
    context: realm === undefined ? ask : () => tenantQuestions.run(realm, ask),
  });
  if (!last) return asked;
  return within(TIMEOUT_MS, asked).then(
    (answer) => answer ?? last,
    (error) => {
      if (error.code === 'EAI_AGAIN') return last;
      throw error;
    },
  );
}

/** @param realm The realm whose admin entered the names. Left out for names that an operator entered. */
export function lookupFor(realm?: string): LookupFunction {
  return (hostname, { all }, done) => {
    addressesOf(hostname, realm).then(
      (found) => (all ? done(null, found) : done(null, found[0]?.address ?? '', found[0]?.family)),
      (error) => done(error, ''),
    );
  };
}

export const sharedLookup: LookupFunction = lookupFor();
