import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Registry } from 'prom-client';
import type { GatewayConfig } from '../config/gateway.js';
import { SECOND } from '../config/values.js';
import type { Secret } from '../crypto/secret.js';
import type { BatteryState, BatterySwitch } from '../link/battery.js';
import type { Log } from '../telemetry/log.js';
import { addGauge } from '../telemetry/metrics.js';
import type { TracingSettings } from '../telemetry/trace.js';
import { Tracer } from '../telemetry/tracer.js';
import { BearerTokens } from './authentication/bearer-tokens.js';
import { LegacySessions } from './authentication/legacy-sessions.js';
import { Users } from './authentication/users.js';
import { ValetKeys } from './authentication/valet-keys.js';
import { BrowserLogin } from './browser/browser-login.js';
import { BrowserSessions } from './browser/browser-sessions.js';
import { ParkedForms } from './browser/parked-forms.js';
import type { OwnParts } from './endpoints/own-parts.js';
import { Traffic } from './monitoring/traffic.js';
import { Counters } from './policy/counters.js';
import { Load } from './policy/load.js';
import { RateLimits } from './policy/rate-limits.js';
import { HeaderRules } from './proxy/forwarded-headers.js';
import { Streams } from './proxy/streams.js';
import { Upstreams } from './proxy/upstreams.js';
import { Arrivals } from './request/arrival.js';
import type { ServedRoute } from './request/exchange.js';
import { Exchange } from './request/exchange.js';
import { RouteTable } from './routing/route-table.js';
import { routeName, userHeadersOf } from './routing/served-route.js';
import { FeedClient } from './state/feed-client.js';
import { Knowledge } from './state/knowledge.js';
import { LinkClient } from './state/link-client.js';
import type { Note } from './state/notes.js';
import { StateFile } from './state/state-file.js';
import { type Front, type StepParts, serve, stepsFor } from './steps.js';

/** What is fixed while the gateway runs. */
export interface GatewayOptions extends Pick<GatewayConfig, 'tls' | 'redis'> {
  /** The management listeners of identity's nodes. */
  identity: string[];
  secret: Secret;
  stateFile: string;
  site?: string | undefined;
  tracing?: TracingSettings | undefined;
  log: Log;
  metrics: Registry;
}

/** What a reload can change. */
export interface GatewaySettings
  extends Pick<GatewayConfig, 'routes' | 'cookie' | 'battery' | 'maxInFlight' | 'trustedHeaders'> {
  origins: string[];
  trustedProxies: string[];
}

export interface GatewayHealth {
  ready: boolean;
  detail: string;
  battery: BatteryState;
}

/** Puts the gateway's parts together, and hands each request to `serve`. */
export class Gateway {
  readonly #log: Log;
  readonly #link: LinkClient;
  readonly #knowledge: Knowledge;
  readonly #feed: FeedClient;
  readonly #stateFile: StateFile;
  readonly #counters: Counters;
  readonly #streams: Streams;
  readonly #traffic: Traffic;
  readonly #parts: Omit<StepParts & OwnParts, 'headerRules' | 'routes'>;
  readonly #startTracer: () => Promise<Tracer | undefined>;
  #tracer: Tracer | undefined;
  #front: Front;
  #open = 0;

  constructor({ identity, tls, redis, secret, stateFile, site, tracing, log, metrics }: GatewayOptions) {
    const link = new LinkClient(identity, secret, tls);
    const knowledge = new Knowledge(link);
    const { realms, accounts, battery } = knowledge;
    const sessions = new BrowserSessions(secret, link, knowledge);
    const login = new BrowserLogin(secret, link, realms, sessions);
    this.#log = log;
    this.#link = link;
    this.#knowledge = knowledge;
    this.#feed = new FeedClient(link, knowledge, log);
    this.#stateFile = new StateFile(stateFile, secret, knowledge, log);
    this.#counters = new Counters(redis, log);
    this.#streams = new Streams(accounts);
    this.#traffic = new Traffic(metrics);
    this.#startTracer = async () => tracing && Tracer.start(tracing, 'gateway', log, metrics);
    this.#parts = {
      realms,
      accounts,
      sessions,
      login,
      users: new Users(realms, new BearerTokens(link, battery), sessions, new LegacySessions(link, sessions)),
      forms: new ParkedForms(secret, link, login, sessions),
      valetKeys: new ValetKeys(secret, link, realms, site),
      limits: new RateLimits(this.#counters),
      load: new Load(() => this.#open - this.#streams.count),
      upstreams: new Upstreams(this.#streams, log, metrics, tracing !== undefined),
    };
    this.#front = {
      ...this.#parts,
      routes: new RouteTable<ServedRoute>([]),
      arrivals: new Arrivals([], [], () => false),
    };
    this.#addGauges(metrics);
  }

  /**
   * Resolves once the gateway has its snapshot, or has found identity down. In that case it keeps trying afterwards.
   */
  async start(settings: GatewaySettings): Promise<void> {
    this.#tracer = await this.#startTracer();
    await this.#stateFile.restore();
    this.#knowledge.listeners.push((note) => {
      this.#streams.hear(note);
      if (note.type === 'battery')
        this.#log.warn(
          { until: new Date(note.switch.until) },
          `the battery was switched ${note.switch.until ? 'on' : 'off'}`,
        );
    });
    this.#subscribe(settings);
    void this.#feed.follow();
    await Promise.all([this.#feed.nextSync(), this.#counters.settled()]);
    this.#apply(settings);
  }

  /** Requests in flight finish under the old settings. New realms are fetched first, so that none is refused. */
  async configure(settings: GatewaySettings): Promise<void> {
    const both = { routes: [...this.#front.routes.routes, ...settings.routes] };
    if (this.#subscribe(both)) await this.#feed.nextSync();
    this.#apply(settings);
  }

  health(): GatewayHealth {
    const { realms, battery } = this.#knowledge;
    const shards = [...realms.unavailable.keys()].join(', ');
    const { isConnected, clock } = this.#feed;
    const { fault: unsaved } = this.#stateFile;
    const faults = [
      !isConnected && 'the feed is down; serving on what it last heard',
      isConnected && shards && `no revocations can arrive from these shards: ${shards}`,
      unsaved && `the state file cannot be written (${unsaved})`,
      clock.fault,
    ];
    const serving = faults.filter(Boolean).join('; ') || 'ok';
    return {
      ready: realms.isReady,
      detail: realms.isReady ? serving : 'has not heard from identity yet',
      battery: { on: battery.isOn, mode: battery.settings.mode, ...battery.switch },
    };
  }

  /** Takes effect here at once, and is passed on to identity whenever that answers. */
  async switchBattery(next: BatterySwitch): Promise<void> {
    this.#knowledge.learn({ type: 'battery', switch: next });
    void this.#feed.tradeBattery();
    await this.#stateFile.caughtUp();
  }

  readonly handle = (request: IncomingMessage, response: ServerResponse): void => {
    const exchange = new Exchange(request, response);
    this.#open++;
    response.on('close', () => this.#finish(exchange));
    serve(exchange, this.#front, this.#tracer);
  };

  /**
   * Shares what this worker learns with the other workers, since during an outage a user may reach one that never saw
   * them. Gives the function that takes in the others' notes. An account is loaded anew by its id, because the copy in
   * a note could be stale by the time it arrives.
   */
  share(tell: (note: Note) => void): (note: Note) => void {
    const knowledge = this.#knowledge;
    let heard: Note | undefined;
    knowledge.listeners.push((note) => {
      if (note !== heard && ['loaded', 'refused', 'signedOut'].includes(note.type)) tell(note);
    });
    return (note) => {
      heard = note;
      if (note.type !== 'loaded') knowledge.learn(note);
      else for (const { realm, userId } of note.accounts) void knowledge.accounts.get(realm, userId);
    };
  }

  /** Called when the listener stops accepting. */
  drain(): void {
    this.#streams.closeAll();
  }

  async close(): Promise<void> {
    this.#feed.close();
    this.#counters.close();
    this.#parts.load.close();
    this.#parts.upstreams.keepOnly([]);
    await Promise.all([this.#link.close(), this.#stateFile.close(), this.#tracer?.close()]);
  }

  #finish(exchange: Exchange): void {
    const milliseconds = performance.now() - exchange.startedAt;
    this.#open--;
    exchange.relay?.abandon();
    const traffic = exchange.route?.traffic ?? this.#traffic.of('');
    traffic.record(exchange.proof?.consumer.name ?? '', exchange.status, milliseconds);
    if (exchange.refusal) traffic.recordRefusal(exchange.refusal.code);
    exchange.writeLog(this.#log, milliseconds);
  }

  #subscribe({ routes }: Pick<GatewaySettings, 'routes'>): boolean {
    const named = routes.flatMap(({ realm }) => realm ?? []);
    return this.#feed.subscribe({
      realms: [...new Set(named.filter((realm) => typeof realm === 'string'))].sort(),
      templates: [...new Set(named.flatMap((realm) => (typeof realm === 'string' ? [] : realm.template)))].sort(),
    });
  }

  #apply({ routes, origins, trustedProxies, trustedHeaders, cookie, battery, maxInFlight }: GatewaySettings): void {
    const parts = { ...this.#parts, headerRules: new HeaderRules(routes, trustedHeaders ?? []) };
    const served = routes.map((route) => {
      const name = routeName(route);
      return {
        ...route,
        name,
        steps: stepsFor(route, parts),
        userHeaders: userHeadersOf(route),
        traffic: this.#traffic.of(name),
      };
    });
    const table = new RouteTable(served);
    const arrivals = new Arrivals(origins, trustedProxies, (hostname) => table.namesHost(hostname), cookie.domain);
    this.#front = { ...this.#parts, routes: table, arrivals };
    this.#knowledge.battery.settings = battery;
    parts.load.maxInFlight = maxInFlight;
    parts.upstreams.keepOnly(routes);
  }

  #addGauges(metrics: Registry): void {
    const gauge = (
      name: string,
      help: string,
      aggregator: 'sum' | 'min' | 'max',
      read: () => number | boolean | undefined,
    ): void =>
      addGauge(metrics, { name: `ballast_gateway_${name}`, help, aggregator }, () =>
        read() === undefined ? [] : [[{}, Number(read())]],
      );
    const { battery, realms } = this.#knowledge;
    gauge('feed_connected', '1 while revocations can arrive.', 'min', () => this.#feed.isConnected);
    gauge('feed_age_seconds', 'Time since the feed last said anything.', 'max', () => this.#feed.silence / SECOND);
    gauge('shards_unavailable', 'Shards from which no revocations can arrive.', 'max', () => realms.unavailable.size);
    gauge('state_saved', '1 while the state file is up to date.', 'min', () => this.#stateFile.fault === undefined);
    gauge(
      'clock_offset_seconds',
      "How far this clock is ahead of identity's.",
      'min',
      () => this.#feed.clock.ahead / SECOND,
    );
    gauge('battery_on', '1 while the battery is on.', 'max', () => battery.isOn);
    gauge(
      'battery_passes',
      'Requests that passed with an expired token, since the start.',
      'sum',
      () => battery.passes,
    );
    gauge('in_flight', 'Requests in flight, without streams.', 'sum', () => this.#open - this.#streams.count);
    gauge('streams', 'Open WebSockets and event streams.', 'sum', () => this.#streams.count);
    if (this.#counters.isShared !== undefined)
      gauge('redis_connected', '1 while Redis counts the rate limits.', 'min', () => this.#counters.isShared);
  }
}
