import { join } from 'node:path';
import type { Environment } from '../config/load.js';
import { type Config, configSchema } from '../config/schema.js';
import { Listener } from '../http/listener.js';
import type { Conflict } from '../realms/merging/conflicts.js';
import { openRealms } from '../service/open-realms.js';
import { Service } from '../service/service.js';
import { join as joinSites } from '../sites/membership.js';
import type { SiteLinkStatus, SitesStatus } from '../sites/status.js';
import { Failure } from '../telemetry/errors.js';
import { createLog } from '../telemetry/log.js';
import { DemoPostgres, type PostgresHome } from './postgres.js';
import { LoopbackRelay } from './relay.js';

/** Each site adds its number, so that its addresses stay the same from run to run. */
const USUAL_PORTS = { gateway: 8000, identity: 8080, postgres: 5440, relay: 5450 };
/** In each direction, as between continents. */
export const DELAY_MS = 40;

/** What a site says of itself. */
export interface SiteReport {
  link: SiteLinkStatus | undefined;
  isReady: boolean;
  conflicts: Conflict[];
}

export interface SiteParts {
  folder: string;
  postgres: PostgresHome;
  databasePassword: string;
  /** The secrets, which are the same at every site. */
  environment: Environment;
}

async function freePort(usual: number): Promise<number> {
  const at = (port: number): Promise<Listener> => Listener.bind({ host: '127.0.0.1', port });
  const listener = await at(usual).catch(() => at(0));
  const { port } = listener;
  await listener.close();
  return port;
}

/** One of the demo's sites: PostgreSQL, the relay by which the other site reaches that, identity and a gateway. */
export class DemoSite {
  #postgres: DemoPostgres | undefined;
  #relay: LoopbackRelay | undefined;
  #service: Service | undefined;
  readonly #ports = { gateway: 0, identity: 0 };

  constructor(
    readonly name: string,
    private readonly number: number,
    private readonly parts: SiteParts,
  ) {}

  get appUrl(): string {
    return this.#urlOf('gateway');
  }

  get accountUrl(): string {
    return `${this.#urlOf('identity')}/realms/demo/account`;
  }

  get consoleUrl(): string {
    return `${this.#service?.urls.management}/console/`;
  }

  async prepare(): Promise<void> {
    const { postgres, databasePassword } = this.parts;
    const portFor = (part: keyof typeof USUAL_PORTS): Promise<number> => freePort(USUAL_PORTS[part] + this.number);
    this.#postgres = await DemoPostgres.start(postgres, this.name, await portFor('postgres'), databasePassword);
    this.#relay = await new LoopbackRelay(this.#postgres.port).listen(await portFor('relay'));
    this.#ports.gateway = await portFor('gateway');
    this.#ports.identity = await portFor('identity');
  }

  /** What its `ballast.yaml` would say, but for realms and routes. */
  configAmong(sites: DemoSite[]): Config {
    const { gateway, identity } = this.#ports;
    return configSchema.parse({
      publicUrl: this.#urlOf('identity'),
      listen: { gateway: `127.0.0.1:${gateway}`, identity: `127.0.0.1:${identity}`, management: '127.0.0.1:0' },
      dataDir: join(this.parts.folder, this.name),
      database: this.#postgres?.url(),
      site: this.name,
      sites: Object.fromEntries(sites.map((site) => [site.name, { database: site.#postgres?.url(site.#relay?.port) }])),
      partition: { timeout: '5s' },
      gateway: { origins: [this.appUrl] },
    });
  }

  /** As `ballast sites join` does, but the node then makes the copy. It does no harm the second time. */
  async join(config: Config): Promise<void> {
    const options = { publicUrl: '', duty: 'command', log: createLog('error', process.stderr) } as const;
    const { sites, close } = await openRealms(config, this.parts.environment, options);
    const unmet = await joinSites(sites).finally(close);
    const faults = unmet.map(({ site, fault, fix }) => `${site}: ${fault} ${fix}`);
    if (faults.length > 0) throw new Failure('conflict', 'not_joined', faults.join('\n'));
  }

  /** A cut link is what the user asked for, so its warnings are left out. */
  async start(config: Config, apply: boolean): Promise<void> {
    const log = createLog('error', process.stderr);
    this.#service = await Service.start({ config, environment: this.parts.environment, log, apply });
  }

  /** Cuts or heals the other site's connection to this site's database. */
  setLink(isUp: boolean): void {
    if (isUp) this.#relay?.heal();
    else this.#relay?.cut();
    this.#relay?.delay(DELAY_MS);
  }

  async report(): Promise<SiteReport> {
    const [status, health] = await Promise.all([
      this.#call<Partial<SitesStatus>>('/api/v1/sites'),
      this.#call('/health/ready?role=all'),
    ]);
    // Read last, so that a report of a healed link has the conflicts that the healing brought.
    const conflicts = await this.#call<{ items?: Conflict[] }>('/api/v1/conflicts');
    return { link: status.body.items?.[0], isReady: health.ok, conflicts: conflicts.body.items ?? [] };
  }

  /**
   * A conflict that has been resolved or has changed meanwhile is left as it is, and the page then shows its new state.
   */
  async resolve(conflict: string, site: string): Promise<void> {
    await this.#call(`/api/v1/conflicts/${conflict}/resolve`, { site });
  }

  async stopServing(): Promise<void> {
    await this.#service?.close();
    this.#relay?.close();
  }

  async stopDatabase(): Promise<void> {
    await this.#postgres?.close();
  }

  /** Browsers share cookies between a host's ports, so each site has a host. They send `*.localhost` to loopback. */
  #urlOf(listener: 'gateway' | 'identity'): string {
    return `http://${this.name}.localhost:${this.#ports[listener]}`;
  }

  async #call<Body>(path: string, posted?: object): Promise<{ ok: boolean; body: Partial<Body> }> {
    const authorization = `Bearer ${this.parts.environment.BALLAST_ADMIN_TOKEN}`;
    const reply = await fetch(`${this.#service?.urls.management}${path}`, {
      headers: { authorization, 'content-type': 'application/json' },
      ...(posted && { method: 'POST', body: JSON.stringify(posted) }),
    });
    return { ok: reply.ok, body: JSON.parse((await reply.text()) || '{}') };
  }
}
