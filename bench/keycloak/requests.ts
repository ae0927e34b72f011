/** What apps ask of a server. Each request throws unless its reply is right, so that no error counts as work. */
import { decodeProtectedHeader } from 'jose';
import { App, browserFor } from '../../test/support/app.js';
import type { Urls } from '../../test/support/command.js';
import { type Reply, send } from '../../test/support/http.js';
import { SECRET, USER } from '../fixture.js';
import { REALM, USERS, usernameOf } from './realm.js';

export const ALGORITHM = 'RS256';

export interface Tokens {
  access_token: string;
  id_token: string;
  refresh_token: string;
}

export type Step = () => Promise<unknown>;

class WrongReply extends Error {
  readonly status: number;

  constructor({ url, status, text }: Reply) {
    super(`${url} answered ${status}: ${text.slice(-500)}`);
    this.status = status;
  }
}

function checked(reply: Reply, isRight: unknown): Reply {
  if (reply.status >= 400 || !isRight) throw new WrongReply(reply);
  return reply;
}

function tokensOf(reply: Reply, ...signed: (keyof Tokens)[]): Tokens {
  const isSigned = (name: string): boolean =>
    typeof reply.json?.[name] === 'string' && decodeProtectedHeader(reply.json[name]).alg === ALGORITHM;
  return checked(reply, signed.every(isSigned)).json;
}

/** How a step ends: `ok`, the status of a wrong reply, or why there was none. The step is not cancelled when it is late. */
export function outcomeOf(step: Step, deadlineSeconds: number): Promise<string> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, deadlineSeconds * 1000, 'timed out');
    step()
      .then(
        () => resolve('ok'),
        (error) => resolve(error instanceof WrongReply ? String(error.status) : (error.code ?? error.message)),
      )
      .finally(() => clearTimeout(timer));
  });
}

/** Such as "7 × ok, 3 × 503". */
export function summaryOf(outcomes: string[]): string {
  const countOf = (outcome: string): number => outcomes.filter((other) => other === outcome).length;
  return [...new Set(outcomes)].map((outcome) => `${countOf(outcome)} × ${outcome}`).join(', ');
}

/** The apps of one realm at one server. */
export class Apps {
  readonly #shop: App;
  readonly #mobile: App;
  /** Each open session's newest refresh token, once its last refresh has ended. The longest unused comes first. */
  readonly #sessions: Promise<string>[] = [];
  #logins = 0;

  constructor(
    private readonly urls: Urls,
    realm = REALM,
    private readonly users = { count: USERS, password: USER.password },
  ) {
    this.#shop = new App(urls, realm, 'shop', SECRET);
    this.#mobile = new App(urls, realm, 'mobile');
  }

  /** The next user, in a new browser: the page, the form and the code exchange. */
  async login(app = this.#shop): Promise<Tokens> {
    const form = { username: usernameOf(this.#logins++ % this.users.count), password: this.users.password };
    const browser = browserFor(this.urls);
    const page = await browser.open(app.authorizationUrl());
    const redirect = await browser.submit(checked(page, page.text.includes('type="password"')), form);
    const reply = await app.redeem(checked(redirect, redirect.headers.location?.includes('code=')));
    return tokensOf(reply, 'access_token', 'id_token');
  }

  /** Adds a session for `refresh`. Its client is public, so Ballast rotates the token and commits every time. */
  async openSession(): Promise<void> {
    const { refresh_token } = await this.login(this.#mobile);
    this.#sessions.push(Promise.resolve(refresh_token));
  }

  /** Refreshes the sessions in turn, and never one twice at once. */
  refresh(): Promise<string> {
    const current = this.#sessions.shift();
    if (!current) throw new Error('no session is open');
    const next = current.then(async (token) => {
      const reply = await this.#mobile.refresh(token);
      checked(reply, reply.json?.refresh_token && reply.json.refresh_token !== token);
      return tokensOf(reply, 'access_token', 'id_token').refresh_token;
    });
    this.#sessions.push(next.catch(() => current));
    return next;
  }

  async clientCredentials(): Promise<Tokens> {
    return tokensOf(await this.#shop.post('token', { grant_type: 'client_credentials' }), 'access_token');
  }

  async discovery(): Promise<void> {
    const reply = await send(`${this.#shop.issuer}/.well-known/openid-configuration`);
    checked(reply, reply.json?.issuer === this.#shop.issuer);
  }

  async keys(): Promise<Reply['json']> {
    const reply = await send(this.#shop.endpoint('certs'));
    return checked(reply, reply.json?.keys?.length).json;
  }

  async userinfo(token: string): Promise<void> {
    const reply = await this.#shop.userinfo(token);
    checked(reply, reply.json?.preferred_username);
  }

  async introspect(token: string): Promise<void> {
    const reply = await this.#shop.post('token/introspect', { token });
    checked(reply, reply.json?.active);
  }
}

export interface Grant {
  name: string;
  send(apps: Apps): Promise<unknown>;
  /** Requests a second for the comparison of latency. Both servers must be well able to keep up. */
  steadyRate: number;
}

export const GRANTS: Grant[] = [
  { name: 'Password logins', send: (apps) => apps.login(), steadyRate: 10 },
  { name: 'Refreshes', send: (apps) => apps.refresh(), steadyRate: 100 },
  { name: 'Client credentials', send: (apps) => apps.clientCredentials(), steadyRate: 200 },
];
