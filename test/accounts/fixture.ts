import { decodeJwt } from 'jose';
import { TOTP } from 'otpauth';
import { expect } from 'vitest';
import { appsOf, CLIENTS, PASSWORD } from '../identity/acme.js';
import { type App, admin, browserFor } from '../support/app.js';
import type { Reply } from '../support/http.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import { MailServer } from '../support/mail-server.js';
import type { PlainBrowser } from '../support/plain-browser.js';
import { unfinishedJobs } from '../support/unfinished-jobs.js';

export { PASSWORD };
export const NEW_PASSWORD = 'violet tram under snow';

function unescaped(html: string): string {
  return html.replaceAll('&quot;', '"').replaceAll('&lt;', '<').replaceAll('&amp;', '&');
}

export function titleOf({ text }: Reply): string | undefined {
  return /<h1>([^<]*)/.exec(text)?.[1];
}

/** Follows the page's first link with this text. */
export function follow(browser: PlainBrowser, page: Reply, text: string): Promise<Reply> {
  const links = [...page.text.matchAll(/<a [^>]*href="([^"]*)"[^>]*>(.*?)<\/a>/g)];
  const href = links.find(([, , content]) => content.includes(text))?.[1];
  if (href === undefined) throw new Error(`no link "${text}" on "${titleOf(page)}" (${page.status})`);
  return browser.open(unescaped(href));
}

/** The page's forms that have this button, each with its hidden fields. */
export function formsOf(page: Reply, button: string) {
  return [...page.text.matchAll(/<form [^>]*action="([^"]*)"[^>]*>(.*?)<\/form>/g)]
    .filter(([, , content]) => content.includes(`>${button}</button>`))
    .map(([, action, content]) => {
      const hidden = content.matchAll(/<input type="hidden" name="([^"]*)" value="([^"]*)"/g);
      return {
        action: unescaped(action),
        fields: Object.fromEntries([...hidden].map(([, name, value]) => [name, unescaped(value)])),
      };
    });
}

export function click(browser: PlainBrowser, page: Reply, button: string, fields: Record<string, string> = {}) {
  const [form] = formsOf(page, button);
  if (!form) throw new Error(`no button "${button}" on "${titleOf(page)}" (${page.status})`);
  return browser.open(form.action, { form: { ...form.fields, ...fields } });
}

/** An authenticator app. */
export class Authenticator {
  readonly #totp: TOTP;

  constructor(key: string) {
    this.#totp = new TOTP({ secret: key.replaceAll(' ', '') });
  }

  /** @param steps How many steps of 30 seconds its clock is ahead. */
  code(steps = 0): string {
    return this.#totp.generate({ timestamp: Date.now() + steps * 30_000 });
  }

  /** A code that was not used before. This moves the clock of a Ballast in this process on by 30 seconds. */
  next(): string {
    skipAhead(30_000);
    return this.code();
  }
}

/** Takes the page that sets an app up, and the recovery codes after it. Gives where that leads. */
export async function setUpApp(browser: PlainBrowser, page: Reply) {
  const key = /<code class="key">([^<]*)/.exec(page.text)?.[1];
  if (key === undefined) throw new Error(`no key on "${titleOf(page)}" (${page.status})`);
  const authenticator = new Authenticator(key);
  // The step before this one, so that the present code is still unused, in any test. It lapses when a step ends.
  let codesPage = await browser.submit(page, { code: authenticator.code(-1) });
  if (titleOf(codesPage) === titleOf(page)) codesPage = await browser.submit(page, { code: authenticator.code(-1) });
  const codes = [...codesPage.text.matchAll(/<li><code>([^<]*)/g)].map(([, code]) => code);
  return { authenticator, codes, after: codes.length > 0 ? await browser.submit(codesPage) : codesPage };
}

/** Gives the user an authenticator app, on the account page, in a browser of its own. */
export async function enrolApp(app: App, username: string, password = PASSWORD) {
  const browser = browserFor(app.urls);
  const page = await browser.signIn(`${app.issuer}/account/authenticator`, username, password);
  return { browser, ...(await setUpApp(browser, page)) };
}

/** The claims of the ID token that a redirect to the app is worth. */
export async function claimsAfter(app: App, redirect: Reply) {
  return decodeJwt((await app.redeem(redirect)).json.id_token);
}

/** The realm `acme`, with these settings and a mail server. */
export async function startAccounts(settings: object = {}, top: object = {}) {
  const mail = await MailServer.start();
  const configOf = (own: object) => ({
    mail: { url: mail.url, from: 'login@acme.test' },
    realms: { acme: { displayName: 'Acme', roles: ['staff', 'admin'], clients: CLIENTS, ...own } },
    ...top,
  });
  const ballast = await startInProcess(configOf(settings));
  const { urls } = ballast;
  const { shop, mobile } = appsOf(urls);
  const api = (method: string, path: string, json?: unknown) => admin(urls, method, `/realms/acme${path}`, json);
  let users = 0;

  return {
    ballast,
    mail,
    shop,
    mobile,
    api,
    account: `${shop.issuer}/account`,
    browser: () => browserFor(urls),
    change: (own: object) => ballast.reconfigure(configOf({ ...settings, ...own })),

    /** A user whom no other test has. */
    async newUser(fields: object = {}): Promise<{ id: string; username: string; email: string }> {
      const username = `user${++users}`;
      const made = await api('POST', '/users', {
        username,
        email: `${username}@acme.test`,
        password: PASSWORD,
        ...fields,
      });
      if (made.status !== 201) throw new Error(made.text);
      return made.json;
    },

    async askForReset(name: string, browser = browserFor(urls)): Promise<Reply> {
      const form = await follow(browser, await browser.open(shop.authorizationUrl()), 'Forgot');
      return browser.submit(form, { username: name });
    },

    /** Resolves once every request so far is answered and its mail is sent. */
    async drained(): Promise<void> {
      await expect.poll(() => unfinishedJobs(ballast.installation.folder, 'mail')).toBe(0);
    },
  };
}

export type Accounts = Awaited<ReturnType<typeof startAccounts>>;
