import type { IncomingHttpHeaders } from 'node:http';
import type { ClientTls } from '../config/outbound.js';
import { SECOND } from '../config/values.js';
import { activeSpan } from '../telemetry/trace.js';
import { type Guard, requireReachable } from './address-guard.js';
import type { Call } from './call.js';
import { CallFault } from './call-fault.js';
import { Connections } from './connections.js';

const MAX_REPLY_BYTES = 256 * 1024;
/**
 * Shorter than any common server's own limit. If the server closed an idle connection just as a password was sent on
 * it, the call could not safely be repeated, and the login would fail.
 */
const KEEP_ALIVE = SECOND;

export interface HttpRequest {
  method: 'GET' | 'POST';
  headers: Record<string, string>;
  body?: string | undefined;
  /** With its query. Left out: the target's own. */
  path?: string;
}

export interface HttpReply {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
}

interface TargetSettings {
  tls?: ClientTls | undefined;
  headers: Record<string, string>;
  guard?: Guard;
}

/** One URL that Ballast asks small questions. It follows no redirect. */
export class HttpTarget {
  readonly #connections: Connections;
  readonly #requireReachable: () => void;
  readonly #path: string;
  readonly #headers: Record<string, string>;

  constructor(url: string, { tls, headers, guard }: TargetSettings) {
    const { origin, hostname, pathname, search } = new URL(url);
    this.#requireReachable = () => requireReachable(hostname, guard);
    this.#path = pathname + search;
    this.#headers = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
    this.#connections = new Connections(origin, {
      tls,
      guard,
      // The call's deadline covers all of these.
      connectTimeout: 0,
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: KEEP_ALIVE,
      keepAliveMaxTimeout: KEEP_ALIVE,
    });
  }

  async ask({ method, headers, body, path = this.#path }: HttpRequest, call: Call): Promise<HttpReply> {
    this.#requireReachable();
    // Not `tracestate`: that is the operator's vendors' data, and this server is someone else's.
    const span = activeSpan();
    const sent = { ...(span && { traceparent: span.headers.traceparent }), ...this.#headers, ...headers };
    const connection = this.#connections.take();
    call.cancel = () => connection.destroy();
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let head: Omit<HttpReply, 'text'>;
      let size = 0;
      connection.client.dispatch(
        // undici would send a GET again on another connection if it thought that safe.
        { method, path, headers: sent, body, idempotent: false },
        {
          // undici calls this once it is connected, just before it writes.
          onRequestStart: () => call.sending(),
          onResponseStart(_, status, received) {
            head = { status, headers: received };
          },
          onResponseData(controller, chunk) {
            size += chunk.length;
            if (size <= MAX_REPLY_BYTES) chunks.push(chunk);
            else controller.abort(new CallFault('bad_reply', `the reply is longer than ${MAX_REPLY_BYTES} bytes`));
          },
          onResponseEnd: () => {
            call.cancel = undefined;
            this.#connections.release(connection);
            resolve({ ...head, text: new TextDecoder().decode(Buffer.concat(chunks)) });
          },
          onResponseError: (_, error) => reject(error),
        },
      );
    });
  }

  close(): void {
    this.#connections.close();
  }
}
