import { parseSetCookie } from 'cookie';
import { type Reply, type Sending, send } from './http.js';

const MAX_REDIRECTS = 12;

/** A browser without JavaScript, for one host name: it keeps cookies, follows redirects and posts forms. */
export class PlainBrowser {
  readonly cookies = new Map<string, { name: string; value: string; path: string }>();

  /** @param origins It follows redirects within these alone, so it never calls an app's made-up address. */
  constructor(readonly origins: string[]) {}

  cookieHeader(url: string): string | undefined {
    const { pathname } = new URL(url);
    const sent = [...this.cookies.values()].filter(({ path }) => pathname.startsWith(path));
    return sent.map(({ name, value }) => `${name}=${value}`).join('; ') || undefined;
  }

  /** One request, with no redirect followed. */
  async request(url: string, sending: Sending = {}): Promise<Reply> {
    const headers = { accept: 'text/html', cookie: this.cookieHeader(url), ...sending.headers };
    const reply = await send(url, { ...sending, headers });
    for (const header of reply.headers['set-cookie'] ?? []) {
      const { name, value = '', path = '/', maxAge } = parseSetCookie(header, { decode: (text) => text });
      if (maxAge === 0 || value === '') this.cookies.delete(path + name);
      else this.cookies.set(path + name, { name, value, path });
    }
    return reply;
  }

  /** Ends at a page, or at a redirect that leaves its origins. */
  async open(url: string, sending?: Sending): Promise<Reply> {
    let reply = await this.request(url, sending);
    for (let hops = 0; reply.headers.location; hops++) {
      const next = new URL(reply.headers.location, reply.url);
      if (!this.origins.includes(next.origin)) break;
      if (hops === MAX_REDIRECTS) throw new Error(`a redirect loop at ${next}`);
      reply = await this.request(next.href);
    }
    return reply;
  }

  submit(page: Reply, form: Record<string, string> = {}, headers?: Sending['headers']): Promise<Reply> {
    return this.open(formAction(page), { form, headers });
  }

  async signIn(url: string, username: string, password: string): Promise<Reply> {
    return this.submit(await this.open(url), { username, password });
  }
}

export function formAction(page: Reply): string {
  const action = /<form[^>]* action="([^"]*)"/.exec(page.text)?.[1];
  if (action === undefined) throw new Error(`no form in the ${page.status} from ${page.url}: ${page.text.slice(-400)}`);
  return new URL(action.replaceAll('&amp;', '&'), page.url).href;
}

export function hiddenFields({ text }: Reply): Record<string, string> {
  const inputs = text.matchAll(/<input type="hidden" name="([^"]*)" value="([^"]*)"/gi);
  return Object.fromEntries([...inputs].map(([, name, value = '']) => [name, value.replaceAll('&amp;', '&')]));
}
