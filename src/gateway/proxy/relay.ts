import type { Socket } from 'node:net';
import { type Duplex, PassThrough } from 'node:stream';
import { type Dispatcher, errors } from 'undici';
import type { Balancer } from '../../outbound/balancer.js';
import type { Connection } from '../../outbound/connections.js';
import type { Requester } from '../../outbound/suspects.js';
import type { Exchange } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';
import { strippedUrl } from '../routing/route-table.js';
import { responseHead } from './forwarded-headers.js';
import type { Streams } from './streams.js';
import type { Upstream } from './upstream.js';

/** A whole body up to this size goes out in one write with the headers. */
const SMALL_BODY_BYTES = 8192;

function isHangUp({ code }: NodeJS.ErrnoException): boolean {
  return code === 'UND_ERR_SOCKET' || code === 'ECONNRESET' || code === 'EPIPE';
}

/** Who a failure counts against. Anonymous callers are left out: one of them may use any number of addresses. */
function requesterOf({ realm, credential, proof, path }: Exchange): Requester | undefined {
  const caller = credential?.claims.sub ?? proof?.consumer.name;
  return realm && caller !== undefined ? { tenant: realm.name, caller, subject: path } : undefined;
}

function ignore(): void {}

/**
 * Sends one request on, and passes its response back as it arrives, no faster than the client reads it.
 * It uses undici 7's raw callbacks, because the newer ones first build an object of every response's headers.
 */
export class Relay implements Dispatcher.DispatchHandler {
  #upstream!: Upstream;
  /** Set while a try is under way. For that long, the try also counts against its upstream's `maxConcurrent`. */
  #connection: Connection | undefined;
  #failed: Upstream[] | undefined;
  #sentAt = 0;
  #wasSent = false;
  #wasRepeated = false;
  #upload: PassThrough | undefined;
  #length: number | undefined;
  #resume: () => void = ignore;

  constructor(
    private readonly exchange: Exchange,
    private readonly balancer: Balancer<Upstream>,
    private readonly headers: string[],
    private readonly streams: Streams,
  ) {
    exchange.relay = this;
  }

  /** The name of the last upstream that was tried, if any was. */
  get upstreamName(): string | undefined {
    return this.#upstream?.name;
  }

  send(): void {
    this.#sentAt = performance.now();
    const upstream = this.#pick();
    if (!upstream) {
      const isAnyFull = this.balancer.endpoints.some((member) => !this.#hasRoom(member));
      throw new Refusal(isAnyFull ? 'upstream_busy' : 'upstream_down');
    }
    this.#dispatch(upstream);
  }

  abandon(): void {
    this.#leave()?.destroy();
  }

  /** undici calls this once it is connected, just before it writes. Until now the upload could still go elsewhere. */
  onConnect(): void {
    this.#wasSent = true;
    if (this.exchange.waitingForm) this.exchange.waitingForm.state = 'sent';
    if (this.#upload) this.exchange.request.pipe(this.#upload);
  }

  onHeaders(status: number, raw: Buffer[], resume: () => void): boolean {
    if (status < 200) return true;
    const { exchange } = this;
    const { response } = exchange;
    const head = responseHead(exchange, status, raw);
    this.#upstream.breaker.succeeded(this.#sentAt);
    this.#length = head.length;
    this.#resume = resume;
    response.writeHead(status, head.headers);
    // A 304 may state the length of the body that it leaves out, which undici goes on to report as an error.
    if (status === 304) response.end();
    else if (head.isEventStream) {
      // A stream's reader waits for the headers. `flushHeaders` would send them as UTF-8, and change their bytes.
      response.write('', 'latin1');
      this.streams.watch(exchange, () => response.destroy());
    }
    return true;
  }

  onData(chunk: Buffer): boolean {
    const { response, route } = this.exchange;
    if (chunk.length === this.#length && chunk.length <= SMALL_BODY_BYTES) {
      response.end(chunk.toString('latin1'), 'latin1');
      return true;
    }
    if (chunk.length === 0 || response.write(chunk)) return true;
    // undici's own timeout rests while it is paused.
    response.setTimeout(route.idleTimeout);
    response.once('drain', this.#resume);
    return false;
  }

  onComplete(): void {
    const connection = this.#leave();
    // If the service answered before it read the whole body, the connection is in mid-upload and cannot be used again.
    if (this.#upload && !this.#upload.readableEnded) setImmediate(() => connection?.destroy());
    else if (connection) this.#upstream.target.release(connection);
    this.#discardUpload();
    if (!this.exchange.response.writableEnded) this.exchange.response.end();
  }

  onUpgrade(_status: number, raw: Buffer[] | string[] | null, service: Duplex): void {
    const { exchange } = this;
    const { response, route } = exchange;
    const client = response.socket as Socket;
    this.#upstream.breaker.succeeded(this.#sentAt);
    response.writeHead(101, [
      ...responseHead(exchange, 101, raw as Buffer[]).headers,
      'connection',
      'Upgrade',
      'upgrade',
      'websocket',
    ]);
    response.flushHeaders();
    client.setTimeout(route.idleTimeout);
    client.on('close', () => service.destroy());
    service.on('error', ignore).on('close', () => client.destroySoon());
    client.pipe(service).pipe(client);
    this.streams.watch(exchange, () => client.destroy());
  }

  onError(error: Error): void {
    const { exchange } = this;
    const connection = this.#leave();
    if (!connection) return;
    // Not at once, because undici is still clearing the dead socket away.
    setImmediate(() => connection.destroy());
    // undici refused to send this request. If that counted against the service, anyone could open its breaker.
    if (error instanceof errors.InvalidArgumentError) {
      exchange.refuse(new Refusal('bad_request', { cause: error.message }));
      return;
    }
    if (!exchange.isAnswered) {
      const cause = this.#wasSent ? { requester: requesterOf(exchange), wasAnswered: false } : 'endpoint';
      this.#upstream.breaker.failed(this.#sentAt, performance.now(), cause);
      if (this.#tryAgain(error)) return;
    }
    this.#discardUpload();
    if (exchange.response.destroyed || exchange.response.writableEnded) return;
    const code = error instanceof errors.HeadersTimeoutError ? 'upstream_timeout' : 'upstream_failed';
    exchange.refuse(new Refusal(code, { cause: `${this.#upstream.name}: ${error.message}` }));
  }

  #hasRoom(upstream: Upstream): boolean {
    return upstream.inFlight < this.exchange.route.maxConcurrent && !this.#failed?.includes(upstream);
  }

  /** If all upstreams fail their health checks, the checks may be what is broken. They are then ignored. */
  #pick(): Upstream | undefined {
    const { balancer } = this;
    const anyHealthy = balancer.endpoints.some(({ isHealthy }) => isHealthy);
    const isEligible = (upstream: Upstream): boolean => this.#hasRoom(upstream) && (upstream.isHealthy || !anyHealthy);
    return balancer.pick(this.#sentAt, isEligible, requesterOf(this.exchange));
  }

  #dispatch(upstream: Upstream): void {
    const { exchange, headers } = this;
    const { route, method } = exchange;
    // undici destroys a body that it has no more use for. It gets a copy, so that the client's connection survives.
    this.#upload = !exchange.body && exchange.hasBody ? new PassThrough().on('error', ignore) : undefined;
    this.#upstream = upstream;
    this.#wasSent = false;
    this.#connection = upstream.target.take();
    upstream.inFlight++;
    this.#connection.client.dispatch(
      {
        method,
        path: route.stripPrefix ? strippedUrl(route, exchange.url) : exchange.url,
        headers,
        body: this.#upload ?? exchange.body?.bytes ?? null,
        upgrade: exchange.isWebSocket ? 'websocket' : null,
        headersTimeout: route.timeout,
        bodyTimeout: route.idleTimeout,
      },
      this,
    );
  }

  /**
   * A request that was never sent goes to the next upstream. A sent one is repeated only if it is a read and the
   * service hung up on it, which happens when the service closes an idle connection at just that moment.
   */
  #tryAgain(error: Error): boolean {
    const { exchange } = this;
    if (this.#wasSent) {
      if (this.#wasRepeated || !exchange.isRead || exchange.hasBody || !isHangUp(error)) return false;
      this.#wasRepeated = true;
    } else {
      this.#failed = [...(this.#failed ?? []), this.#upstream];
    }
    this.#sentAt = performance.now();
    const next = this.#pick();
    if (next) this.#dispatch(next);
    return next !== undefined;
  }

  /** Ends this try's count against `maxConcurrent`, and gives its connection. A second call does nothing. */
  #leave(): Connection | undefined {
    const connection = this.#connection;
    this.#connection = undefined;
    if (connection) this.#upstream.inFlight--;
    return connection;
  }

  /** Closing on unread bytes would reset the connection, and the client could lose the answer with it. */
  #discardUpload(): void {
    if (this.#upload) this.exchange.request.unpipe().resume();
  }
}
