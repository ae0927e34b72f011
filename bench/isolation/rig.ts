import type { Algorithm } from '../../src/config/realm.js';
import { App } from '../../test/support/app.js';
import { Installation } from '../../test/support/command.js';
import { bearer, send } from '../../test/support/http.js';
import { reservePort } from '../../test/support/ports.js';
import type { Program } from '../../test/support/processes.js';
import { startUpstream } from '../gateway/peers.js';
import { openLoop, type Sample, type Tally, tally } from '../open-loop.js';
import { startBallast, startModule } from '../servers.js';

export const LIMITS = { timeout: '30s', maxConcurrent: 10_000, maxQueued: 2000 };
export const SHARED_POOL = { timeout: '15s', maxConcurrent: 10, maxQueued: 20_000 };
export const NARROW_LIMIT = 50;
export const GATEWAY_RATE = 50;
export const MANY_TENANTS = Array.from({ length: 50 }, (_, index) => `${index % 5 === 0 ? 'hung' : 'fine'}-${index}`);

/** A realm, or `realm/prefix` where the username's prefix decides how the server answers. */
export type Tenant = string;

export interface Burst {
  /** By tenant. */
  samples: Sample[][];
  gateway: Tally;
}

let users = 0;

/** Ballast with both roles in one process and on SQLite, and the tenants' servers in another. */
export class Rig {
  private constructor(
    readonly ballast: Program,
    private readonly installation: Installation,
    private readonly servers: string,
    private readonly token: string,
  ) {}

  /** @param usualLimits Those of the healthy, the slow and the control tenant's delegates. */
  static async start(algorithm: Algorithm, usualLimits: object = LIMITS): Promise<Rig> {
    const [port, narrowPort] = [await reservePort(), await reservePort()];
    await startModule(new URL('./tenant-servers.js', import.meta.url), { port, narrowPort, narrowLimit: NARROW_LIMIT });
    const servers = `http://127.0.0.1:${port}`;
    const realm = (paths: string[], limits = usualLimits, origin = servers): object => ({
      tokens: { algorithm, accessTtl: '1h' },
      clients: { app: { grants: ['password', 'refresh_token'] } },
      delegate: { type: 'http', endpoints: paths.map((path) => `${origin}/${path}`), ...limits },
    });
    const many = MANY_TENANTS.map((name) => [
      name,
      realm([name.startsWith('hung') ? 'hang' : '100'], { timeout: '10s' }),
    ]);
    const installation = await Installation.create({
      realms: {
        healthy: realm(['100']),
        control: realm(['100']),
        slow: realm(['5000']),
        pooled: realm(['by-name'], SHARED_POOL),
        overloaded: realm(['500'], { timeout: '3s', maxConcurrent: 50 }),
        uneven: realm(['5000', '100']),
        narrow: realm(['100'], { maxConcurrent: NARROW_LIMIT }, `http://127.0.0.1:${narrowPort}`),
        ...(algorithm === 'ES256' && Object.fromEntries(many)),
      },
      gateway: { routes: [{ path: '/', upstream: (await startUpstream()).url, realm: 'healthy', clients: ['app'] }] },
    });
    const ballast = await startBallast(installation);
    const { json } = await new App(installation.urls, 'healthy', 'app').passwordGrant('regular', 'password');
    const rig = new Rig(ballast, installation, servers, json.access_token);
    await rig.burst(['healthy', 'control'], algorithm === 'ES256' ? 5000 : 1500, 6);
    return rig;
  }

  /** Logins, to each tenant in turn, beside steady gateway traffic. Each is a user's first, which makes the account. */
  async burst(tenants: Tenant[], count: number, seconds: number): Promise<Burst> {
    const { identity, gateway } = this.installation.urls;
    const logins = openLoop(identity, count, seconds, (index) => {
      const [realm, prefix = 'user'] = (tenants[index % tenants.length] as Tenant).split('/');
      return {
        method: 'POST',
        path: `/realms/${realm}/protocol/openid-connect/token`,
        headers: { 'content-type': 'application/x-www-form-urlencoded' },
        body: `grant_type=password&client_id=app&scope=openid&username=${prefix}${users++}&password=password`,
      };
    });
    let isOver = false;
    const ended = logins.finally(() => {
      isOver = true;
    });
    const passed: Sample[] = [];
    while (!isOver) {
      passed.push(
        ...(await openLoop(gateway, GATEWAY_RATE, 1, () => ({
          method: 'GET',
          path: '/',
          headers: bearer(this.token),
        }))),
      );
    }
    const all = await ended;
    return {
      samples: tenants.map((_, own) => all.filter((_, index) => index % tenants.length === own)),
      gateway: tally(passed),
    };
  }

  /** The calls that each path of the tenants' servers has had since this was last asked. */
  async takeCounts(): Promise<Record<string, number | undefined>> {
    return (await send(`${this.servers}/counts`)).json;
  }
}
