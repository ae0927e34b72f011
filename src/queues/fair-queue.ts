export interface QueueLimits {
  concurrency: number;
  /** The default is all of `concurrency`. */
  concurrencyPerRealm?: number;
  maxWaitingPerRealm: number;
  /**
   * Once this many wait in all, a realm may queue only if it has nothing waiting. Refusing all would let floods at a
   * few realms shut out the others.
   */
  maxWaiting: number;
  /** The default is no limit. */
  maxWait?: number;
  /** Makes the error for work that finds no place in the queue, or waits too long. */
  refusal(): Error;
}

/**
 * Bounds work that all realms share. Realms take turns, so a flood at one realm delays another by just one piece of
 * work.
 */
export class FairQueue {
  /** In the order of their next turns. */
  readonly #waiting = new Map<string, Set<() => void>>();
  readonly #running = new Map<string, number>();
  #waitingCount = 0;
  #free: number;

  constructor(private readonly limits: QueueLimits) {
    this.#free = limits.concurrency;
  }

  /** How many pieces of this realm's work have begun and not ended. */
  running(realm: string): number {
    return this.#running.get(realm) ?? 0;
  }

  hasWaiting(realm: string): boolean {
    return (this.#waiting.get(realm)?.size ?? 0) > 0;
  }

  /**
   * @param signal Gives up the place in the queue. Work that has begun runs to its end.
   * @param maxWait For work that has a deadline of its own.
   */
  async run<Result>(
    realm: string,
    work: () => Promise<Result>,
    signal?: AbortSignal,
    maxWait = this.limits.maxWait,
  ): Promise<Result> {
    signal?.throwIfAborted();
    if (this.#hasRoom(realm)) this.#count(realm, 1);
    else await this.#wait(realm, signal, maxWait);
    try {
      return await work();
    } finally {
      this.#count(realm, -1);
      this.#startNext();
    }
  }

  #hasRoom(realm: string): boolean {
    return this.#free > 0 && this.running(realm) < (this.limits.concurrencyPerRealm ?? Infinity);
  }

  #count(realm: string, change: 1 | -1): void {
    const running = this.running(realm) + change;
    if (running === 0) this.#running.delete(realm);
    else this.#running.set(realm, running);
    this.#free -= change;
  }

  #wait(realm: string, signal: AbortSignal | undefined, maxWait: number | undefined): Promise<void> {
    const { maxWaiting, maxWaitingPerRealm, refusal } = this.limits;
    const queue = this.#waiting.get(realm) ?? new Set();
    if (queue.size >= (this.#waitingCount < maxWaiting ? maxWaitingPerRealm : 1)) throw refusal();
    this.#waiting.set(realm, queue);
    this.#waitingCount++;
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        signal?.removeEventListener('abort', giveUp);
        clearTimeout(deadline);
        queue.delete(start);
        this.#waitingCount--;
        if (queue.size === 0) this.#waiting.delete(realm);
      };
      const start = (): void => {
        leave();
        resolve();
      };
      const giveUp = (): void => {
        leave();
        reject(signal?.aborted ? signal.reason : refusal());
      };
      const deadline = maxWait === undefined ? undefined : setTimeout(giveUp, maxWait);
      queue.add(start);
      signal?.addEventListener('abort', giveUp);
    });
  }

  #startNext(): void {
    for (const [realm, queue] of this.#waiting) {
      if (!this.#hasRoom(realm)) continue;
      const [start] = queue;
      this.#waiting.delete(realm);
      this.#waiting.set(realm, queue);
      this.#count(realm, 1);
      start?.();
      return;
    }
  }
}
