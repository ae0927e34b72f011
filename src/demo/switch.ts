import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Listener } from '../http/listener.js';
import { type Answer, isForeign, NOT_FOUND, REFUSED } from './guard.js';
import type { DemoSite } from './site.js';
import { type SwitchView, switchPage } from './switch-page.js';

const RESOLVE = /^POST \/resolve\/(\w+)\/([\w-]+)$/;

/** The link between the demo's sites, and the page that cuts and heals it. */
export class SiteLinkSwitch {
  #isCut = false;

  constructor(
    private readonly listener: Listener,
    private readonly sites: DemoSite[],
  ) {}

  get url(): string {
    return `${this.listener.url}/`;
  }

  serve(): void {
    this.#set(false);
    this.listener.serve((request, response) => this.#respond(request, response).catch(() => response.destroy()));
  }

  async view(): Promise<SwitchView> {
    const isCut = this.#isCut;
    const sites = await Promise.all(this.sites.map(async (site) => ({ site, ...(await site.report()) })));
    const isSettled = sites.every(({ link, isReady }) =>
      isCut ? link?.state === 'down' && !link.inTouch : isReady && link?.state === 'streaming' && link.inTouch,
    );
    return { sites, isCut, isSettled };
  }

  #set(isCut: boolean): void {
    this.#isCut = isCut;
    for (const site of this.sites) site.setLink(!isCut);
  }

  async #respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const answer = isForeign(request, this.listener) ? REFUSED : await this.#route(request);
    if (answer === 'back') return void response.writeHead(303, { location: '/' }).end();
    const [status, { headers, html }] = answer;
    response.writeHead(status, headers).end(html);
  }

  async #route({ method, url = '' }: IncomingMessage): Promise<Answer | 'back'> {
    const asked = `${method} ${url.split('?', 1)[0]}`;
    if (asked === 'GET /') return [200, switchPage(await this.view())];
    if (asked === 'POST /cut' || asked === 'POST /heal') {
      this.#set(asked === 'POST /cut');
      return 'back';
    }
    const [, conflict, chosen] = RESOLVE.exec(asked) ?? [];
    if (!conflict || !chosen) return NOT_FOUND;
    await this.sites[0]?.resolve(conflict, chosen);
    return 'back';
  }
}
