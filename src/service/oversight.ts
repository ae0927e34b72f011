import { hostname } from 'node:os';
import { join } from 'node:path';
import type { Registry } from 'prom-client';
import type { Config } from '../config/schema.js';
import { Secret } from '../crypto/secret.js';
import type { Refusal } from '../gateway/request/refusal.js';
import { LinkClient } from '../gateway/state/link-client.js';
import { overviewRoutes, statusRoute } from '../management/overview-routes.js';
import type { Route } from '../management/route.js';
import type { Outbound } from '../outbound/outbound.js';
import type { Board } from '../overview/board.js';
import type { ObservedRoles } from '../overview/health.js';
import { Observer } from '../overview/observer.js';
import { type Deliver, Reporter } from '../overview/reporter.js';
import { survey } from '../overview/survey.js';
import type { Sites } from '../sites/sites.js';
import type { Log } from '../telemetry/log.js';
import { keepUnheardStop, unheardStops } from './stop-file.js';

export interface OversightOptions {
  config: Config;
  managementPort: number;
  roles: ObservedRoles;
  metrics: Registry;
  log: Log;
  /** Missing in a gateway's process, which reports over the link. */
  identity: { board: Board; sites: Sites; outbound: Outbound } | undefined;
  gatewaySecret: string | undefined;
  /** Set if the master key was read from a file. */
  keyFile: string | undefined;
}

/** The wiring of a process's reports, and of the routes that show them. */
export class Oversight {
  readonly routes: Route[];
  readonly #observer: Observer;
  readonly #stopFile: string;
  #reporter: Reporter | undefined;
  #link: LinkClient | undefined;

  constructor(private readonly options: OversightOptions) {
    const { config, managementPort, roles, metrics, identity } = options;
    this.#stopFile = join(config.dataDir, `stops-${managementPort}.json`);
    const node = { name: `${hostname()}:${managementPort}`, stoppedUnheard: unheardStops(this.#stopFile) };
    this.#observer = new Observer(node, roles, metrics, identity?.outbound, options.keyFile);
    const look = survey(this.#observer, identity);
    this.routes = [statusRoute(look), ...(identity ? overviewRoutes(look, identity.board) : [])];
    this.configure(config);
  }

  configure({ gateway }: Config): void {
    if (this.options.roles.gateway) this.#observer.routes = gateway.routes;
  }

  start(): void {
    const { config, log } = this.options;
    this.#reporter = new Reporter(this.#observer, this.#deliverer(), config.timers.report, log);
  }

  async close(): Promise<void> {
    if (this.#reporter && !(await this.#reporter.close()))
      keepUnheardStop(this.#stopFile, this.#observer.id, this.options.log);
    await this.#link?.close();
  }

  #deliverer(): Deliver {
    const { identity, config, gatewaySecret } = this.options;
    if (identity) return (delivery) => identity.board.receive(delivery);
    const { identity: nodes, tls } = config.gateway;
    const link = new LinkClient(nodes as string[], new Secret(gatewaySecret as string), tls);
    this.#link = link;
    // A refusal is worded for a client. Its cause is what the log needs.
    return (delivery) => link.call('report', delivery).catch(({ details }: Refusal) => Promise.reject(details.cause));
  }
}
