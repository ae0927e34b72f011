import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Route } from '../../config/route.js';
import type { Setting } from '../../http/notice-pages.js';
import type { Page } from '../../http/page.js';
import { PROBLEM_TYPE, problem, RETRY_AFTER_SECONDS } from '../../http/problem.js';
import { newRequestId } from '../../http/request-id.js';
import { isUpgrade } from '../../http/upgrade.js';
import type { Account, ConsumerFacts } from '../../link/contract.js';
import type { Log } from '../../telemetry/log.js';
import type { Span } from '../../telemetry/trace.js';
import { browserLanguage } from '../../wording/languages.js';
import { Translator } from '../../wording/translator.js';
import type { Credential } from '../authentication/credential.js';
import type { RouteTraffic } from '../monitoring/traffic.js';
import type { ServedRealm } from '../state/known-realms.js';
import type { Arrival } from './arrival.js';
import type { Refusal } from './refusal.js';
import { refusalPage } from './refusal-page.js';

/** A consumer, and the key that proved it. With a valet key, the consumer is the one that issued the key. */
export interface ConsumerProof {
  consumer: ConsumerFacts;
  /** Whether the proof still holds, by what the gateway knows now. */
  holds(): boolean;
  valet?: { id: string; spend(): Promise<void> | undefined };
}

/** One request and its response, and what the gateway has learned about them so far. */
export class Exchange {
  readonly id = newRequestId();
  readonly startedAt = performance.now();
  /** The method, URL and path of the request for the service. Forward-auth and a replayed form change them. */
  method: string;
  url = '';
  path = '';
  arrival!: Arrival;
  route!: ServedRoute;
  /** In place of a route: which of the gateway's own paths it asks for. */
  ownPath: string | undefined;
  realm: ServedRealm | undefined;
  credential: Credential | undefined;
  proof: ConsumerProof | undefined;
  account: Account | undefined;
  /** Set once the gateway has read the body itself. */
  body: { bytes: Buffer; replayedType?: string } | undefined;
  /**
   * The parked form that this request replays. The browser sent only a GET, so a refusal must say what became of the
   * form.
   */
  waitingForm: { stashId: string; state: 'unsent' | 'sent' } | undefined;
  /** Set under forward-auth: the kind of proxy that asks whether to let the request through. */
  asker: 'proxy' | 'nginx' | 'nginx-again' | 'traefik' | undefined;
  /** Whether the route's `cors` lets the calling page use the cookie. */
  isFromTrustedPage = false;
  /** Names and values in turn, which go out with whatever the response turns out to be. */
  readonly addedHeaders: string[] = [];
  /** Whether `addedHeaders` holds a credential, so that no cache may keep the response. */
  isPrivate = false;
  refusal: Refusal | undefined;
  /** Stops whatever is being done for the client, once it has left. */
  relay: { abandon(): void } | undefined;
  span: Span | undefined;
  /** As JSON for the log. */
  #traceField = '';

  constructor(
    readonly request: IncomingMessage,
    readonly response: ServerResponse,
  ) {
    this.method = request.method as string;
    this.setUrl(request.url as string);
  }

  setUrl(url: string): void {
    const queryAt = url.indexOf('?');
    this.url = url;
    this.path = queryAt === -1 ? url : url.slice(0, queryAt);
  }

  joinTrace(span: Span): void {
    this.span = span;
    this.#traceField = `"traceId":"${span.request.traceId}",`;
  }

  get query(): URLSearchParams {
    return new URLSearchParams(this.url.slice(this.path.length));
  }

  get isAnswered(): boolean {
    return this.response.headersSent || this.response.destroyed;
  }

  get isRead(): boolean {
    return this.method === 'GET' || this.method === 'HEAD' || this.method === 'OPTIONS';
  }

  /**
   * The listener marks a handshake that it took over. Under forward-auth, only `Sec-WebSocket-Key` shows that this is
   * one.
   */
  get isWebSocket(): boolean {
    return this.asker ? 'sec-websocket-key' in this.request.headers : isUpgrade(this.request);
  }

  get hasBody(): boolean {
    const { headers } = this.request;
    return this.body
      ? this.body.bytes.length > 0
      : 'transfer-encoding' in headers || Number(headers['content-length']) > 0;
  }

  /** Whether a person is opening a page, as opposed to a script, an image or a frame loading. */
  get isNavigation(): boolean {
    const { accept = '', 'sec-fetch-dest': destination, 'x-requested-with': script } = this.request.headers;
    // Browsers send Sec-Fetch-Dest only to HTTPS and to localhost.
    if (destination !== undefined) return destination === 'document';
    return accept.includes('text/html') && script !== 'XMLHttpRequest';
  }

  /** Adds a header that holds a credential. */
  addPrivateHeader(name: string, value: string): void {
    this.addedHeaders.push(name, value);
    this.isPrivate = true;
  }

  send(status: number, headers: Record<string, string>, body = ''): void {
    const own = {
      'cache-control': 'no-store',
      ...(status !== 204 && { 'content-length': String(Buffer.byteLength(body)) }),
      'x-request-id': this.id,
    };
    // nginx's auth_request turns any status but 2xx, 401 and 403 into a 500. After a 401 it asks again for the real
    // reply.
    const shown = this.asker === 'nginx' && status !== 200 && status !== 403 ? 401 : status;
    this.response.writeHead(shown, [...Object.entries({ ...own, ...headers }).flat(), ...this.addedHeaders]).end(body);
  }

  sendJson(status: number, body: object): void {
    this.send(status, { 'content-type': 'application/json' }, JSON.stringify(body));
  }

  /** The gateway's own pages follow the browser's language. */
  get setting(): Setting {
    return { translator: new Translator(browserLanguage(this.request.headers['accept-language']) ?? 'en') };
  }

  sendPage({ headers, html }: Page): void {
    this.send(200, headers, html);
  }

  refuse(refusal: Refusal): void {
    this.refusal = refusal;
    if (this.isAnswered) return void this.response.destroy();
    const { code, reason, details, text } = refusal;
    const { status } = reason;
    const headers = {
      ...(status === 401 && { 'www-authenticate': code === 'signed_out' ? 'Bearer' : 'Bearer error="invalid_token"' }),
      ...(status === 503 && { 'retry-after': RETRY_AFTER_SECONDS }),
      ...details.headers,
    };
    if (this.isNavigation) {
      const page = refusalPage(this, refusal);
      this.send(status, { ...headers, ...page.headers }, page.html);
    } else {
      this.send(status, { ...headers, 'content-type': PROBLEM_TYPE }, problem(status, code, text, this.id));
    }
  }

  /** 499 means that the client left first. */
  get status(): number {
    return this.response.headersSent ? this.response.statusCode : 499;
  }

  /** The query is left out, since it may hold a secret. */
  writeLog(log: Log, milliseconds: number): void {
    const { id, method, arrival, path, status, refusal } = this;
    const [userId, consumer, ms] = [this.credential?.claims.sub, this.proof?.consumer.name, Math.round(milliseconds)];
    if (!refusal) {
      // A method and a consumer's name have been checked. Everything else that a caller chose is escaped.
      const caller = (this.credential?.logFields ?? '') + (consumer === undefined ? '' : `,"consumer":"${consumer}"`);
      log.infoJson(
        `"requestId":"${id}",${this.#traceField}"method":"${method}",${arrival.logFields},"path":${JSON.stringify(path)},"status":${status},"ms":${ms}${caller},"msg":"gateway"`,
      );
      return;
    }
    const ids = { requestId: id, traceId: this.span?.request.traceId };
    const line = { ...ids, method, host: arrival?.host, ip: arrival?.ip, path, status, ms, userId, consumer };
    const { code: reason, reason: about, details } = refusal;
    log[about.status >= 500 ? 'error' : 'info']({ ...line, reason, fix: about.fix, err: details.cause }, 'gateway');
  }
}

/** Does one thing for a request, and throws a `Refusal` to end it. It gives a promise only if it has to wait. */
export type Step = (exchange: Exchange) => void | Promise<void>;

/** A route, with all that can be worked out before a request comes. */
export interface ServedRoute extends Route {
  /** As metrics and rate limits name it. */
  name: string;
  steps: Step[];
  /** The header under which each field of the user goes out. */
  userHeaders: [header: string, field: string][];
  traffic: RouteTraffic;
}
