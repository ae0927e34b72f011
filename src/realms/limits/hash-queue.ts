import { availableParallelism } from 'node:os';
import { FairQueue } from '../../queues/fair-queue.js';
import { Failure } from '../../telemetry/errors.js';

/** A hash cannot be interrupted, so it waits only behind hashes of about its own cost. */
export interface HashQueues {
  current: FairQueue;
  imported: FairQueue;
  /** These may take seconds and 256 MiB each. So few run at once, and one realm gets half of the places. */
  costly: FairQueue;
}

/** Some of libuv's threads stay free, or signing, DNS and file reads would wait behind the hashes. */
export function hashingThreads(): number {
  const threads = Number(process.env.UV_THREADPOOL_SIZE) || 4;
  return Math.max(1, Math.min(availableParallelism(), Math.floor(threads / 2)));
}

export function newHashQueue(concurrency: number, concurrencyPerRealm: number = concurrency): FairQueue {
  const refusal = (): Failure => new Failure('unavailable', 'too_many_logins', 'Too many logins are waiting.');
  return new FairQueue({ concurrency, concurrencyPerRealm, maxWaitingPerRealm: 1000, maxWaiting: 10_000, refusal });
}

export function newHashQueues(): HashQueues {
  const threads = hashingThreads();
  const half = Math.ceil(threads / 2);
  return { current: newHashQueue(threads), imported: newHashQueue(half), costly: newHashQueue(2 * half, half) };
}
