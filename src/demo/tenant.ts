import { setMaxListeners } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';
import { SECOND } from '../config/values.js';
import { randomToken } from '../crypto/secret.js';
import { Listener } from '../http/listener.js';

export const QUICK_MS = 100;
export const SLOW_MS = 2 * SECOND;
export const BURST_SIZE = 30;
export const MAX_CONCURRENT = 10;

/** The pause between two logins of a burst. A quick server keeps up with this pace, and a slow one does not. */
const ARRIVAL_MS = 40;
const CLIENT_ID = 'isolation-page';

export interface Burst {
  /** How long each successful login took, in milliseconds, in the order that they ended. */
  times: number[];
  failed: number;
}

/** A customer of the demo: a realm, and the password server that such a customer would run for itself. */
export class DemoTenant {
  readonly realm: string;
  isSlow = false;
  burst: Burst | undefined;
  readonly #clientSecret = randomToken();
  readonly #stop = new AbortController();

  private constructor(
    readonly name: string,
    private readonly password: string,
    private readonly server: Listener,
  ) {
    this.realm = `demo-${name.toLowerCase()}`;
    setMaxListeners(0, this.#stop.signal);
    server.serve((request, response) => this.#checkPassword(request, response).catch(() => response.destroy()));
  }

  /** @param password Signs in any name. */
  static async start(name: string, password: string): Promise<DemoTenant> {
    return new DemoTenant(name, password, await Listener.bind({ host: '127.0.0.1', port: 0 }));
  }

  get isBusy(): boolean {
    return this.burst !== undefined && this.burst.times.length + this.burst.failed < BURST_SIZE;
  }

  /** The realm, as `ballast.yaml` would write it. */
  settings(redirectUri: string): object {
    const client = {
      secret: this.#clientSecret,
      grants: ['authorization_code', 'password'],
      redirectUris: [redirectUri],
    };
    return {
      displayName: this.name,
      tokens: { algorithm: 'ES256' },
      clients: { [CLIENT_ID]: client },
      delegate: { type: 'http', endpoints: [this.server.url], maxConcurrent: MAX_CONCURRENT },
    };
  }

  loginUrl(identityUrl: string, redirectUri: string): string {
    const query = { client_id: CLIENT_ID, redirect_uri: redirectUri, response_type: 'code', prompt: 'login' };
    return `${identityUrl}/realms/${this.realm}/protocol/openid-connect/auth?${new URLSearchParams(query)}`;
  }

  /** Whole logins, through the token endpoint. `burst` fills as they end. */
  startBurst(identityUrl: string): void {
    const burst: Burst = { times: [], failed: 0 };
    this.burst = burst;
    for (let number = 1; number <= BURST_SIZE; number++) {
      pause(number * ARRIVAL_MS, undefined, { signal: this.#stop.signal })
        .then(() => this.#timeLogin(identityUrl, `user${number}`))
        .then(
          (time) => burst.times.push(time),
          () => burst.failed++,
        );
    }
  }

  /** Hangs up on the burst and hurries the server, so that stopping waits for neither. */
  interrupt(): void {
    this.#stop.abort();
  }

  close(): Promise<void> {
    return this.server.close();
  }

  async #timeLogin(identityUrl: string, username: string): Promise<number> {
    const startedAt = performance.now();
    const client = { client_id: CLIENT_ID, client_secret: this.#clientSecret };
    const reply = await fetch(`${identityUrl}/realms/${this.realm}/protocol/openid-connect/token`, {
      method: 'POST',
      body: new URLSearchParams({ ...client, grant_type: 'password', username, password: this.password }),
      signal: this.#stop.signal,
    });
    await reply.arrayBuffer();
    if (!reply.ok) throw new Error(`the login got ${reply.status}`);
    return performance.now() - startedAt;
  }

  async #checkPassword(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { password } = (await json(request)) as { password: unknown };
    await pause(this.isSlow ? SLOW_MS : QUICK_MS, undefined, { signal: this.#stop.signal }).catch(() => {});
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ authenticated: password === this.password }));
  }
}
