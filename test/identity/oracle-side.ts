import { App, browserFor, CALLBACK, callbackFields } from '../support/app.js';
import type { Urls } from '../support/command.js';
import type { Reply } from '../support/http.js';
import type { PlainBrowser } from '../support/plain-browser.js';
import { hiddenFields } from '../support/plain-browser.js';
import { appsOf, isLoginPage, PASSWORD } from './acme.js';
import { ODD_SECRET } from './oracle.js';

type Fields = Record<string, string | undefined>;

/** A fresh browser and the apps, all pointed at one of the two servers. */
export class Side {
  readonly browser: PlainBrowser;
  readonly shop: App;
  readonly mobile: App;
  readonly robot: App;

  constructor(readonly urls: Urls) {
    this.browser = browserFor(urls);
    ({ shop: this.shop, mobile: this.mobile } = appsOf(urls));
    this.robot = new App(urls, 'acme', 'robot', ODD_SECRET);
  }

  authorize(fields: Fields = {}, app = this.shop): Promise<Reply> {
    return this.browser.open(app.authorizationUrl({ state: 'xyz', ...fields }));
  }

  /** Signs in, and gives the redirect that carries the code. */
  async code(fields: Fields = {}, app = this.shop, username = 'ada'): Promise<Reply> {
    return this.browser.submit(await this.authorize(fields, app), { username, password: PASSWORD });
  }

  async tokens(app = this.shop, fields: Fields = {}): Promise<Reply['json']> {
    return app.signIn('ada', PASSWORD, fields, this.browser);
  }

  /** The ID token of another user, in another browser. */
  async bobsIdToken(): Promise<string> {
    return (await this.shop.signIn('bob', PASSWORD)).id_token;
  }
}

function describeFields(fields: Record<string, string>): string {
  const result = fields.error ?? (fields.code && 'code');
  return [result, fields.state && 'state', fields.iss && 'iss'].filter(Boolean).join('+') || 'nothing';
}

function describePage(page: Reply): string {
  if (isLoginPage(page)) return 'login page';
  if (page.text.includes('name="consent"')) return 'consent page';
  if (page.text.includes(`action="${CALLBACK}"`)) return `form: ${describeFields(hiddenFields(page))}`;
  if (page.status !== 200) return `${page.status} page`;
  return page.text.includes('<form') ? 'confirmation page' : 'notice page';
}

/** What an app or a person can tell from a reply, without the wording. */
export function outcomeOf(reply: Reply): string {
  const { status, headers, json } = reply;
  if (headers.location) {
    return `${headers.location.includes('#') ? 'fragment' : 'query'}: ${describeFields(callbackFields(reply))}`;
  }
  if (status !== 404 && headers['content-type']?.startsWith('text/html')) return describePage(reply);
  const activity = json?.active === undefined ? undefined : json.active ? 'active' : 'inactive';
  const challenge = /^Bearer .*?(error=|$)/.exec(headers['www-authenticate'] ?? '');
  return [
    status,
    json?.error ?? activity,
    json?.access_token && 'access',
    json?.id_token && 'id',
    json?.refresh_token && 'refresh',
    challenge && (challenge[1] ? 'challenge' : 'bare challenge'),
  ]
    .filter(Boolean)
    .join(' ');
}

/** The outcome, and whether CORS lets the page that asked read it. */
export function outcomeInPage(reply: Reply): string {
  return outcomeOf(reply) + (reply.headers['access-control-allow-origin'] ? ', shared' : '');
}

/** A request, what Ballast answers, and, only where the oracle answers otherwise, what that is and why. */
export type Case = [
  name: string,
  request: (side: Side) => Promise<Reply>,
  outcome: string,
  difference?: { oracle: string; because: string },
];
