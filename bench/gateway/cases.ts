import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { decodeJwt } from 'jose';
import { loadConfig } from '../../src/config/load.js';
import { signJwt } from '../../src/crypto/jwt.js';
import { openRealms } from '../../src/service/open-realms.js';
import { createLog } from '../../src/telemetry/log.js';
import { App, browserFor } from '../../test/support/app.js';
import { Installation } from '../../test/support/command.js';
import { USER } from '../fixture.js';
import { startBallast } from '../servers.js';
import type { Peer } from './peers.js';
import { Workload } from './wrk.js';

export const TOKENS = 100_000;
const ROUTES = 1000;
const REVOCATIONS = 1_000_000;
export const ACCOUNT_FIELDS = ['email', 'name', 'roles'];

export type Contender = Peer & { name: string; workload: Workload };

export function realmWith(accessTtl: string): object {
  return {
    tokens: { accessTtl },
    roles: ['staff'],
    users: [{ ...USER, roles: ['staff'] }],
    clients: { shop: { grants: ['password'] } },
  };
}

export function bearerWorkload(tokens: string[], paths: string[] = ['/orders']): Workload {
  return new Workload(
    paths.flatMap((path) => tokens.map((token) => ({ path, header: `Authorization: Bearer ${token}` }))),
  );
}

/** Identity in a process of its own, and a way to start gateways beside it. */
export class Site {
  private constructor(
    readonly identity: Installation,
    readonly upstream: string,
  ) {}

  static async start(upstream: string): Promise<Site> {
    const identity = await Installation.create({ realms: { acme: realmWith('1h'), busy: realmWith('1h') } });
    await startBallast(identity, '--role', 'identity');
    return new Site(identity, upstream);
  }

  shop(realm = 'acme'): App {
    return new App(this.identity.urls, realm, 'shop');
  }

  async token(realm?: string): Promise<string> {
    return (await this.shop(realm).passwordGrant(USER.username, USER.password)).json.access_token;
  }

  async gateway(
    defaults: object = {},
    paths: string[] = ['/'],
    topKeys: object = {},
  ): Promise<Peer & { management: string }> {
    const { identity, upstream } = this;
    const gateway = await Installation.create({
      ...topKeys,
      gateway: {
        identity: identity.urls.management,
        defaults: { upstream, realm: 'acme', clients: ['shop'], ...defaults },
        routes: paths.map((path) => ({ path })),
      },
    });
    const { child } = await startBallast(gateway, '--role', 'gateway');
    return { url: gateway.urls.gateway, management: gateway.urls.management, pids: [child.pid as number] };
  }

  /**
   * Copies of a real token for other users and sessions. They are signed with the realm's ES256 key, since so many
   * RSA signatures would take minutes, and padded to the original's length.
   */
  async copiesOf(token: string, count: number): Promise<string[]> {
    const { file, variables } = this.identity;
    const { config } = loadConfig(file, 'database', variables);
    const { realms, close } = await openRealms(config, variables, {
      publicUrl: '',
      duty: 'command',
      log: createLog('silent'),
    });
    const key = (await realms.get('acme')).keys.signer('ES256', Date.now());
    await close();
    const [claims, padding] = [decodeJwt(token), 'x'.repeat(180)];
    const copy = (): Promise<string> =>
      signJwt([claims, { sub: randomUUID(), sid: randomUUID(), jti: randomUUID(), padding }], key);
    return Promise.all(Array.from({ length: count }, copy));
  }

  /** Revokes one token, and copies its row: a million logouts would take a quarter of an hour. */
  async fillWithRevocations(realm: string, count: number): Promise<void> {
    const token = await this.token(realm);
    await this.shop(realm).post('revoke', { token });
    const database = new Database(join(this.identity.folder, 'data', 'ballast.db'));
    database
      .prepare(`
        WITH RECURSIVE copy(number) AS (SELECT 2 UNION ALL SELECT number + 1 FROM copy WHERE number < ?)
        INSERT INTO revocations (realm, id, revision, fields, deleted, expires_at)
        SELECT realm, printf('%043d', number), revision, replace(fields, ?, hex(randomblob(18))), deleted, expires_at
        FROM copy, (SELECT * FROM revocations WHERE realm = ? LIMIT 1)`)
      .run(count, decodeJwt(token).jti, realm);
    database.close();
  }
}

/** Ballast, under each kind of load that should cost it little more than the simple one. */
export async function largerCases(
  site: Site,
  token: string,
): Promise<Record<'cookie' | 'account' | 'tokens' | 'routes' | 'revocations', Contender>> {
  const withCookie = await site.gateway();
  const browser = browserFor({ ...site.identity.urls, gateway: withCookie.url });
  await browser.signIn(`${withCookie.url}/.ballast/login`, USER.username, USER.password);
  const paths = Array.from({ length: ROUTES }, (_, index) => `/service-${index}`);
  await site.fillWithRevocations('busy', REVOCATIONS);
  return {
    cookie: {
      name: 'Ballast, cookie',
      ...withCookie,
      workload: new Workload([{ path: '/orders', header: `Cookie: ${browser.cookieHeader(withCookie.url)}` }]),
    },
    account: {
      name: 'Ballast, account fields',
      ...(await site.gateway({ account: ACCOUNT_FIELDS })),
      workload: bearerWorkload([token]),
    },
    tokens: {
      name: 'Ballast, 100,000 tokens',
      ...(await site.gateway()),
      workload: bearerWorkload(await site.copiesOf(token, TOKENS)),
    },
    routes: {
      name: 'Ballast, 1,000 routes',
      ...(await site.gateway({}, paths)),
      workload: bearerWorkload(
        [token],
        paths.map((path) => `${path}/orders`),
      ),
    },
    revocations: {
      name: 'Ballast, 1,000,000 revocations',
      ...(await site.gateway({ realm: 'busy' })),
      workload: bearerWorkload([await site.token('busy')]),
    },
  };
}
