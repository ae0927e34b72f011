import { LRUCache } from 'lru-cache';
import type { ClientTls } from '../config/outbound.js';
import { SECOND } from '../config/values.js';
import { digest } from '../crypto/secret.js';
import type { Guard } from './address-guard.js';
import { CallFault } from './call-fault.js';
import type { CallOrigin, Destination } from './destination.js';
import { type HttpReply, type HttpRequest, HttpTarget } from './http-target.js';
import type { Outbound } from './outbound.js';

/** A provider's own documents may name more servers, so their number needs a limit too. */
const MAX_ORIGINS = 1000;
const LIMITS = { maxConcurrent: 100, maxQueued: 1000 };
const NO_BODY = [204, 205, 304];

export interface WebSettings {
  timeout?: number | undefined;
  tls?: ClientTls | undefined;
  guard?: Guard;
}

/**
 * An HTTP client for one realm and purpose. Each origin has its own bulkhead, queue and breaker. It follows no
 * redirect.
 */
export class Web {
  readonly #origins = new LRUCache<string, Destination<HttpTarget>>({
    maxSize: MAX_ORIGINS,
    sizeCalculation: () => 1,
    dispose: (destination) => {
      this.outbound.forget(destination);
      for (const { target } of destination.endpoints) target.close();
    },
  });
  #isClosed = false;

  constructor(
    private readonly outbound: Outbound,
    private readonly caller: CallOrigin,
    private readonly settings: WebSettings = {},
  ) {}

  /** Throws a `CallFault` if there is no reply, or if the server says that it has failed. */
  ask(url: string, request: HttpRequest, hangUp?: AbortSignal): Promise<HttpReply> {
    const { origin, pathname, search } = new URL(url);
    const destination = this.#destination(origin);
    // Anyone can have a made-up code sent to a provider, which may fail on it. So a failure counts only against repeats
    // of the very same request.
    const about = digest(JSON.stringify([url, request]));
    return destination.call(destination.callDeadline(hangUp, about), async (target, call) => {
      const reply = await target.ask({ ...request, path: pathname + search }, call);
      if (reply.status >= 500) throw new CallFault('bad_reply', `the status is ${reply.status}`);
      return { ...reply, outcome: 'answered' };
    });
  }

  /** `ask`, in the shape that libraries take. */
  readonly fetch = async (
    url: string | URL,
    init: Pick<RequestInit, 'method' | 'headers' | 'body'> = {},
  ): Promise<Response> => {
    const request = new Request(url, init);
    const { status, headers, text } = await this.ask(request.url, {
      method: request.method as HttpRequest['method'],
      headers: Object.fromEntries(request.headers),
      body: request.body ? await request.text() : undefined,
    });
    const pairs = Object.entries(headers).map(([name, value]): [string, string] => [name, String(value)]);
    return new Response(NO_BODY.includes(status) ? null : text, { status, headers: pairs });
  };

  close(): void {
    this.#isClosed = true;
    this.#origins.clear();
  }

  #destination(origin: string): Destination<HttpTarget> {
    let destination = this.#origins.get(origin);
    if (!destination) {
      const { timeout = 10 * SECOND, tls, guard } = this.settings;
      const targets = new Map([[origin, new HttpTarget(origin, { tls, guard, headers: {} })]]);
      destination = this.outbound.destination(this.caller, targets, { ...LIMITS, timeout });
      this.#origins.set(origin, destination);
      // A login that began before `close` may still call. Its connection must not stay open afterwards.
      if (this.#isClosed) this.#origins.clear();
    }
    return destination;
  }
}
