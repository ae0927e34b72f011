/** What the drill's traffic expects to find. */
import { text } from 'node:stream/consumers';
import { App, CALLBACK } from '../test/support/app.js';
import type { Urls } from '../test/support/command.js';
import { serve, serveEcho } from '../test/support/http.js';

export const PASSWORD = 'a password for the drill';
export const ROLES = ['red', 'green', 'blue'];
export const USERNAME = 'ada';
/** Of the faulty tenant's logins, each node lets this many wait for its server, and as many queue. */
export const BULKHEAD = 10;
const SHOP_SECRET = 'a-secret-for-the-drill-0123456789abcdef';

/** `shop` has a secret, and keeps its refresh token. `mobile` has none, and its refresh tokens rotate. */
export function appAt({ urls }: { urls: Urls }, client: 'shop' | 'mobile', realm = 'office'): App {
  return new App(urls, realm, client, client === 'shop' ? SHOP_SECRET : undefined);
}

/** A tenant's password server, which accepts everybody. */
export class TenantServer {
  url = '';
  #held: (() => void)[] | undefined;

  static async start(): Promise<TenantServer> {
    const server = new TenantServer();
    server.url = await serve(async (request, response) => {
      await text(request).catch(() => {});
      const answer = (): void => void response.end(JSON.stringify({ authenticated: true }));
      if (server.#held) server.#held.push(answer);
      else answer();
    });
    return server;
  }

  get isHung(): boolean {
    return this.#held !== undefined;
  }

  hang(): void {
    this.#held ??= [];
  }

  release(): void {
    for (const answer of this.#held ?? []) answer();
    this.#held = undefined;
  }
}

export async function drillRealms(faulty: TenantServer): Promise<object> {
  const tokens = { algorithm: 'ES256' };
  const tenant = ({ url }: TenantServer, limits = {}): object => ({
    tokens,
    clients: { mobile: { grants: ['password'] } },
    delegate: { type: 'http', endpoints: [url], ...limits },
  });
  // An app's tokens outlast any drill, so none is refused only because it expired.
  const client = { redirectUris: [CALLBACK], accessTtl: '1h' };
  const grants = ['authorization_code', 'refresh_token', 'client_credentials'];
  return {
    office: {
      // The gateway's cookies then need renewing during every fault.
      tokens: { ...tokens, accessTtl: '2s' },
      users: [{ username: USERNAME, password: PASSWORD }],
      clients: { mobile: client, shop: { ...client, secret: SHOP_SECRET, grants } },
    },
    ledger: { tokens, roles: ROLES },
    clashes: { tokens, clients: { mobile: { grants: ['password'] } } },
    healthy: tenant(await TenantServer.start()),
    faulty: tenant(faulty, { timeout: '1s', maxConcurrent: BULKHEAD, maxQueued: BULKHEAD }),
  };
}

export async function drillRoutes(): Promise<object[]> {
  return [{ path: '/', upstream: await serveEcho(), realm: 'office', clients: ['shop', 'mobile'] }];
}
