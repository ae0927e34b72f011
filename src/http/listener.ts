import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener, type Server, type ServerResponse } from 'node:http';
import { Server as TlsServer } from 'node:https';
import { type AddressInfo, isIPv6, type Socket } from 'node:net';
import { Incoming, responseToUpgrade } from './upgrade.js';

const MAX_HEADER_BYTES = 32 * 1024;
const HANDSHAKE_TIMEOUT_MS = 10_000;
const HEADERS_TIMEOUT_MS = 20_000;
/** For the whole request, body included. */
const REQUEST_TIMEOUT_MS = 300_000;
/** Node looks for overdue requests only this often. Its default is longer than the time allowed for headers. */
const TIMEOUT_CHECK_MS = 2000;
/**
 * A load balancer must close an idle connection first, or it may send a request into one that is closing, and answer
 * 502. Google Cloud's holds one for 600 s and Cloudflare for 900 s, and neither can be told otherwise.
 */
const KEEP_ALIVE_MS = 920_000;
/** Requests that may wait on one connection behind the one being answered. */
const MAX_PIPELINED = 32;
export const DRAIN_MS = 10_000;
/** The kernel caps this at `net.core.somaxconn`. Node's default of 511 overflows in a burst of logins. */
const BACKLOG = 65_535;

export interface ListenAddress {
  host: string;
  port: number;
  /** As PEM text. */
  tls?: { cert: string; key: string } | undefined;
}

/** The address at which this machine reaches a listener. */
export function localUrl({ host, port }: ListenAddress, hasTls: boolean): string {
  const reached = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
  return new URL(`${hasTls ? 'https' : 'http'}://${isIPv6(reached) ? `[${reached}]` : reached}:${port}`).origin;
}

/**
 * A bound port. Binding comes before everything else at start-up, so that a taken port fails before the
 * database is touched. Requests wait until `serve` is called.
 */
export class Listener {
  readonly #server: Server;
  readonly #early: Parameters<RequestListener>[] = [];
  /** All open sockets. Node's own list lacks those that were upgraded, and those still in a TLS handshake. */
  readonly #sockets = new Set<Socket>();
  readonly #pipelined = new WeakMap<Socket, number>();
  #handle: RequestListener = (...exchange) => this.#early.push(exchange);

  private constructor(tls: ListenAddress['tls']) {
    const options = {
      IncomingMessage: Incoming,
      maxHeaderSize: MAX_HEADER_BYTES,
      headersTimeout: HEADERS_TIMEOUT_MS,
      requestTimeout: REQUEST_TIMEOUT_MS,
      connectionsCheckingInterval: TIMEOUT_CHECK_MS,
      keepAliveTimeout: KEEP_ALIVE_MS,
    };
    const onRequest: RequestListener = (request, response) =>
      response.socket ? this.#handle(request, response) : this.#awaitTurn(request, response);
    this.#server = tls
      ? new TlsServer({ ...options, ...tls, handshakeTimeout: HANDSHAKE_TIMEOUT_MS }, onRequest)
      : createServer(options, onRequest);
    this.#server.on('connection', (socket: Socket) => {
      this.#sockets.add(socket.on('close', () => this.#sockets.delete(socket)));
    });
    this.#server.on('upgrade', (request: IncomingMessage, socket: Socket, head: Buffer) => {
      const response = responseToUpgrade(request, socket, head);
      if (response) this.#handle(request, response);
    });
  }

  static async bind({ host, port, tls }: ListenAddress): Promise<Listener> {
    const listener = new Listener(tls);
    await once(listener.#server.listen({ host, port, backlog: BACKLOG }), 'listening');
    return listener;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  get url(): string {
    const { address: host, port } = this.#server.address() as AddressInfo;
    return localUrl({ host, port }, this.#server instanceof TlsServer);
  }

  /** For new connections. A listener that was bound without TLS stays so. */
  useCertificate(tls: ListenAddress['tls']): void {
    if (tls && this.#server instanceof TlsServer) this.#server.setSecureContext(tls);
  }

  serve(handle: RequestListener): void {
    this.#handle = handle;
    for (const exchange of this.#early.splice(0)) handle(...exchange);
  }

  /** Stops accepting, lets the requests in flight finish, and cuts those that outlast the drain time. */
  async close(): Promise<void> {
    for (const [request] of this.#early.splice(0)) request.destroy();
    const sweep = setInterval(() => this.#server.closeIdleConnections(), 20);
    const deadline = setTimeout(() => {
      for (const socket of this.#sockets) socket.destroy();
    }, DRAIN_MS);
    await new Promise((resolve) => this.#server.close(resolve));
    clearInterval(sweep);
    clearTimeout(deadline);
  }

  /**
   * A pipelined response has no socket until those before it are sent, and never emits `close` if the client
   * leaves first. Work that began for it would never be released, so none begins until its turn.
   */
  #awaitTurn(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request;
    const waiting = (): number => this.#pipelined.get(socket) ?? 0;
    if (waiting() >= MAX_PIPELINED) return void socket.destroy();
    this.#pipelined.set(socket, waiting() + 1);
    response.once('socket', () => {
      this.#pipelined.set(socket, waiting() - 1);
      if (!socket.destroyed) this.#handle(request, response);
    });
  }
}
