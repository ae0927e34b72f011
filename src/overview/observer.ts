import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { Registry } from 'prom-client';
import type { Route } from '../config/route.js';
import { SECOND } from '../config/values.js';
import { routeName } from '../gateway/routing/served-route.js';
import { MOST, type NodeReport } from '../link/report.js';
import { BREAKER_LEVELS } from '../outbound/breaker.js';
import type { Outbound } from '../outbound/outbound.js';
import type { Sample } from '../telemetry/metrics.js';
import { VERSION } from '../telemetry/version.js';
import { mergeBatteries } from './battery.js';
import { faultsOf, healthOf, type ObservedRoles, rolesIn } from './health.js';
import { Meter, type Reading } from './meter.js';
import { sum } from './series.js';
import { TenantHistory } from './tenant-history.js';
import { TrafficHistory } from './traffic-history.js';

/** How long a database that hangs may hold up a report or an overview. */
export const DATABASE_TIMEOUT = 2 * SECOND;

function clip(text: string): string {
  return text.slice(0, MOST.characters);
}

function zeros(samples: Sample[]): Sample[] {
  return samples.filter(({ value }) => value === 0);
}

function ones(samples: Sample[]): Sample[] {
  return samples.filter(({ value }) => value === 1);
}

function shardsIn(samples: Sample[]): string[] {
  return samples.map(({ labels }) => String(labels.shard)).slice(0, MOST.shards);
}

function furthestFromZero(samples: Sample[]): number {
  return samples.reduce((furthest, { value }) => (Math.abs(value) > Math.abs(furthest) ? value : furthest), 0);
}

function upstreamsDown(routes: readonly Route[], readings: Reading[]): NodeReport['upstreamsDown'] {
  const failing = readings.flatMap(({ upstreamsHealthy, upstreamBreakers }) => [
    ...zeros(upstreamsHealthy),
    ...upstreamBreakers.filter(({ value }) => value === BREAKER_LEVELS.open),
  ]);
  const down = new Set(failing.map(({ labels }) => labels.upstream));
  const all = routes.flatMap((route) => {
    const lost = route.upstream?.filter((upstream) => down.has(upstream)) ?? [];
    const isLast = lost.length === route.upstream?.length;
    return lost.map((upstream) => ({ route: clip(routeName(route)), upstream: clip(upstream), isLast }));
  });
  return all.slice(0, MOST.upstreams);
}

/** Looks at this process and its workers, and makes its report. It needs neither the database nor the link. */
export class Observer {
  /** A reload replaces them. */
  routes: readonly Route[] = [];
  readonly #process: Pick<NodeReport, 'id' | 'name' | 'version' | 'startedAt' | 'stoppedUnheard'>;
  readonly #meter: Meter;
  readonly #traffic = new TrafficHistory();
  readonly #tenants = new TenantHistory();

  constructor(
    { name, stoppedUnheard }: Pick<NodeReport, 'name' | 'stoppedUnheard'>,
    private readonly roles: ObservedRoles,
    metrics: Registry,
    private readonly outbound: Outbound | undefined,
    /** Set if the master key was read from a file. */
    private readonly keyFile: string | undefined,
  ) {
    this.#process = { id: randomUUID(), name: clip(name), version: VERSION, startedAt: Date.now(), stoppedUnheard };
    this.#meter = new Meter(metrics);
  }

  get id(): string {
    return this.#process.id;
  }

  async report(timeout = DATABASE_TIMEOUT): Promise<NodeReport> {
    const [health, workers = []] = await Promise.all([
      Promise.all(
        rolesIn(this.roles).map(async ([role, observed]) => ({ role, ...(await healthOf(role, observed, timeout)) })),
      ),
      this.roles.gateway?.workerReadings?.(),
    ]);
    const own = await this.#meter.read();
    const readings = [own, ...workers];
    const all = (part: keyof Reading): Sample[] => readings.flatMap((reading) => reading[part]);
    const now = Date.now();
    this.#traffic.add(all('requests'), this.#realmsByRoute(), now);
    this.#tenants.add(this.outbound?.takeReadings() ?? [], now);
    return {
      ...this.#process,
      at: now,
      hasStopped: false,
      roles: health.map(({ role }) => role),
      unready: health.flatMap(({ role, ready }) => (ready ? [] : role)),
      faults: health.flatMap((found) => faultsOf(found.role, found)).map(clip),
      battery: mergeBatteries(health.map(({ battery }) => battery)),
      shardsDown: shardsIn(zeros(own.shardsUp)),
      shardsRefused: shardsIn(ones(own.shardsRefused)),
      writeFaults: ones(own.writesFailing)
        .map(({ labels }) => ({ shard: String(labels.shard), cause: String(labels.cause) }))
        .slice(0, MOST.shards),
      clockAhead: {
        gateway: furthestFromZero(all('gatewayClockOffsets')),
        identity: furthestFromZero(own.shardClockOffsets),
      },
      hasExpiredCertificate: own.certificateExpiries.some(({ value }) => value <= 0),
      isStateUnsaved: zeros(all('stateSaved')).length > 0,
      isKeyLost: this.keyFile !== undefined && !existsSync(this.keyFile),
      isFeedDown: zeros(all('feedConnected')).length > 0,
      isRedisDown: zeros(all('redisConnected')).length > 0,
      missingWorkers: sum(health.map(({ workers }) => (workers ? workers.wanted - workers.serving : 0))),
      upstreamsDown: upstreamsDown(this.routes, readings),
      ...this.#traffic.report(),
      tenants: this.#tenants.report(now),
    };
  }

  #realmsByRoute(): Map<string, string> {
    const realms = new Map<string, string>();
    for (const route of this.routes) if (typeof route.realm === 'string') realms.set(routeName(route), route.realm);
    return realms;
  }
}
