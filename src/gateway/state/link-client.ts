import type { Readable } from 'node:stream';
import { Agent, type Dispatcher, request } from 'undici';
import type { ClientTls } from '../../config/outbound.js';
import { SECOND } from '../../config/values.js';
import type { Secret } from '../../crypto/secret.js';
import {
  HEARTBEAT_INTERVAL,
  type LinkReplies,
  type LinkRequest,
  linkToken,
  type ShardReach,
} from '../../link/contract.js';
import { activeSpan, inSpan, serverAttributes } from '../../telemetry/trace.js';
import { Refusal } from '../request/refusal.js';

const DEADLINE = 8 * SECOND;
const MAX_CONNECTIONS = 64;
const MAX_CALLS_IN_FLIGHT = 10_000;
/** A feed that is silent for this long is taken for dead. */
const SILENCE = 3 * HEARTBEAT_INTERVAL;

/**
 * Calls that are not repeated once they may have arrived. A repeat would look like a stolen code, or like a second use.
 */
const ONLY_ONCE = ['redeem', 'collect', 'spend'];
/** After these errors, the node has provably not got the call. */
const NEVER_SENT = ['ECONNREFUSED', 'EHOSTUNREACH', 'ENETUNREACH', 'ENOTFOUND', 'UND_ERR_CONNECT_TIMEOUT'];
/**
 * Calls that may wait for a realm's own servers, or stay open. They use connections outside the pool, to hold up no
 * others.
 */
const MAY_BE_SLOW = ['legacy', 'renew', 'feed', 'shards'];

const HINTS: Record<number, string> = {
  401: ': BALLAST_GATEWAY_SECRET must be the same for both roles',
  404: ": gateway.identity must be identity's management listener",
};

/** The gateway's end of the link. It stays with one identity node until that one fails. */
export class LinkClient {
  readonly #agent: Agent;
  readonly #unpooled: Agent;
  readonly #nodes: readonly string[];
  readonly #headers: Record<string, string>;
  /** The node that calls try first. */
  #preferred = 0;
  #feedNode = 0;
  #inFlight = 0;

  constructor(nodes: readonly string[], secret: Secret, tls: ClientTls | undefined) {
    const connect = { ...tls, timeout: 2 * SECOND };
    this.#agent = new Agent({ connections: MAX_CONNECTIONS, connect });
    this.#unpooled = new Agent({ connect });
    this.#nodes = nodes;
    this.#headers = { authorization: `Bearer ${linkToken(secret)}`, 'content-type': 'application/json' };
  }

  get nodeCount(): number {
    return this.#nodes.length;
  }

  /** Gives identity's decision, or throws a refusal if there was none. */
  async call<Call extends keyof LinkReplies>(call: Call, body: LinkRequest<Call>): Promise<LinkReplies[Call]> {
    if (this.#inFlight >= MAX_CALLS_IN_FLIGHT)
      throw new Refusal('identity_unavailable', { cause: 'too many calls are waiting' });
    this.#inFlight++;
    try {
      const first = this.#preferred;
      for (let tries = 1, node = first; ; tries++, node = this.#after(node)) {
        try {
          const reply = await this.#ask(node, call, body);
          // A node becomes the preferred one only by answering. A failure proves little, since calls for a dead shard's
          // realms fail at every node.
          if (node !== first) this.#preferred = node;
          return reply;
        } catch (error) {
          const mayRepeat = !ONLY_ONCE.includes(call) || NEVER_SENT.includes((error as { code: string }).code);
          if (tries === this.nodeCount || !mayRepeat) throw new Refusal('identity_unavailable', { cause: error });
        }
      }
    } finally {
      this.#inFlight--;
    }
  }

  async openFeed(body: LinkRequest<'feed'>, signal: AbortSignal): Promise<Readable> {
    const node = this.#feedNode;
    const feed = await this.#post(node, 'feed', body, { signal, headersTimeout: SILENCE, bodyTimeout: SILENCE });
    this.#preferred = node;
    return feed;
  }

  /** The next feed is opened at the next node. */
  leaveFeedNode(): void {
    this.#feedNode = this.#after(this.#feedNode);
  }

  /** Picks the first other node that `isBetter` accepts for the next feed. Tells whether there was one. */
  async moveFeedTo(isBetter: (reach: ShardReach) => boolean): Promise<boolean> {
    const others = [...this.#nodes.keys()].filter((node) => node !== this.#feedNode);
    const better = await Promise.any(
      others.map(async (node) => (isBetter(await this.#ask(node, 'shards', {})) ? node : Promise.reject())),
    ).catch(() => undefined);
    this.#feedNode = better ?? this.#feedNode;
    return better !== undefined;
  }

  async close(): Promise<void> {
    await Promise.all([this.#agent.destroy(), this.#unpooled.destroy()]);
  }

  #after(node: number): number {
    return (node + 1) % this.nodeCount;
  }

  #ask<Call extends keyof LinkReplies>(node: number, call: Call, body: LinkRequest<Call>): Promise<LinkReplies[Call]> {
    return inSpan(
      () => ({ name: `link ${call}`, kind: 'client', attributes: serverAttributes(this.#nodes[node] as string) }),
      async () => {
        const reply = await this.#post(node, call, body, { signal: AbortSignal.timeout(DEADLINE) });
        return (await reply.json()) as LinkReplies[Call];
      },
    );
  }

  async #post(
    node: number,
    call: string,
    body: object,
    limits: Pick<Dispatcher.RequestOptions, 'signal' | 'headersTimeout' | 'bodyTimeout'>,
  ): Promise<Dispatcher.ResponseData['body']> {
    const url = this.#nodes[node];
    const headers = { ...this.#headers, ...activeSpan()?.headers };
    const options = { method: 'POST', headers, body: JSON.stringify(body), ...limits } as const;
    const reply = await request(`${url}/link/${call}`, {
      ...options,
      dispatcher: MAY_BE_SLOW.includes(call) ? this.#unpooled : this.#agent,
    });
    if (reply.statusCode === 200) return reply.body;
    await reply.body.dump();
    throw new Error(`${url} answered ${reply.statusCode}${HINTS[reply.statusCode] ?? ''}`);
  }
}
