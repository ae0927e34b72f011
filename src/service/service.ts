import { X509Certificate } from 'node:crypto';
import type { RequestListener } from 'node:http';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { FastifyInstance } from 'fastify';
import { Registry } from 'prom-client';
import type { Environment } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { SECOND } from '../config/values.js';
import { Secret } from '../crypto/secret.js';
import { Listener } from '../http/listener.js';
import { addKeycloakAdminApi } from '../keycloak-admin/server.js';
import { addApi } from '../management/api.js';
import { batteryRoutes } from '../management/battery-routes.js';
import type { Credentials } from '../management/callers.js';
import { addConsole } from '../management/console.js';
import { addHealthRoutes } from '../management/health-routes.js';
import { createManagementServer } from '../management/server.js';
import { openFileLimit } from '../outbound/budget.js';
import { Outbound } from '../outbound/outbound.js';
import { Board } from '../overview/board.js';
import type { Log } from '../telemetry/log.js';
import { addGauge } from '../telemetry/metrics.js';
import { addProcessMetrics } from '../telemetry/process-metrics.js';
import { Tracer } from '../telemetry/tracer.js';
import { masterKeyFile } from './data-files.js';
import { type GatewayPlan, type GatewayRole, LocalGateway } from './gateway-role.js';
import { IdentityRole } from './identity-role.js';
import { type Opened, openRealms } from './open-realms.js';
import { Oversight, type OversightOptions } from './oversight.js';
import { bindListener, type ListenerName } from './role.js';
import { derivedGatewaySecret, missingSecret, readSecret } from './secrets.js';
import { WorkerPool } from './worker-pool.js';

const LOW_OPEN_FILE_LIMIT = 16_384;
const RELOADED_KEYS = ['realms', 'templates', 'mail', 'site', 'sites', 'partition', 'consoleOrigins'];

export type Role = 'identity' | 'gateway';

const LISTENERS: Record<Role, ListenerName[]> = {
  identity: ['identity', 'management', 'admin'],
  gateway: ['gateway', 'management'],
};

/** A browser may call this machine by either name. */
function withLocalhost(url: string | undefined): string[] {
  return url === undefined ? [] : [...new Set([url, url.replace('127.0.0.1', 'localhost')])];
}

export interface ServiceOptions {
  config: Config;
  environment: Environment;
  log: Log;
  /** Left out: both. */
  role?: Role | undefined;
  /** How many processes run the gateway. Left out: this one does. */
  workers?: number | undefined;
  /** Whether the file's realms are written to the database. */
  apply: boolean;
}

/** The keys that differ between two files, of those that are read at start-up alone. */
function keysNeedingRestart(running: Config, next: Config): string[] {
  const fixed = ({ gateway, listen, ...others }: Config): Record<string, unknown> => ({
    ...others,
    ...Object.fromEntries(
      Object.entries(listen).map(([name, at]) => [`listen.${name}`, at && [at.host, at.port, at.tls !== undefined]]),
    ),
    'gateway.identity': gateway.identity,
    'gateway.redis': gateway.redis,
    'gateway.tls': gateway.tls,
  });
  const [before, after] = [fixed(running), fixed(next)];
  return Object.keys({ ...before, ...after })
    .filter((key) => !RELOADED_KEYS.includes(key) && !isDeepStrictEqual(before[key], after[key]))
    .sort();
}

/** A running Ballast process: the wiring of its roles, and the order in which they start and stop. */
export class Service {
  /** Where this machine reaches each listener that the role has. */
  readonly urls: Partial<Record<ListenerName, string>> = {};
  readonly #options: ServiceOptions;
  readonly #metrics = new Registry();
  readonly #listeners: Partial<Record<ListenerName | 'link', Listener>> = {};
  readonly #roles: { identity?: IdentityRole; gateway?: GatewayRole } = {};
  /** When the certificate of each listener that has one expires. */
  readonly #certificateEnds = new Map<ListenerName, number>();
  #opened: Opened | undefined;
  /** Identity's tracer. The gateway has its own, wherever it runs. */
  #tracer: Tracer | undefined;
  #oversight: Oversight | undefined;
  #gatewayCertificate: GatewayPlan['certificate'];

  private constructor(options: ServiceOptions) {
    this.#options = options;
    addProcessMetrics(this.#metrics);
    this.#gatewayCertificate = options.config.listen.gateway.tls;
    addGauge(
      this.#metrics,
      { name: 'ballast_certificate_expiry_seconds', help: "Time until a listener's certificate expires." },
      () => [...this.#certificateEnds].map(([listener, end]) => [{ listener }, (end - Date.now()) / SECOND]),
    );
  }

  static async start(options: ServiceOptions): Promise<Service> {
    const service = new Service(options);
    try {
      await service.#start();
      return service;
    } catch (error) {
      await service.close();
      throw error;
    }
  }

  /** Takes the realms, mail server, sites, routes and certificates of a changed file. The rest stays as it is. */
  async reload(config: Config): Promise<void> {
    const { config: running, log } = this.#options;
    await this.#roles.identity?.configure(config);
    // A reload neither adds nor removes TLS, since a worker that starts later must use the same protocol as the others.
    this.#gatewayCertificate &&= config.listen.gateway.tls ?? this.#gatewayCertificate;
    await this.#roles.gateway?.configure(this.#gatewayPlan(config));
    this.#oversight?.configure(config);
    for (const name of ['identity', 'management', 'admin'] as const)
      this.#listeners[name]?.useCertificate(config.listen[name]?.tls);
    for (const name of this.#certificateEnds.keys()) this.#noteCertificate(name, config);
    const keys = keysNeedingRestart(running, config);
    if (keys.length > 0) log.warn({ keys }, 'these keys changed, and take effect only after a restart');
  }

  /** The gateway drains first, because its last requests may need identity. */
  async close(): Promise<void> {
    const { gateway, identity, management, admin, link } = this.#listeners;
    await Promise.all([this.#roles.gateway?.close(), identity?.close()]);
    await this.#oversight?.close();
    this.#roles.identity?.close();
    // The gateway's listener is still open if the start failed before the gateway took it.
    await Promise.all([gateway?.close(), management?.close(), admin?.close(), link?.close()]);
    await Promise.all([this.#opened?.close(), this.#tracer?.close()]);
  }

  async #start(): Promise<void> {
    const { config, environment, log, role, apply } = this.#options;
    const adminToken = readSecret(environment, 'BALLAST_ADMIN_TOKEN');
    let gatewaySecret = readSecret(environment, 'BALLAST_GATEWAY_SECRET');
    if (role === 'gateway' && gatewaySecret === undefined) {
      throw missingSecret('BALLAST_GATEWAY_SECRET', 'for --role gateway, to the same value as for identity');
    }
    for (const name of role ? LISTENERS[role] : new Set(Object.values(LISTENERS).flat())) {
      const address = config.listen[name];
      if (!address) continue;
      this.#listeners[name] = await bindListener(name, address);
      this.urls[name] = this.#listeners[name].url;
      this.#noteCertificate(name, config);
    }

    const openFiles = openFileLimit();
    if (openFiles < LOW_OPEN_FILE_LIMIT) {
      const fix = `raise it to ${LOW_OPEN_FILE_LIMIT} or more, with ulimit -n or LimitNOFILE`;
      log.warn({ openFiles, fix }, 'the open-file limit is low, so a burst of logins will be refused');
    }

    const management = createManagementServer({ log, trustedProxies: config.trustedProxies });
    let identity: OversightOptions['identity'];
    if (this.#listeners.identity) {
      const publicUrl = config.publicUrl ?? this.#listeners.identity.url;
      // Starting without a database is useful in two cases: the gateway serves routes, or identity passes the battery's
      // switch on to gateways elsewhere.
      const mayBeDown = role === 'identity' || config.gateway.routes.length > 0;
      this.#opened = await openRealms(config, environment, { publicUrl, duty: 'node', log, mayBeDown });
      const { realms, sites } = this.#opened;
      if (role === undefined) gatewaySecret ??= derivedGatewaySecret(realms.masterKey);
      this.#tracer = config.tracing && (await Tracer.start(config.tracing, 'identity', log, this.#metrics));
      identity = { board: new Board(realms.shards, log), sites, outbound: new Outbound(openFiles, this.#metrics) };
      this.#roles.identity = new IdentityRole({
        realms,
        ...identity,
        listener: this.#listeners.identity,
        management,
        metrics: this.#metrics,
        tracer: this.#tracer,
        gatewaySecret: gatewaySecret === undefined ? undefined : new Secret(gatewaySecret),
        ownOrigins: [this.urls.management, this.urls.admin].flatMap(withLocalhost),
        apply,
        log,
      });
      await this.#roles.identity.start(config);
    }
    if (this.#listeners.gateway) {
      const nodes = role === 'gateway' ? (config.gateway.identity as string[]) : [await this.#ownLink(management)];
      this.#roles.gateway = await this.#createGateway(this.#listeners.gateway, nodes, gatewaySecret as string);
    }
    this.#oversight = new Oversight({
      config,
      managementPort: (this.#listeners.management as Listener).port,
      roles: this.#roles,
      metrics: this.#metrics,
      log,
      identity,
      gatewaySecret,
      keyFile: identity && environment.BALLAST_SECRET === undefined ? masterKeyFile(config) : undefined,
    });
    addHealthRoutes(management, this.#roles, this.#metrics);
    await this.#serveApi(management, { adminToken, gatewaySecret, realms: this.#opened?.realms });
    const starting = this.#roles.gateway?.start(this.#gatewayPlan(config));
    this.#listeners.management?.serve(this.#handlerOf(management));
    await starting;
    this.#oversight.start();
  }

  #noteCertificate(name: ListenerName, { listen }: Config): void {
    const tls = listen[name]?.tls;
    if (tls) this.#certificateEnds.set(name, Date.parse(new X509Certificate(tls.cert).validTo));
  }

  async #serveApi(management: FastifyInstance, credentials: Credentials): Promise<void> {
    const { log, config } = this.#options;
    const routes = [
      ...(this.#roles.identity?.routes ?? []),
      ...(this.#oversight?.routes ?? []),
      ...batteryRoutes(Object.values(this.#roles)),
    ];
    const serve = async (server: FastifyInstance, accepted: Credentials): Promise<void> => {
      addApi(server, routes, accepted);
      if (this.#roles.identity) addKeycloakAdminApi(server, this.#roles.identity.keycloakRoutes, accepted);
      if (accepted.realms) addConsole(server, accepted.realms, accepted.adminToken !== undefined);
      await server.ready();
    };
    await serve(management, credentials);
    if (!this.#listeners.admin) return;
    // The admin listener may face the internet, so it accepts only signed-in callers, and neither of the static
    // secrets.
    const admin = createManagementServer({ log, trustedProxies: config.trustedProxies });
    this.#roles.identity?.observe(admin);
    await serve(admin, { realms: credentials.realms });
    this.#listeners.admin.serve(this.#handlerOf(admin));
  }

  #handlerOf({ routing }: FastifyInstance): RequestListener {
    return this.#roles.identity?.withLogin(routing) ?? routing;
  }

  /**
   * The gateway uses the link even within one process, so there is one path to test. A certificate seldom names the
   * loopback address, so with TLS the link gets a plain loopback port that serves nothing else.
   */
  async #ownLink(management: FastifyInstance): Promise<string> {
    if (!this.#options.config.listen.management.tls) return this.urls.management as string;
    this.#listeners.link = await Listener.bind({ host: '127.0.0.1', port: 0 });
    this.#listeners.link.serve((request, response) =>
      request.url?.startsWith('/link/') ? management.routing(request, response) : response.writeHead(404).end(),
    );
    return this.#listeners.link.url;
  }

  async #createGateway(listener: Listener, identity: string[], secret: string): Promise<GatewayRole> {
    const { config, log, workers } = this.#options;
    const stateFile = join(config.dataDir, `gateway-${config.listen.gateway.port}.state`);
    const setup = {
      identity,
      secret,
      stateFile,
      site: config.site,
      tracing: config.tracing,
      tls: config.gateway.tls,
      redis: config.gateway.redis,
    };
    if (workers === undefined) return new LocalGateway(setup, async () => listener, log, this.#metrics);

    // Binding has shown that the port is free. The workers bind it again, through the cluster.
    const address = { host: config.listen.gateway.host, port: listener.port };
    await listener.close();
    return new WorkerPool(workers, { setup, address, logLevel: config.log.level }, log);
  }

  #gatewayPlan({ gateway }: Config): GatewayPlan {
    const origins = gateway.origins ?? withLocalhost(this.urls.gateway);
    const { trustedProxies } = this.#options.config;
    return { ...gateway, origins, trustedProxies, certificate: this.#gatewayCertificate };
  }
}
