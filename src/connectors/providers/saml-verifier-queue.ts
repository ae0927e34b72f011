import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { SECOND } from '../../config/values.js';
import { FairQueue } from '../../queues/fair-queue.js';
import { Failure } from '../../telemetry/errors.js';
import type { Check } from './saml-verifier.js';

const queue = new FairQueue({
  concurrency: 1,
  maxWaitingPerRealm: 200,
  maxWaiting: 500,
  maxWait: 10 * SECOND,
  refusal: () => new Failure('unavailable', 'overloaded', 'Too many SAML messages are waiting to be checked.'),
});

let verifier: Worker | undefined;

async function ask(check: Check): Promise<string | undefined> {
  verifier ??= new Worker(createRequire(import.meta.url).resolve('#saml-verifier')).once('error', () => {
    verifier = undefined;
  });
  // A listener keeps the process alive while it waits. An idle thread must not.
  verifier.unref();
  verifier.postMessage(check);
  const [bytes] = await once(verifier, 'message');
  return bytes;
}

/** The bytes that the signature covers, if it is right. Realms take turns at one thread, started at first use. */
export function signedBytesInThread(realm: string, check: Check): Promise<string | undefined> {
  return queue.run(realm, () => ask(check));
}
