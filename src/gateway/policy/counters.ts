import { createRequire } from 'node:module';
import type { Redis } from 'ioredis';
import { digest } from '../../crypto/secret.js';
import { WindowCounter } from '../../queues/window-counter.js';
import type { Log } from '../../telemetry/log.js';

const MAX_WINDOWS = 200_000;
const REDIS_TIMEOUT_MS = 250;
const CONNECT_TIMEOUT_MS = 2000;
const RECONNECT_MS = 500;

/** The window starts with its first request, on Redis's clock, so the gateways' clocks play no part. */
const COUNT_IN_REDIS = `
  local count = redis.call('INCRBY', KEYS[1], ARGV[2])
  if redis.call('PTTL', KEYS[1]) < 0 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
  return { count, redis.call('PTTL', KEYS[1]) }`;

export interface Count {
  count: number;
  /** Milliseconds until the window ends. */
  resetsIn: number;
}

/** Counts requests in fixed windows: in Redis if there is one that answers, and always in this process too. */
export class Counters {
  readonly #windows = new WindowCounter(MAX_WINDOWS);
  readonly #redis: Redis | undefined;
  #isFailing = false;

  constructor(
    redisUrl: string | undefined,
    private readonly log: Log,
  ) {
    if (redisUrl === undefined) return;
    // Loaded here, since it takes megabytes and most gateways have no Redis.
    const ioredis: typeof import('ioredis') = createRequire(import.meta.url)('ioredis');
    const redis = new ioredis.Redis(redisUrl, {
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      connectTimeout: CONNECT_TIMEOUT_MS,
      commandTimeout: REDIS_TIMEOUT_MS,
      // A Redis that hangs is dropped, so that only the first requests wait for it.
      socketTimeout: 2 * REDIS_TIMEOUT_MS,
      retryStrategy: () => RECONNECT_MS,
      // After a failover, the old connection leads to a replica.
      reconnectOnError: ({ message }) => message.includes('READONLY'),
    });
    redis.on('error', (error) => this.#failed(error));
    redis.on('ready', () => this.#worked());
    this.#redis = redis;
  }

  /** Whether Redis is counting now. It is `undefined` if no Redis is set. */
  get isShared(): boolean | undefined {
    return this.#redis && this.#redis.status === 'ready' && !this.#isFailing;
  }

  /** Resolves once Redis has answered, or failed to. */
  async settled(): Promise<void> {
    const redis = this.#redis;
    if (redis && !this.isShared) await new Promise((resolve) => redis.once('ready', resolve).once('close', resolve));
  }

  add(key: string, per: number, amount: number): Count | Promise<Count> {
    const local = this.#addHere(key, per, amount);
    if (this.#redis?.status !== 'ready') return local;
    return this.#redis.eval(COUNT_IN_REDIS, 1, `ballast:rate:${digest(key)}`, per, amount).then(
      (reply) => {
        const [count, resetsIn] = reply as [number, number];
        this.#worked();
        return { count, resetsIn };
      },
      (error) => {
        this.#failed(error);
        return local;
      },
    );
  }

  close(): void {
    this.#redis?.disconnect();
  }

  #failed({ message }: Error): void {
    if (!this.#isFailing)
      this.log.warn({ cause: message }, 'Redis is failing, so each process counts rate limits alone');
    this.#isFailing = true;
  }

  #worked(): void {
    if (this.#isFailing) this.log.warn('Redis is back');
    this.#isFailing = false;
  }

  #addHere(key: string, per: number, amount: number): Count {
    const now = Date.now();
    const { count, endsAt } = this.#windows.add(key, per, now, amount);
    return { count, resetsIn: endsAt - now };
  }
}
