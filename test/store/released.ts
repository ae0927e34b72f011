/** What the released versions wrote, under the tests' secrets. The files in `formats/` are never edited or made anew. */
import { readFileSync, writeFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { onTestFinished, vi } from 'vitest';
import { CLIENT } from '../federation/outside-provider.js';
import { CLIENTS } from '../identity/acme.js';
import { CALLBACK } from '../support/app.js';
import type { Urls } from '../support/command.js';
import type { TestDatabase } from '../support/databases.js';
import type { Reply, Sending } from '../support/http.js';
import { PlainBrowser } from '../support/plain-browser.js';

export const LOGIN = 'https://login.acme.test';
export const SHOP = 'https://shop.acme.test';
export const WEBHOOK_SECRET = `whsec_${Buffer.alloc(32, 7).toString('base64')}`;

export function releasedFile(name: string): Buffer {
  return gunzipSync(readFileSync(`test/store/formats/2/${name}.gz`));
}

/** Unlike `skipAhead`, this also moves `new Date()`, which libraries read. So it does not matter how old the data is. */
export function travelTo(now: number): void {
  vi.useFakeTimers({ now, toFake: ['Date'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
}

/** What users, apps and the API's callers were given while that engine's database was written, and when. */
export function heldFor({ location }: Pick<TestDatabase, 'location'>) {
  return recordedIn('sqlite' in location ? 'sqlite' : 'postgres');
}

export function recordedIn(name: string) {
  return JSON.parse(releasedFile(`${name}.json`).toString());
}

/** Fills an empty database: with the very file of SQLite, or with what `pg_dump` made of PostgreSQL's. */
export async function loadReleased(database: TestDatabase): Promise<void> {
  if ('sqlite' in database.location) writeFileSync(database.location.sqlite, releasedFile('sqlite.db'));
  else await database.sql(releasedFile('postgres.sql').toString());
}

/** The file that the release ran on, but for the addresses of the servers that it calls. */
export function releasedConfig(
  at: Record<'mail' | 'webhook' | 'passwords' | 'provider' | 'legacy' | 'service', string>,
) {
  const acme = {
    roles: ['staff', 'admin', 'provisioner'],
    scim: { role: 'provisioner' },
    groups: [{ name: 'people', roles: ['staff'] }],
    clients: {
      ...CLIENTS,
      shop: { ...CLIENTS.shop, scopes: ['orders', 'offline_access'] },
      partner: { secret: 'secret-of-the-partner', consent: true, redirectUris: [CALLBACK] },
      tv: { grants: ['device_code'] },
    },
    identityProviders: { corp: { type: 'oidc', issuer: at.provider, ...CLIENT } },
    legacy: { cookie: 'sid', url: at.legacy },
    webhooks: { crm: { url: at.webhook, secret: WEBHOOK_SECRET, events: ['consumer.*'] } },
  };
  const route = { upstream: at.service, realm: 'acme', account: ['username'] };
  return {
    publicUrl: LOGIN,
    mail: { url: at.mail, from: 'login@acme.test' },
    realms: { acme, globex: { clients: CLIENTS, delegate: { type: 'http', endpoints: [at.passwords] } } },
    gateway: {
      origins: [SHOP],
      routes: [
        { ...route, path: '/', whenSignedOut: 'redirect' },
        { ...route, path: '/api', clients: ['shop'] },
        { upstream: at.service, realm: 'acme', path: '/machines', consumers: ['robot'] },
      ],
    },
  };
}

/** Knows Ballast by its public HTTPS addresses, which stay the same while the ports differ from run to run. */
export class PublicBrowser extends PlainBrowser {
  constructor(
    private readonly urls: Urls,
    others: string[] = [],
  ) {
    super([LOGIN, SHOP, ...others]);
  }

  override async request(url: string, sending: Sending = {}): Promise<Reply> {
    const { origin, host } = new URL(url);
    const local = { [LOGIN]: this.urls.identity, [SHOP]: this.urls.gateway }[origin];
    if (!local) return super.request(url, sending);
    const reply = await super.request(url.replace(origin, local), {
      ...sending,
      headers: { host, ...sending.headers },
    });
    return { ...reply, url };
  }
}
