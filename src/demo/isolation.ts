import type { IncomingMessage, ServerResponse } from 'node:http';
import { isCrossOrigin } from '../http/cross-site.js';
import { Listener } from '../http/listener.js';
import { type Page, renderPage } from '../http/page.js';
import { isolationPage } from './isolation-page.js';
import { DemoTenant } from './tenant.js';

export interface BallastUrls {
  identity: string;
  management: string;
  /** Identity, as a browser reaches it. */
  publicUrl: string;
}

function sendPage(response: ServerResponse, status: number, { headers, html }: Page): void {
  response.writeHead(status, headers).end(html);
}

function backToPage(response: ServerResponse): void {
  response.writeHead(303, { location: '/' }).end();
}

/** Two delegated tenants, and a page that makes one's server slow and sends logins to both. */
export class IsolationDemo {
  private constructor(
    private readonly listener: Listener,
    private readonly tenants: [switched: DemoTenant, healthy: DemoTenant],
  ) {}

  static async bind(password: string): Promise<IsolationDemo> {
    const listener = await Listener.bind({ host: '127.0.0.1', port: 0 });
    return new IsolationDemo(listener, [
      await DemoTenant.start('Globex', password),
      await DemoTenant.start('Initech', password),
    ]);
  }

  get url(): string {
    return `${this.listener.url}/`;
  }

  get realms(): Record<string, object> {
    return Object.fromEntries(this.tenants.map((tenant) => [tenant.realm, tenant.settings(this.url)]));
  }

  serve(ballast: BallastUrls): void {
    this.listener.serve((request, response) => this.#route(ballast, request, response).catch(() => response.destroy()));
  }

  interrupt(): void {
    for (const tenant of this.tenants) tenant.interrupt();
  }

  async close(): Promise<void> {
    await Promise.all([this.listener, ...this.tenants].map((part) => part.close()));
  }

  get #isBusy(): boolean {
    return this.tenants.some((tenant) => tenant.isBusy);
  }

  async #route(ballast: BallastUrls, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { pathname, searchParams } = new URL(request.url as string, this.url);
    if (request.method === 'POST' && isCrossOrigin(request.headers, this.listener.url)) {
      return sendPage(response, 403, renderPage({ title: 'Refused' }, "Use the buttons on the demo's own page."));
    }
    switch (`${request.method} ${pathname}`) {
      case 'GET /':
        return this.#show(ballast, searchParams, response);
      case 'POST /slow':
      case 'POST /quick':
        this.tenants[0].isSlow = pathname === '/slow';
        return backToPage(response);
      case 'POST /burst':
        // One at a time, so that no amount of clicking adds up.
        if (!this.#isBusy) for (const tenant of this.tenants) tenant.startBurst(ballast.identity);
        return backToPage(response);
      default:
        return sendPage(response, 404, renderPage({ title: 'Not found' }, 'There is nothing at this address.'));
    }
  }

  async #show(ballast: BallastUrls, query: URLSearchParams, response: ServerResponse): Promise<void> {
    // Asked before the metrics are read. The page that stops reloading must not show a login that is still in flight.
    const isBusy = this.#isBusy;
    const metrics = (await (await fetch(`${ballast.management}/metrics`)).text()).split('\n');
    const gauge = (name: string, { realm }: DemoTenant): number =>
      Number(
        metrics
          .find((line) => line.startsWith(`ballast_outbound_${name}{realm="${realm}"`))
          ?.split(' ')
          .at(-1) ?? 0,
      );
    const [switched] = this.tenants;
    const page = isolationPage({
      tenants: this.tenants.map((tenant) => ({
        tenant,
        inFlight: gauge('in_flight', tenant),
        queued: gauge('queued', tenant),
      })),
      switched,
      isBusy,
      loginUrl: switched.loginUrl(ballast.publicUrl, this.url),
      hasSignedIn: query.has('code'),
    });
    if (isBusy) response.setHeader('refresh', '1');
    sendPage(response, 200, page);
  }
}
