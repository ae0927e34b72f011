import { isDeepStrictEqual } from 'node:util';
import { Installation } from '../test/support/command.js';
import { bearer, send } from '../test/support/http.js';
import { until } from '../test/support/processes.js';
import { Relay } from '../test/support/relay.js';
import { Clouds, type Site, startSiteServers } from '../test/support/sites.js';
import { BallastProcess } from './ballast-process.js';
import { Clashes } from './clashes.js';
import type { History } from './history.js';
import { appAt, drillRealms, drillRoutes, PASSWORD, TenantServer } from './realms.js';
import { isReady } from './traffic/balancer.js';

export interface RigSite {
  name: string;
  /** Its database, and its links to the others. */
  cloud: Site;
  /** The second runs both roles. Only the faults call its gateway. */
  nodes: [BallastProcess, BallastProcess];
  gateway: BallastProcess;
  /** The gateway reaches the nodes through these. */
  feeds: Relay[];
}

/** The first site applies the file, and the other copies it. */
async function join({ sites }: Clouds): Promise<void> {
  await sites[0]?.run('apply');
  for (const site of sites) {
    const joined = await site.run('sites', 'join');
    if (!joined.ok) throw new Error(`${site.name} did not join: ${JSON.stringify(joined)}`);
  }
}

async function equip(cloud: Site, routes: object[]): Promise<RigSite> {
  const { name, installation, config } = cloud;
  const nodes: RigSite['nodes'] = [
    new BallastProcess(`${name}1`, 'identity', installation),
    new BallastProcess(`${name}2`, 'both', await Installation.create({ ...config, gateway: { routes } })),
  ];
  const feeds = await Promise.all(nodes.map(({ urls }) => Relay.start(Number(new URL(urls.management).port))));
  const identity = nodes.map(({ urls }, index) => feeds[index]?.inFrontOf(urls.management));
  const gateway = await Installation.create({ gateway: { identity, routes } });
  return { name, cloud, nodes, feeds, gateway: new BallastProcess(`${name}-gateway`, 'gateway', gateway) };
}

/** Two sites on loopback, each with a PostgreSQL server, two identity nodes and a gateway. */
export class Rig {
  readonly clashes: Clashes;

  private constructor(
    readonly clouds: Clouds,
    readonly sites: RigSite[],
    readonly faultyTenant: TenantServer,
    private readonly delay: number,
  ) {
    this.clashes = new Clashes(sites);
  }

  /**
   * @param settings What each site's file has besides its realms.
   * @param delay The milliseconds between the sites, in each direction.
   */
  static async start(settings: object, delay: number): Promise<Rig> {
    const faultyTenant = await TenantServer.start();
    const config = { realms: await drillRealms(faultyTenant), ...settings };
    const clouds = await Clouds.create(await startSiteServers(2), { config });
    await join(clouds);
    const routes = await drillRoutes();
    const sites = await Promise.all(clouds.sites.map((cloud) => equip(cloud, routes)));
    const rig = new Rig(clouds, sites, faultyTenant, delay);
    rig.healLink();
    await Promise.all(rig.processes.map((process) => process.start()));
    await rig.untilRecovered();
    return rig;
  }

  get processes(): BallastProcess[] {
    return this.sites.flatMap(({ nodes, gateway }) => [...nodes, gateway]);
  }

  healLink(): void {
    this.clouds.heal();
    this.clouds.delay(this.delay);
  }

  /** Health checks may be some seconds old, so this also has news travel from each site to every gateway. */
  async untilRecovered(): Promise<void> {
    for (const { nodes, gateway } of this.sites) {
      for (const node of nodes) await until(`${node.name} is ready`, () => isReady(node, 'identity'));
      await until(`${gateway.name} is ready`, () => isReady(gateway, 'gateway'));
    }
    await Promise.all(this.sites.map((site) => this.#untilNewsTravels(site)));
    await this.clouds.untilLinked();
    for (const node of this.sites.flatMap(({ nodes }) => nodes)) {
      const logIn = () => appAt(node, 'mobile', 'faulty').passwordGrant('first', PASSWORD);
      await until(`${node.name} serves the faulty tenant`, async () => (await logIn()).status === 200);
    }
  }

  /** Each site's records, as soon as they are equal or else as they were last. Judging them is left to the rules. */
  async settledRecords(): Promise<History['records']> {
    const records: History['records'] = {};
    await until('the sites are equal', async () => {
      const read = await Promise.all(this.sites.map(async ({ name, cloud }) => [name, await cloud.records()] as const));
      Object.assign(records, Object.fromEntries(read));
      return read.every(([, own]) => isDeepStrictEqual(own, read[0]?.[1]));
    }).catch(() => {});
    return records;
  }

  async #untilNewsTravels({ name, nodes }: RigSite): Promise<void> {
    const shop = appAt(nodes[0], 'shop');
    const token: string = await until(`${name} revokes a token`, async () => {
      const issued = (await shop.post('token', { grant_type: 'client_credentials' })).json?.access_token;
      return issued && (await shop.post('revoke', { token: issued })).status === 200 && issued;
    });
    for (const { gateway } of this.sites) {
      const verdict = async () => (await send(gateway.urls.gateway, { headers: bearer(token) })).json?.code;
      await until(`${gateway.name} hears from ${name}`, async () => (await verdict()) === 'revoked_token');
    }
  }
}
