import type { FastifyInstance } from 'fastify';
import { AggregatorRegistry, type Registry } from 'prom-client';
import { z } from 'zod';
import { type BatteryReport, batteryReport } from '../overview/battery.js';
import { faultsOf, healthOf, type ObservedRoles, rolesIn, workersOf } from '../overview/health.js';
import { Failure } from '../telemetry/errors.js';
import { parse } from './input.js';

/** Orchestrators give a probe one second, and a role that does not decide the answer must not use that up. */
const BYSTANDER_TIMEOUT_MS = 500;

const readyQuery = z.object({ role: z.enum(['identity', 'gateway', 'all']).optional() });

export function addHealthRoutes(server: FastifyInstance, running: ObservedRoles, metrics: Registry): void {
  server.get('/metrics', async (_request, reply) => {
    const others = await running.gateway?.workerMetrics?.();
    const all = others ? AggregatorRegistry.aggregate([await metrics.getMetricsAsJSON(), ...others]) : metrics;
    return reply.type(metrics.contentType).send(await all.metrics());
  });
  server.get('/health/live', () => ({ status: 'live' }));

  server.get('/health/ready', async (request, reply) => {
    const { role } = parse(readyQuery, request.query);
    const asked = rolesIn(running).filter(([name]) => role === undefined || role === 'all' || role === name);
    if (asked.length === 0) throw new Failure('not-found', 'unknown_role', 'This process does not run that role.');

    const roles: Record<string, { ready: boolean; detail: string; battery: BatteryReport }> = {};
    const degraded: string[] = [];
    let isReady = true;
    for (const [name, observed] of asked) {
      // A gateway serves through a database outage, and must not be taken out for the identity role beside it.
      const decides = role !== undefined || name === 'gateway' || !running.gateway;
      const health = await (decides ? observed.health() : healthOf(name, observed, BYSTANDER_TIMEOUT_MS));
      const detail = [health.detail, ...workersOf(health)].join('; ');
      roles[name] = { ready: health.ready, detail, battery: batteryReport(health.battery) };
      degraded.push(...faultsOf(name, health));
      if (decides && !health.ready) isReady = false;
    }
    return reply.status(isReady ? 200 : 503).send({ status: isReady ? 'ready' : 'not ready', degraded, roles });
  });
}
